"""The main job: config → cases → blocks of trials → table → figure."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from sslmc_cli.arrays import Indices
from sslmc_cli.config.resolve import resolve
from sslmc_cli.config.roles import Role
from sslmc_cli.config.sources import config_bytes, parse_config
from sslmc_cli.errors import InputError, RuleError, RunError, warn_caller
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.base import CaseResult, Failure
from sslmc_cli.experiments.compare import CompareCase
from sslmc_cli.experiments.data import ConfigContext
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.results.case_rows import table_of
from sslmc_cli.results.manifest import StoredConfig, is_manifest, read_manifest
from sslmc_cli.results.notes import ConfigNote, note_lines, notes_after, opening_notes
from sslmc_cli.results.replay import replayed
from sslmc_cli.results.result import ExperimentConfig, Result, figure_files
from sslmc_cli.results.writing import FORMATS, Destination
from sslmc_cli.runner.interrupts import handling_interrupts, stop_if_interrupted
from sslmc_cli.runner.progress import below_the_cell
from sslmc_cli.runner.tasks import TaskResult
from sslmc_cli.runner.trials import Execution, Runner
from sslmc_cli.simulation.moments import Estimates

Drawn = tuple[dict[str, bytes], list[str]]  # a figure's files, and its notes


@dataclass
class ConfigOutcome:
    """The outcome of running one config: its result, notes and files, or its error."""

    name: str
    result: Result | None = None
    notes: list[ConfigNote] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    error: Exception | None = None


def read_config(path: Path) -> Any:
    """Read the settings that a config file gives, or that a manifest stores."""
    data = config_bytes(path)
    return read_manifest(data, str(path)) if is_manifest(data) else parse_config(data, path)


def load(
    config: str | PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    rules: MethodRegistry | None = None,
) -> ExperimentConfig:
    """Load and validate a config: the path of a YAML file or of a manifest, or a dict."""
    overrides, registry = overrides or {}, rules or MethodRegistry()
    if not isinstance(config, str | PathLike):
        return resolve(config, overrides, EXPERIMENTS, "config", ConfigContext(registry))
    path = Path(config)
    settings = read_config(path)
    if isinstance(settings, StoredConfig):
        return replayed(settings, path, overrides, registry)
    context = ConfigContext(registry, path.parent)
    loaded = resolve(settings, overrides, EXPERIMENTS, str(config), context)
    return replace(loaded, file=path)


def run_all(
    configs: Mapping[str, ExperimentConfig], runner: Runner, out: Destination | None
) -> Iterator[ConfigOutcome]:
    """Run the configs, and yield the outcome of each in their order. With out, write their files.

    Errors are returned in `ConfigOutcome.error`, not raised.
    """
    opening = {name: opening_notes(config) for name, config in configs.items()}
    for line in note_lines(opening):
        runner.execution.note(line)
    for outcome in _outcomes(configs, runner, out):
        # The summary or the figure may repeat a note that was given before the run.
        outcome.notes = [note for note in outcome.notes if note not in opening[outcome.name]]
        yield outcome


def _outcomes(
    configs: Mapping[str, ExperimentConfig], runner: Runner, out: Destination | None
) -> Iterator[ConfigOutcome]:
    """Simulate each config, build its table and, with out, draw its figure and write its files."""
    jobs = {name: [case.job() for case in configs[name].cases] for name in configs}
    for estimates in runner.simulate(jobs):  # a few configs at a time
        # runner.map takes a list of calls for each config, and gives their values or its error.
        rows = runner.map({name: _row_calls(configs[name], estimates[name]) for name in estimates})
        outcomes = {name: _build_outcome(name, configs[name], task) for name, task in rows}
        if out is None:
            yield from outcomes.values()
        else:
            for name, figure in runner.map(_drawing_calls(outcomes)):
                outcome = _write_outcome(outcomes[name], figure, out)
                if outcome.files or isinstance(outcome.error, RuleError | InputError):
                    runner.finish(name)
                yield outcome


def _row_calls(
    config: ExperimentConfig, estimates: Sequence[Estimates | None]
) -> list[Callable[[], CaseResult]]:
    """Return a call for each case that turns its estimates into its rows.

    They are separate tasks, since a closed form can take as long as trials.
    """
    return [
        partial(case.result, case_estimates)
        for case, case_estimates in zip(config.cases, estimates, strict=True)
    ]


def _rule_error(failures: Sequence[Failure]) -> RuleError | None:
    """Combine the failures of a user's classifiers into one error, or return None if none failed.

    The error lists the cells that each failure left empty, and the traceback of the first.
    """
    if not failures:
        return None
    first, *others = failures
    return RuleError(
        "\n".join([f"{first.cells}: {first.cause}", *(failure.cells for failure in others)])
    )


def _build_outcome(name: str, config: ExperimentConfig, task: TaskResult) -> ConfigOutcome:
    """Join the rows that a config's cases returned into its result, and gather its notes."""
    if task.error:
        return ConfigOutcome(name, error=task.error)
    try:
        case_results: list[CaseResult] = task.value
        table = table_of(config.cases, [case.rows for case in case_results])
        splits = [case.splits for case in case_results if case.splits]
        result = Result(config, table, table_of(config.cases, splits) if splits else None)
        notes = notes_after(config.cases, case_results)
        if result._summary:
            notes += map(ConfigNote, result._summary.notes())
        failures = [failure for case in case_results for failure in case.failures]
        return ConfigOutcome(name, result, notes, error=_rule_error(failures))
    except Exception as error:
        stop_if_interrupted()
        return ConfigOutcome(name, error=error)


