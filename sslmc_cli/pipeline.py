"""The main job: config → cases → blocks of trials → table → figure."""

import signal
from collections.abc import Iterator, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from sslmc_cli.errors import InputError, warn_caller
from sslmc_cli.experiments.finishing import Finished, drawings, published, row_calls, tabulated
from sslmc_cli.experiments.loading import load, opening_notes
from sslmc_cli.experiments.publishing import prepare
from sslmc_cli.experiments.result import ExperimentConfig, Result
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.interrupts import heeded
from sslmc_cli.runner.notebook import notebook_progress
from sslmc_cli.runner.trials import Runner


def run_all(
    configs: Mapping[str, ExperimentConfig], runner: Runner, out: Path | None
) -> Iterator[Finished]:
    """What becomes of each config, in their order. With out, its files are written there."""
    for note in opening_notes(configs):
        runner.how.note(note)
    simulations = {name: [case.simulation() for case in configs[name].cases] for name in configs}
    for estimates in runner.simulate(simulations):  # a few configs at a time
        # runner.map takes a list of calls for each config, and gives their values or its error.
        rows = runner.map({name: row_calls(configs[name], estimates[name]) for name in estimates})
        tables = {name: tabulated(name, configs[name], own) for name, own in rows}
        if out is None:
            yield from tables.values()
        else:
            for name, figure in runner.map(drawings(tables)):
                yield published(tables[name], figure, out)


def compute(
    config: ExperimentConfig, how: Execution, out: Path | None = None, name: str = "result"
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
) -> Result:
    """Run a config, given as a path or a dict, and return its table and figure.

    With out, also write the files and checkpoints that `sslmc run` would; a dict's files are named
    "result". Bad input raises ValueError. Notes, as on too few failures, arrive as warnings.
    """
    if jobs is not None and (jobs < -1 or jobs == 0):
        raise InputError("jobs must be 1 or more, or -1 for all cores")
    source = None if isinstance(config, Mapping) else Path(config)
    name, folder = source.stem if source else "result", None if out is None else Path(out)
    # Ctrl-C is ours to handle, unless the caller has a handler of their own.
    is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with heeded([signal.SIGINT] if is_usual else []), notebook_progress("sslmc") as report:
        loaded = load(config)
        checkpoints = None if folder is None else prepare(folder, {name: source})
        how = Execution(jobs, checkpoints=checkpoints, progress=report, note=warn_caller)
        return compute(loaded, how, folder, name)
