"""The main job: config → cases → blocks of trials → moments → table → figure."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

from sslmc_cli.config.manifest import is_manifest, manifest_bytes
from sslmc_cli.config.resolve import Config, resolve
from sslmc_cli.config.sources import read_config
from sslmc_cli.errors import InputError, RunError
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.panels import caption
from sslmc_cli.experiments.tabulate import setting_columns, split, with_settings
from sslmc_cli.files import prepare_folder, replace_files
from sslmc_cli.output import style
from sslmc_cli.output.table import Table, from_csv, to_csv
from sslmc_cli.runner.blocks import versions
from sslmc_cli.runner.simulate import Execution, simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_FORMATS = ("png", "pdf")
MOST_NOTES = 3
NOTE_OPENING = 12  # notes that start with the same characters, this many, are of one kind


class Result:
    """What `run` returns: `table`, a dict of NumPy columns, and `figure`, a matplotlib Figure."""

    def __init__(self, config: Config, text: str) -> None:
        self._config, self._csv = config, text

    @cached_property
    def table(self) -> Table:
        return from_csv(self._csv)

    @cached_property
    def figure(self) -> "Figure":
        """Drawn from the table as it is written, so that `sslmc plot` gives the same figure."""
        config = self._config
        with style.styled():
            figure = EXPERIMENTS[config.experiment].draw(
                split(self.table, config.cases), config.look
            )
            if config.look.title:
                style.set_figure_title(figure, config.look.title)
        return figure


def load(config: Any, overrides: Mapping[str, Any] | None = None) -> Config:
    """From the path of a config or manifest, or from a dict."""
    if isinstance(config, str | PathLike):
        return resolve(read_config(Path(config)), overrides or {}, EXPERIMENTS, str(config))
    return resolve(config, overrides or {}, EXPERIMENTS, "config")


def _notes_after(cases: Sequence[Any], parts: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A few of each kind, so that a common note does not bury a rare one."""
    keys = set(setting_columns(cases)) - {"name", "l_max", "components"}
    by_opening = defaultdict(list)
    for case, rows in zip(cases, parts, strict=True):
        for note in case.notes_after(rows):
            captioned = f"{caption(case, keys)}: {note}".removeprefix(": ")
            by_opening[note[:NOTE_OPENING]].append(captioned)
    for notes in by_opening.values():
        yield from notes[:MOST_NOTES]
        if len(notes) > MOST_NOTES:
            yield f"and the like for {len(notes) - MOST_NOTES} more of the cases"


def compute(config: Config, how: Execution) -> Result:
    cases = config.cases
    for note in dict.fromkeys(note for case in cases for note in case.notes_before()):
        how.note(note)
    simulations = [case.simulation() for case in cases]
    moments = iter(simulate([simulation for simulation in simulations if simulation], how))
    parts = [
        case.rows(next(moments) if simulation else None)
        for case, simulation in zip(cases, simulations, strict=True)
    ]
    for note in _notes_after(cases, parts):
        how.note(note)
    return Result(config, to_csv(with_settings(cases, parts)))


def prepare(out: Path, sources: Mapping[str, Path | None]) -> Path:
    """Check that the results can be written, and return the folder for checkpoints."""
    prepare_folder(out)
    for name, source in sources.items():
        for file in (out / f"{name}.{suffix}" for suffix in ("csv", "json", *DEFAULT_FORMATS)):
            if file.is_dir():
                raise InputError(f"cannot write {file}: it is a folder")
            is_source = source is not None and file.resolve() == source.resolve()
            if is_source and not is_manifest(file.read_bytes()):
                raise InputError(f"{file}: a result would replace this config; change --out")
    prepare_folder(out / ".checkpoints")
    return out / ".checkpoints"


def _figures(result: Result, name: str, formats: Sequence[str]) -> dict[str, bytes]:
    return {
        f"{name}.{suffix}": data for suffix, data in style.render(result.figure, formats).items()
    }


def publish(result: Result, out: Path, name: str) -> list[Path]:
    record = {
        f"{name}.csv": result._csv.encode(),
        f"{name}.json": manifest_bytes(result._config, versions()),
    }
    try:
        figures = _figures(result, name, DEFAULT_FORMATS)
        replace_files(out, record | figures)
    except Exception as error:
        # The table is saved all the same, without older figures, which would no longer show it.
        replace_files(out, record | dict.fromkeys(f"{name}.{suffix}" for suffix in DEFAULT_FORMATS))
        raise RunError(f"{out / name}.csv is saved, but its figure failed: {error}") from None
    return [out / file for file in record | figures]


def redraw(table: Path, formats: Sequence[str]) -> list[Path]:
    if table.suffix.lower() != ".csv":
        raise InputError(f"{table}: give the result's table, {table.stem}.csv")
    try:
        text = table.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{table}: {getattr(error, 'strerror', 'not UTF-8 text')}") from None
    if not (manifest := table.with_suffix(".json")).exists():
        raise InputError(f"{table}: its manifest, {manifest}, must lie beside it")
    result = Result(load(manifest), text)
    prepare_folder(table.parent)
    try:
        figures = _figures(result, table.stem, formats)
    except KeyError as error:
        raise InputError(
            f"{table}: no column or method {error}; is it separated by commas?"
        ) from None
    except (ValueError, TypeError, IndexError, csv.Error) as error:
        raise InputError(f"{table}: cannot be drawn: {error}") from None
    replace_files(table.parent, figures)
    return [table.parent / file for file in figures]


def run(
    config: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
) -> Result:
    """Run a config, given as a path or a dict, and return its table and figure.

    With out, also write the files and checkpoints that `sslmc run` would; a dict's files are named
    "result". Bad input raises ValueError. Notes, as on a standard error of 0, arrive as warnings.
    """
    if jobs is not None and (jobs < -1 or jobs == 0):
        raise InputError("jobs must be 1 or more, or -1 for all cores")
    loaded = load(config)
    source = None if isinstance(config, Mapping) else Path(config)
    name = source.stem if source else "result"
    checkpoints = None if out is None else prepare(Path(out), {name: source})
    result = compute(
        loaded, Execution(jobs, checkpoints=checkpoints, note=lambda text: warn(text, stacklevel=4))
    )
    if out is not None:
        publish(result, Path(out), name)
    return result
