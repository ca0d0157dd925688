"""Write a result's files, so that no other file and no other result is lost.

What happens to a file depends on its content, and on the records beside it:

- One that sslmc did not write, or that was edited since, is refused. --force moves it to .earlier/.
- A result of the same settings, apart from nRep and the figure's keys, is replaced.
- Any other result is moved to .earlier/.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from sslmc_cli.config.sources import MAX_MANIFEST_BYTES
from sslmc_cli.errors import InputError, RunError
from sslmc_cli.figures import style
from sslmc_cli.figures.signature import is_our_figure
from sslmc_cli.files import (
    content_digest,
    contents,
    keep_earlier,
    prepare_file,
    prepare_folder,
    prepare_ignored_folder,
    refusal_to_replace,
    refuse_inputs,
    replace_files,
)
from sslmc_cli.result_table import to_csv
from sslmc_cli.results.manifest import (
    SPLITS,
    StoredConfig,
    has_same_settings,
    is_manifest,
    manifest_bytes,
    read_manifest,
)
from sslmc_cli.results.result import ExperimentConfig, Result
from sslmc_cli.runner.interrupts import uninterrupted

FORMATS = ("png", "pdf")
# Up to format 4 a manifest holds no digest of its table, which has one of these sets of columns.
UNSIGNED_TABLE_COLUMNS = (
    {"l", "nRep", "excess", "bayes_error"},
    {"K", "variance", "l_K"},
    {"metric", "l", "nRep", "gap_stderr", "floor"},
    {"K", "component", "density", "region"},
    {"method", "target_excess", "labels_low"},
    {"confidence", "labels_stderr", "capped"},
    {"K", "l", "error"},
)


def _manifest_at(path: Path) -> StoredConfig | None:
    """Read the manifest at a path, if sslmc wrote one there."""
    try:
        stored = read_manifest(contents(path, MAX_MANIFEST_BYTES), str(path))
    except InputError:
        return None
    return stored if "sslmc" in stored.versions else None


def _refuse_foreign_manifest(path: Path, stored: StoredConfig | None) -> None:
    """Refuse to replace a manifest that sslmc did not write, or that was edited."""
    if stored is None and contents(path, 1):
        raise refusal_to_replace(path, "is no manifest that this sslmc can read")
    if stored is not None and stored.is_edited:
        raise refusal_to_replace(path, "has been edited since sslmc wrote it")


def _refuse_foreign_table(table: Path, stored: StoredConfig | None) -> None:
    """Refuse to replace a table unless it is the one that the stored manifest records."""
    if not (data := contents(table)):
        return
    if stored is None:
        raise refusal_to_replace(table, "has no manifest of sslmc beside it")
    if stored.written:
        if content_digest(data) not in stored.written.values():
            raise refusal_to_replace(table, "has been edited since sslmc wrote it")
        return
    columns = set(re.findall(r"\w+", data.partition(b"\n")[0].decode(errors="replace")))
    if not any(expected <= columns for expected in UNSIGNED_TABLE_COLUMNS):
        raise refusal_to_replace(table, "is not a table that sslmc wrote")


def _is_unedited_figure(figure: Path, stored: StoredConfig | None) -> bool:
    """Tell whether a figure is as sslmc wrote it. stored is the manifest beside it, if any."""
    may_be_unsigned = stored is not None and not stored.written  # up to format 4
    return is_our_figure(contents(figure), may_be_unsigned=may_be_unsigned)


def other_figures(figures: Iterable[Path], stored: StoredConfig | None) -> list[Path]:
    """List the figures that sslmc did not write, or that were edited."""
    return [file for file in figures if contents(file, 1) and not _is_unedited_figure(file, stored)]


def refuse_other_figures(figures: Iterable[Path], stored: StoredConfig | None) -> None:
    """Refuse to replace a figure that sslmc did not write, or that was edited."""
    if others := other_figures(figures, stored):
        raise refusal_to_replace(others[0], "is not a figure as sslmc drew it")


class _ResultFiles:
    """The files of one name in a folder, as they are at this moment.

    Files are renamed one by one, the manifest first. Meanwhile a journal lists the digests of the
    files that may be replaced. If a kill leaves some beside the new manifest, it vouches for them.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self.journal = folder / f".{name}.replacing"
        self._replaceable = contents(self.journal).decode(errors="replace").split()
        self.stored = _manifest_at(self.file("json"))

    def file(self, suffix: str) -> Path:
        return self._folder / f"{self._name}.{suffix}"

    def _is_left_over(self, file: Path) -> bool:
        """Tell whether the journal of a killed run lists this file as one to replace."""
        return bool(self._replaceable) and content_digest(contents(file)) in self._replaceable

    @property
    def has_splits(self) -> bool:
        """Whether a comparison's file of splits belongs to the result that is here."""
        is_recorded = self.stored is not None and SPLITS in self.stored.written
        return is_recorded or self._is_left_over(self.file(SPLITS))

    def refuse_others(self, config: ExperimentConfig) -> None:
        """Refuse to go on if this config would replace a file that is not as sslmc wrote it."""
        if not self._is_left_over(manifest := self.file("json")):
            _refuse_foreign_manifest(manifest, self.stored)
        tables = ["csv", SPLITS] if config.experiment == "compare" or self.has_splits else ["csv"]
        for table in map(self.file, tables):
            if not self._is_left_over(table):
                _refuse_foreign_table(table, self.stored)
        figures = (file for file in map(self.file, FORMATS) if not self._is_left_over(file))
        refuse_other_figures(figures, self.stored)

    def files_of_run(self, config: ExperimentConfig) -> list[Path]:
        """List the files here that `run` wrote, or would replace now, the table first."""
        has_splits = self.has_splits or config.experiment == "compare"
        suffixes = ["csv", "json", *FORMATS, *([SPLITS] if has_splits else [])]
        return [file for file in map(self.file, suffixes) if file.is_file()]

    def files_of_plot(self) -> list[Path]:
        """List the figures here in the formats that only `plot` writes."""
        files = (self.file(suffix) for suffix in style.FORMATS if suffix not in FORMATS)
        return [file for file in files if file.is_file()]

    def replace(self, new: Mapping[Path, bytes], old: Collection[Path]) -> None:
        """Write the new files in their order, and remove the old ones that are not among them."""
        overwritten = {*old, *(file for file in new if file.is_file())}
        digests = "".join(f"{content_digest(contents(file))}\n" for file in sorted(overwritten))
        journal = {self.journal: digests.encode()} if overwritten else {}
        with uninterrupted():
            replace_files({**journal, **new, **{file: None for file in old if file not in new}})
            replace_files({self.journal: None})