def _draw(name: str, result: Result) -> Drawn:
    """Draw a result's figure. Return its files' bytes by their names, and its notes."""
    return figure_files(result, name, FORMATS), result.figure_notes


def _drawing_calls(outcomes: Mapping[str, ConfigOutcome]) -> dict[str, list[Callable[[], Drawn]]]:
    """Return, for each config, the call that draws its figure, or no call if it has no result."""
    if len(outcomes) > 1:
        import matplotlib

        # Under a read-only home this makes a temporary cache, and says so once for all workers.
        matplotlib.get_cachedir()
    return {
        name: [partial(_draw, name, outcome.result)] if outcome.result else []
        for name, outcome in outcomes.items()
    }


def _write_files(
    outcome: ConfigOutcome, result: Result, figure: TaskResult, out: Destination
) -> None:
    """Write a result's files, and record them in the outcome.

    If the figure fails, the table is still written, and the outcome gets an error.
    """
    try:
        if figure.error:
            raise RunError(figure.error)
        ((figures, notes),) = figure.value
        outcome.files, file_notes = out.write(result, outcome.name, figures)
        outcome.notes += map(ConfigNote, notes)
    except RunError as error:  # the table may fit on a disk where its figure does not
        outcome.files, file_notes = out.write(result, outcome.name, {})
        earlier = f"{outcome.error}\n" if outcome.error else ""
        saved = f"{outcome.files[0]} is saved, but its figure failed: {error}"
        outcome.error = RunError(earlier + saved)
    outcome.notes += map(ConfigNote, file_notes)


def _write_outcome(outcome: ConfigOutcome, figure: TaskResult, out: Destination) -> ConfigOutcome:
    """Write the files of an outcome that has a result. An error is stored in the outcome."""
    try:
        if outcome.result:
            _write_files(outcome, outcome.result, figure, out)
    except Exception as error:
        stop_if_interrupted()
        outcome.error = error
    return outcome


def compute(
    config: ExperimentConfig, how: Execution, out: Destination | None = None, name: str = "result"
) -> Result:
    """Run one loaded config and return its result. Report its notes, and raise its error."""
    with closing(Runner(how)) as runner:
        (outcome,) = run_all({name: config}, runner, out)
    for line in note_lines({name: outcome.notes}):
        how.note(line)
    if outcome.error:
        raise outcome.error
    assert outcome.result
    return outcome.result


def run(
    config: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    force: bool = False,
) -> Result:
    """Run a config, given as a path or a dict, and return its table and figure.

    With out, also write the files and checkpoints that `sslmc run` would; a dict's files are named
    "result". force replaces files there that were edited, or are not sslmc's.
    Bad input raises ValueError.
    Notes, as on too few failures, arrive as warnings.
    """
    if jobs is not None and (jobs < -1 or jobs == 0):
        raise InputError("jobs must be 1 or more, or -1 for all cores")
    name = "result" if isinstance(config, Mapping) else Path(config).stem
    folder = None if out is None else Destination(Path(out), force)
    ipython = sys.modules.get("IPython")
    is_in_notebook = hasattr(ipython and ipython.get_ipython(), "kernel")
    # sslmc handles Ctrl-C, unless the caller has installed a handler.
    has_default_handler = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with (
        handling_interrupts([signal.SIGINT] if has_default_handler else []),
        below_the_cell("sslmc") if is_in_notebook else nullcontext(Execution.progress) as report,
    ):
        loaded = load(config)
        if folder:
            folder.prepare({name: loaded})
        checkpoints = folder.checkpoints if folder else None
        how = Execution(jobs, checkpoints=checkpoints, progress=report, note=warn_caller)
        return compute(loaded, how, folder, name)


def split_rows(config: str | PathLike[str] | Mapping[str, Any]) -> list[tuple[Indices, Indices]]:
    """Return the (pool, test) row numbers, from 0, of each split of a comparison on one table."""
    # None of these bears on the splits, and some may name a user's code.
    unused = CompareCase.keys_with(Role.REFERENCE, Role.LABEL_COUNTS)
    overrides = dict.fromkeys([*unused, "sampling", "metric", "plot", "x", "names"])
    overrides |= {"experiment": "compare", "methods": "supervised", "l": 1}
    cases = load(config, overrides).cases
    keys = ("data", "target", *CompareCase.keys_with(Role.SPLITS))
    split_settings = {tuple(vars(case)[key] for key in keys) for case in cases}
    if not cases[0].tables or len(split_settings) > 1:
        raise InputError(
            f"split_rows needs a config of one table, with one value each of {', '.join(keys)}"
        )
    assert isinstance(cases[0], CompareCase)
    return cases[0].split_rows()
