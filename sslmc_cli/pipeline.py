"""The main job: config → cases → blocks of trials → moments → table → figure."""

import signal
import sys
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import warn

from sslmc_cli.errors import InputError, RunError, listed
from sslmc_cli.experiments.guessing import FIGURE_SECONDS, preparing_seconds
from sslmc_cli.experiments.loading import load
from sslmc_cli.experiments.publishing import FORMATS, prepare, publish
from sslmc_cli.experiments.replaying import needless_advice
from sslmc_cli.experiments.result import Result, Run, figure_files
from sslmc_cli.experiments.review import notes_after, notes_before
from sslmc_cli.experiments.tabulate import with_settings
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.interrupts import heeded
from sslmc_cli.runner.notebook import notebook_progress
from sslmc_cli.runner.schedule import Schedule
from sslmc_cli.runner.steps import Step
from sslmc_cli.tables.table import Rows, join

WORTH_SENDING_SECONDS = 0.05  # quicker rows are not sent to a worker
UNRESUMABLE = (
    "no checkpoints are kept for a rule that reads files, or uses objects or packages beyond "
    "NumPy and SciPy, since an edit to those could go unseen"
)


@dataclass
class Outcome:
    """What became of one config."""

    result: Result | None = None
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    error: Exception | None = None


def _tabulated(config: Run, *parts: Rows) -> Outcome:
    table = join(with_settings(config.cases, parts))
    return Outcome(Result(config, table), list(notes_after(config.cases, parts)))


def _drawn(name: str, outcome: Outcome) -> tuple[dict[str, bytes], list[str]]:
    assert outcome.result
    files = figure_files(outcome.result, name, FORMATS)
    return files, outcome.result.figure_notes


def _published(
    out: Path, name: str, outcome: Outcome, drawn: tuple[dict[str, bytes], list[str]] | Exception
) -> Outcome:
    assert outcome.result
    try:
        if isinstance(drawn, Exception):
            raise RunError(drawn)
        figures, notes = drawn
        outcome.files = publish(outcome.result, out, name, figures)
        outcome.notes += notes
    except RunError as error:  # the table may fit on a disk where its figure does not
        outcome.files = publish(outcome.result, out, name, {})
        outcome.error = RunError(f"{out / name}.csv is saved, but its figure failed: {error}")
    return outcome


class Batch:
    """The configs of one command, by their names. With out, their files are written there."""

    def __init__(self, configs: Mapping[str, Run], how: Execution, out: Path | None = None) -> None:
        self._schedule, self._goals = Schedule(how), dict[str, Step]()
        self._noted: dict[str, list[str]] = {}  # each note, with the configs that it concerns
        on_worker = len(configs) > 1
        if out is not None and on_worker:
            import matplotlib

            # Under a read-only home this makes a temporary cache, and says so once for all workers.
            matplotlib.get_cachedir()
        for name, config in configs.items():
            goal = table = self._table(name, config)
            if out is not None:
                figure = self._schedule.call(
                    partial(_drawn, name), table, seconds=FIGURE_SECONDS, on_worker=on_worker
                )
                figure.is_optional = True
                goal = self._schedule.call(partial(_published, out, name), table, figure)
            self._goals[name] = goal

    def _table(self, name: str, config: Run) -> Step:
        schedule, parts = self._schedule, []
        needless = needless_advice(config)
        notes = [note for note in (*config.notes, *notes_before(config.cases)) if note != needless]
        for case in config.cases:
            seconds = preparing_seconds(case)
            is_long = seconds > WORTH_SENDING_SECONDS
            if simulation := case.simulation():
                trials = schedule.trials(simulation, seconds)
                parts.append(schedule.call(case.rows, trials, on_worker=is_long))
                if schedule.how.checkpoints and not simulation.resumable:
                    notes.append(UNRESUMABLE)
            else:
                rows = partial(case.rows, None)
                parts.append(schedule.call(rows, seconds=seconds, on_worker=is_long))
        for note in dict.fromkeys(notes):
            self._noted.setdefault(note, []).append(name)
        return schedule.call(partial(_tabulated, config), *parts)

    @property
    def notes(self) -> list[str]:
        """Those that are known before the work begins."""
        if len(self._goals) == 1:
            return list(self._noted)
        return [f"{listed(names)}: {note}" for note, names in self._noted.items()]

    def has_checkpoints(self, name: str) -> bool:
        return self._schedule.has_checkpoints(self._goals[name])

    def outcomes(self) -> Generator[tuple[str, Outcome], None, None]:
        """In the configs' order, whatever the order in which they finish."""
        with closing(self._schedule.run(list(self._goals.values()))) as goals:
            for name, goal in zip(self._goals, goals, strict=True):
                outcome, goal.result = goal.result or Outcome(error=goal.error), None
                yield name, outcome


def compute(config: Run, how: Execution, out: Path | None = None, name: str = "result") -> Result:
    """One config. Its failure is raised."""
    batch = Batch({name: config}, how, out)
    for note in batch.notes:
        how.note(note)
    ((_, outcome),) = batch.outcomes()
    for note in outcome.notes:
        how.note(note)
    if outcome.error:
        raise outcome.error
    assert outcome.result
    return outcome.result


def _warn_caller(text: str) -> None:
    """From the line that called sslmc."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals["__name__"].startswith("sslmc_cli."):
        level, frame = level + 1, frame.f_back
    warn(text, stacklevel=level)


def run(
    config: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
) -> Result:
    """Run a config, given as a path or a dict, and return its table and figure.

    With out, also write the files and checkpoints that `sslmc run` would; a dict's files are named
    "result". Bad input raises ValueError. Notes, as on too few failures, arrive as warnings.
    """
    if jobs is not None and (jobs < -1 or jobs == 0):
        raise InputError("jobs must be 1 or more, or -1 for all cores")
    source = None if isinstance(config, Mapping) else Path(config)
    name, folder = source.stem if source else "result", None if out is None else Path(out)
    is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with heeded([signal.SIGINT] if is_usual else []), notebook_progress("sslmc") as report:
        loaded = load(config)
        checkpoints = None if folder is None else prepare(folder, {name: source})
        how = Execution(jobs, checkpoints=checkpoints, progress=report, note=_warn_caller)
        return compute(loaded, how, folder, name)