def _stale_note(figure: Path) -> str:
    """Word the note that a figure from `plot` is out of date.

    sslmc cannot redraw it, since nothing records the style that it had.
    """
    command = f"sslmc plot {figure.with_suffix('.csv')} --format {figure.suffix[1:]}"
    return f"{figure} still shows an earlier result; redraw it with: {command}"


@dataclass(frozen=True)
class Destination:
    """The folder for results."""

    folder: Path
    force: bool = False  # whether to replace files that are not as sslmc wrote them

    @property
    def checkpoints(self) -> Path:
        return self.folder / ".checkpoints"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other runs from writing here, between looking at the files and replacing them."""
        from filelock import FileLock  # not on import, since workers never write

        lock = FileLock(self.checkpoints / "writing.lock")
        try:
            lock.acquire()
        except OSError as error:
            raise RunError(f"cannot write {lock.lock_file}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def prepare(self, configs: Mapping[str, ExperimentConfig], rules: Iterable[Path] = ()) -> None:
        """Check, before any work, that the results can be written."""
        prepare_folder(self.folder)
        inputs = set(rules)
        for config in configs.values():
            # A manifest that is replayed may be renewed.
            if config.file and not is_manifest(contents(config.file, MAX_MANIFEST_BYTES)):
                inputs.add(config.file)
            tables = (table for case in config.cases for table in case.tables.values())
            inputs |= {table.path for table in tables if table.path}
        # Without that folder no other run is writing here, and a refusal leaves nothing behind.
        with self._locked() if self.checkpoints.is_dir() else nullcontext():
            for name, config in configs.items():
                files = [
                    self.folder / f"{name}.{suffix}" for suffix in ("csv", "json", SPLITS, *FORMATS)
                ]
                for file in files:
                    prepare_file(file)
                refuse_inputs(files, inputs)
                if not self.force:
                    _ResultFiles(self.folder, name).refuse_others(config)
        prepare_ignored_folder(self.checkpoints)

    def write(
        self, result: Result, name: str, figures: Mapping[str, bytes]
    ) -> tuple[list[Path], list[str]]:
        """Write a result with these figures. Return its files, and notes on those that were there.

        An older figure that is not among the figures is removed: it no longer shows the table.
        """
        tables = {"csv": result._csv.encode()}
        if result.splits:
            tables[SPLITS] = to_csv(result.splits).encode()
        manifest = {"json": manifest_bytes(result, self.folder, tables)}
        with self._locked():
            files, notes, why_kept = _ResultFiles(self.folder, name), [], ""
            try:
                files.refuse_others(result._config)  # a file may have come during a long run
            except InputError:
                if not self.force:
                    raise
                why_kept = "which was not as sslmc wrote it"
            old, stale = files.files_of_run(result._config), files.files_of_plot()
            if files.stored is not None and not has_same_settings(result, files.stored, tables):
                old += [file for file in stale if _is_unedited_figure(file, files.stored)]
                why_kept = "of other settings"
            if why_kept:
                notes.append(f"moved the earlier {name}, {why_kept}, to {keep_earlier(old)}")
            if content_digest(contents(files.file("json"))) != content_digest(manifest["json"]):
                notes += (_stale_note(file) for file in stale if file not in old)
            new = {files.file(suffix): data for suffix, data in (manifest | tables).items()}
            files.replace(new | {self.folder / file: data for file, data in figures.items()}, old)
        written = [*map(files.file, tables | manifest), *(self.folder / file for file in figures)]
        return written, notes
