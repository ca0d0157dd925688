"""Write a result's files. A file is replaced only if sslmc wrote it, for the same job."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sslmc_cli.config.sources import MAX_MANIFEST_BYTES
from sslmc_cli.errors import InputError
from sslmc_cli.figures import style
from sslmc_cli.figures.signature import is_our_figure
from sslmc_cli.files import (
    contents,
    prepare_file,
    prepare_folder,
    refusal_to_replace,
    refuse_inputs,
    replace_files,
)
from sslmc_cli.result_table import to_csv
from sslmc_cli.results.manifest import (
    StoredConfig,
    changed_tables,
    is_manifest,
    manifest_bytes,
    read_manifest,
    table_digest,
)
from sslmc_cli.results.result import ExperimentConfig, Result
from sslmc_cli.runner.interrupts import uninterrupted

FORMATS, SPLITS = ("png", "pdf"), "splits.csv"
# Up to format 4 a manifest holds no digest of its table, which has one of these sets of columns.
OUR_COLUMNS = (
    {"l", "nRep", "excess", "bayes_error"},
    {"K", "variance", "l_K"},
    {"metric", "l", "nRep", "gap_stderr", "floor"},
    {"K", "component", "density", "region"},
    {"method", "target_excess", "labels_low"},
    {"confidence", "labels_stderr", "capped"},
    {"K", "l", "error"},
)


def _manifest_at(path: Path) -> StoredConfig | None:
    if not (data := contents(path, MAX_MANIFEST_BYTES)):
        return None
    try:
        stored = read_manifest(data, str(path))
    except InputError:
        stored = None
    if stored is None or "sslmc" not in stored.versions:
        raise refusal_to_replace(path, "is no manifest that this sslmc can read")
    return stored


def _refuse_other_table(table: Path, stored: StoredConfig | None) -> None:
    if not (data := contents(table)):
        return
    if stored is None:
        raise refusal_to_replace(table, "has no manifest of sslmc beside it")
    if stored.written:
        if table_digest(data) not in stored.written.values():
            raise refusal_to_replace(table, "has been edited since sslmc wrote it")
        return
    columns = set(re.findall(r"\w+", data.partition(b"\n")[0].decode(errors="replace")))
    if not any(ours <= columns for ours in OUR_COLUMNS):
        raise refusal_to_replace(table, "is not a table that sslmc wrote")


def _refuse_other_job(manifest: Path, stored: StoredConfig, config: ExperimentConfig) -> None:
    if config.file and config.file.exists() and config.file.samefile(manifest):
        if changed := changed_tables(config, stored):
            reason = f"is the record of a run on {changed[0]}, which has changed since"
            raise refusal_to_replace(manifest, reason)
        return
    earlier = stored.source_from(manifest.parent)
    if not (earlier and earlier.exists()):
        return
    if not (config.source and config.source.exists() and earlier.samefile(config.source)):
        reason = f"holds the results of another config, {earlier}"
        raise refusal_to_replace(manifest.with_suffix(".csv"), reason)


def refuse_other_figures(figures: Iterable[Path], stored: StoredConfig | None) -> None:
    may_be_unsigned = stored is not None and not stored.written
    for figure in figures:
        if (data := contents(figure)) and not is_our_figure(data, may_be_unsigned=may_be_unsigned):
            raise refusal_to_replace(figure, "is not a figure as sslmc drew it")


@dataclass(frozen=True)
class Destination:
    """The folder for results."""

    folder: Path
    force: bool = False  # whether to replace files that are not this job's

    @property
    def checkpoints(self) -> Path:
        return self.folder / ".checkpoints"

    def _files(self, name: str, *suffixes: str) -> list[Path]:
        return [self.folder / f"{name}.{suffix}" for suffix in suffixes]

    def _refuse_others(self, name: str, config: ExperimentConfig) -> None:
        if self.force:
            return
        table, manifest = self._files(name, "csv", "json")
        if (stored := _manifest_at(manifest)) is not None:
            _refuse_other_job(manifest, stored, config)
        _refuse_other_table(table, stored)
        if config.experiment == "compare" or (stored and SPLITS in stored.written):
            _refuse_other_table(self.folder / f"{name}.{SPLITS}", stored)
        refuse_other_figures(self._files(name, *FORMATS), stored)

    def prepare(self, configs: Mapping[str, ExperimentConfig], rules: Iterable[Path] = ()) -> None:
        """Check, before any work, that the results can be written."""
        prepare_folder(self.folder)
        inputs = set(rules)
        for config in configs.values():
            # A manifest that is replayed may be renewed.
            if config.file and not is_manifest(contents(config.file, MAX_MANIFEST_BYTES)):
                inputs.add(config.file)
            tables = (own for case in config.cases for own in case.tables.values())
            inputs |= {own.path for own in tables if own.path}
        for name, config in configs.items():
            files = self._files(name, "csv", "json", SPLITS, *FORMATS)
            for file in files:
                prepare_file(file)
            refuse_inputs(files, inputs)
            self._refuse_others(name, config)
        prepare_folder(self.checkpoints)

    def _stored(self, result: Result, name: str) -> dict[str, bytes]:
        tables = {"csv": result._csv.encode()}
        if result.splits:
            tables[SPLITS] = to_csv(result.splits).encode()
        stored = tables | {"json": manifest_bytes(result._config, self.folder, tables)}
        return {f"{name}.{suffix}": data for suffix, data in stored.items()}

    def stale_notes(self, result: Result, name: str) -> list[str]:
        """Figures from `plot` are not redrawn, since nothing records the style that they had."""
        others = self._files(name, *(own for own in style.FORMATS if own not in FORMATS))
        others = [file for file in others if file.exists()]
        stored = self._stored(result, name) if others else {}
        if all(contents(self.folder / file) == data for file, data in stored.items()):
            return []
        return [
            f"{file} still shows an earlier result; "
            f"redraw it with: sslmc plot {file.with_suffix('.csv')} --format {file.suffix[1:]}"
            for file in others
        ]

    def write(self, result: Result, name: str, figures: Mapping[str, bytes]) -> list[Path]:
        """An older figure that is not among these is removed: it no longer shows the table."""
        self._refuse_others(name, result._config)  # a file may have come during a long run
        files = {**self._stored(result, name), **figures}
        had_splits = f'"{SPLITS}"'.encode() in contents(self.folder / f"{name}.json")
        ours = [f"{name}.{suffix}" for suffix in ((*FORMATS, SPLITS) if had_splits else FORMATS)]
        stale = [file for file in ours if file not in files]
        with uninterrupted():
            replace_files({self.folder / file: files.get(file) for file in (*files, *stale)})
        return [self.folder / file for file in files]
