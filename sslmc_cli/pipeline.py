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

from sslmc_cli.config.resolve import resolve
from sslmc_cli.config.roles import Role
from sslmc_cli.config.sources import config_bytes, parse_config
from sslmc_cli.errors import InputError, RuleError, RunError, warn_caller
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.base import CaseResult, Failure
from sslmc_cli.experiments.compare import CompareCase
from sslmc_cli.experiments.data import ConfigContext
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.models.arrays import Indices
from sslmc_cli.results.case_rows import table_of
from sslmc_cli.results.manifest import StoredConfig, is_manifest, read_manifest
from sslmc_cli.results.notes import notes_after, opening_notes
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
    """What became of one config."""

    name: str
    result: Result | None = None
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    error: Exception | None = None


def read_config(path: Path) -> Any:
    """What was typed in a config, or stored in a manifest."""
    data = config_bytes(path)
    return read_manifest(data, str(path)) if is_manifest(data) else parse_config(data, path)


def load(
    config: str | PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    rules: MethodRegistry | None = None,
) -> ExperimentConfig:
    """The cases of a config or a manifest, given as its path, or of a dict."""
    overrides, registry = overrides or {}, rules or MethodRegistry()
    if not isinstance(config, str | PathLike):
        return resolve(config, overrides, EXPERIMENTS, "config", ConfigContext(registry))
    if isinstance(typed := read_config(path := Path(config)), StoredConfig):
        return replayed(typed, path, overrides, registry)
    context = ConfigContext(registry, path.parent)
    loaded = resolve(typed, overrides, EXPERIMENTS, str(config), context)
    return replace(loaded, file=path)


def run_all(
    configs: Mapping[str, ExperimentConfig], runner: Runner, out: Destination | None
) -> Iterator[ConfigOutcome]:
    """What becomes of each config, in their order. With out, its files are written there.

    A failure in one step is kept, to be told in its config's turn.
    """
    for note in opening_notes(configs):
        runner.how.note(note)
    jobs = {name: [case.job() for case in configs[name].cases] for name in configs}
    for estimates in runner.simulate(jobs):  # a few configs at a time
        # runner.map takes a list of calls for each config, and gives their values or its error.
        rows = runner.map({name: _row_calls(configs[name], estimates[name]) for name in estimates})
        tables = {name: _with_table(name, configs[name], own) for name, own in rows}
        if out is None:
            yield from tables.values()
        else:
            for name, figure in runner.map(_drawing_calls(tables)):
                outcome = _with_files(tables[name], figure, out)
                if outcome.files or isinstance(outcome.error, RuleError | InputError):
                    runner.finish(name)
                yield outcome


def _row_calls(
    config: ExperimentConfig, estimates: Sequence[Estimates | None]
) -> list[Callable[[], CaseResult]]:
    """One for each case, since a closed form can take as long as trials."""
    return [
        partial(case.result, found) for case, found in zip(config.cases, estimates, strict=True)
    ]


def _rule_error(failures: Sequence[Failure]) -> RuleError | None:
    """Report the first failure with its traceback, and of the others only what they cost."""
    if not failures:
        return None
    first, *others = failures
    return RuleError("\n".join([f"{first.cells}: {first.cause}", *(f.cells for f in others)]))


def _with_table(name: str, config: ExperimentConfig, done: TaskResult) -> ConfigOutcome:
    if done.error:
        return ConfigOutcome(name, error=done.error)
    try:
        parts: list[CaseResult] = done.value
        table = table_of(config.cases, [part.rows for part in parts])
        splits = [part.splits for part in parts if part.splits]
        result = Result(config, table, table_of(config.cases, splits) if splits else None)
        notes = list(notes_after(config.cases, parts))
        if result._summary:
            notes += result._summary.notes()
        failures = [failure for part in parts for failure in part.failures]
        return ConfigOutcome(name, result, notes, error=_rule_error(failures))
    except Exception as error:
        stop_if_interrupted()
        return ConfigOutcome(name, error=error)


def _draw(name: str, result: Result) -> Drawn:
    return figure_files(result, name, FORMATS), result.figure_notes


def _drawing_calls(tables: Mapping[str, ConfigOutcome]) -> dict[str, list[Callable[[], Drawn]]]:
    if len(tables) > 1:
        import matplotlib

        # Under a read-only home this makes a temporary cache, and says so once for all workers.
        matplotlib.get_cachedir()
    return {
        name: [partial(_draw, name, own.result)] if own.result else []
        for name, own in tables.items()
    }


def _write(config: ConfigOutcome, result: Result, figure: TaskResult, out: Destination) -> None:
    try:
        if figure.error:
            raise RunError(figure.error)
        ((figures, notes),) = figure.value
        config.files, file_notes = out.write(result, config.name, figures)
        config.notes += notes
    except RunError as error:  # the table may fit on a disk where its figure does not
        config.files, file_notes = out.write(result, config.name, {})
        earlier = f"{config.error}\n" if config.error else ""
        saved = f"{config.files[0]} is saved, but its figure failed: {error}"
        config.error = RunError(earlier + saved)
    config.notes += file_notes


def _with_files(config: ConfigOutcome, figure: TaskResult, out: Destination) -> ConfigOutcome:
    try:
        if config.result:
            _write(config, config.result, figure, out)
    except Exception as error:
        stop_if_interrupted()
        config.error = error
    return config


def compute(
    config: ExperimentConfig, how: Execution, out: Destination | None = None, name: str = "result"
) -> Result:
    """One config. Its failure is raised."""
    with closing(Runner(how)) as runner:
        (finished,) = run_all({name: config}, runner, out)
    for note in finished.notes:
        how.note(note)
    if finished.error:
        raise finished.error
    assert finished.result
    return finished.result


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
    # Ctrl-C is ours to handle, unless the caller has a handler of their own.
    is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with (
        handling_interrupts([signal.SIGINT] if is_usual else []),
        below_the_cell("sslmc") if is_in_notebook else nullcontext(Execution.progress) as report,
    ):
        loaded = load(config)
        if folder:
            folder.prepare({name: loaded})
        checkpoints = folder.checkpoints if folder else None
        how = Execution(jobs, checkpoints=checkpoints, progress=report, note=warn_caller)
        return compute(loaded, how, folder, name)


def split_rows(config: str | PathLike[str] | Mapping[str, Any]) -> list[tuple[Indices, Indices]]:
    """Each split's (pool, test) in a comparison on one table, as row numbers from 0."""
    # None of these bears on the splits, and some may name a user's code.
    unused = CompareCase.keys_with(Role.REFERENCE, Role.LABEL_COUNTS)
    overrides = dict.fromkeys([*unused, "sampling", "metric", "plot", "x"])
    overrides |= {"experiment": "compare", "methods": "supervised", "l": 1}
    cases = load(config, overrides).cases
    keys = ("data", "target", *CompareCase.keys_with(Role.SPLITS))
    if not cases[0].tables or len({tuple(vars(case)[key] for key in keys) for case in cases}) > 1:
        raise InputError(
            f"split_rows needs a config of one table, with one value each of {', '.join(keys)}"
        )
    assert isinstance(cases[0], CompareCase)
    return cases[0].split_rows()
