"""The steps after a config's trials. A failure in one is kept, to be told in the config's turn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sslmc_cli.errors import RunError
from sslmc_cli.experiments.publishing import FORMATS, publish, stale_notes
from sslmc_cli.experiments.result import ExperimentConfig, Result, figure_files
from sslmc_cli.experiments.review import notes_after
from sslmc_cli.experiments.tabulate import with_settings
from sslmc_cli.runner.interrupts import stop_if_interrupted
from sslmc_cli.runner.tasks import Done
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.tables.table import Rows, join

Drawn = tuple[dict[str, bytes], list[str]]  # a figure's files, and its notes


@dataclass
class Finished:
    """What became of one config."""

    name: str
    result: Result | None = None
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    error: Exception | None = None


def row_calls(
    config: ExperimentConfig, estimates: Sequence[Estimates | None]
) -> list[Callable[[], Rows]]:
    """One for each case, since a closed form can take as long as trials."""
    return [partial(case.rows, own) for case, own in zip(config.cases, estimates, strict=True)]


def tabulated(name: str, config: ExperimentConfig, rows: Done) -> Finished:
    if rows.error:
        return Finished(name, error=rows.error)
    try:
        table = join(with_settings(config.cases, rows.value))
        return Finished(name, Result(config, table), list(notes_after(config.cases, rows.value)))
    except Exception as error:
        stop_if_interrupted()
        return Finished(name, error=error)


def _draw(name: str, result: Result) -> Drawn:
    return figure_files(result, name, FORMATS), result.figure_notes


def drawings(tables: Mapping[str, Finished]) -> dict[str, list[Callable[[], Drawn]]]:
    if len(tables) > 1:
        import matplotlib

        # Under a read-only home this makes a temporary cache, and says so once for all workers.
        matplotlib.get_cachedir()
    return {
        name: [partial(_draw, name, own.result)] if own.result else []
        for name, own in tables.items()
    }


def _write(config: Finished, result: Result, figure: Done, out: Path) -> None:
    stale = stale_notes(result, out, config.name)
    try:
        if figure.error:
            raise RunError(figure.error)
        ((figures, notes),) = figure.value
        config.files = publish(result, out, config.name, figures)
        config.notes += notes
    except RunError as error:  # the table may fit on a disk where its figure does not
        config.files = publish(result, out, config.name, {})
        config.error = RunError(f"{out / config.name}.csv is saved, but its figure failed: {error}")
    config.notes += stale


def published(config: Finished, figure: Done, out: Path) -> Finished:
    try:
        if config.result:
            _write(config, config.result, figure, out)
    except Exception as error:
        stop_if_interrupted()
        config.error = error
    return config
