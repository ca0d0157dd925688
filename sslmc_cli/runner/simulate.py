"""Run simulations to their end, from wherever their checkpoints stand."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sslmc_cli.engines.moments import Estimates
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.runner.checkpoints import Checkpoints
from sslmc_cli.runner.cluster import run_on_cluster
from sslmc_cli.runner.local import run_locally
from sslmc_cli.runner.tally import Tally

SAVE_SECONDS = 1.0


@dataclass(frozen=True)
class Execution:
    """How to run. Nothing here changes a result."""

    jobs: int | None = None
    scheduler: str | None = None
    checkpoints: Path | None = None
    fresh: bool = False
    # Told the work done in this run and the work left, in one arbitrary unit.
    progress: Callable[[float, float], None] = lambda done, left: None
    resumed: Callable[[int], None] = lambda trials: None
    note: Callable[[str], None] = lambda text: None


def simulate(simulations: Sequence[Simulation], how: Execution) -> list[Estimates]:
    tallies = [Tally(simulation) for simulation in simulations]
    store = Checkpoints(how.checkpoints) if how.checkpoints else None
    if store and not how.fresh:
        for tally in tallies:
            for state in store.states(tally.simulation):
                tally.resume(state)
        if reused := sum(tally.state.trials for tally in tallies):
            how.resumed(reused)
    if not all(tally.done for tally in tallies):
        _complete(tallies, store, how)
    return [tally.result for tally in tallies]


def _complete(tallies: list[Tally], store: Checkpoints | None, how: Execution) -> None:
    done, left = 0.0, sum(tally.seconds_left for tally in tallies)
    bundles = (bundle for owner, tally in enumerate(tallies) for bundle in tally.bundles(owner))
    if how.scheduler:
        results = run_on_cluster(bundles, how.scheduler)
    else:
        longest = max(min(t.seconds_left, t.simulation.block_seconds) for t in tallies)
        results = run_locally(bundles, how.jobs, left - longest)  # one block cannot be shared
    unsaved: set[Tally] = set()

    def save() -> None:
        for tally in unsaved:
            if store and tally.simulation.resumable and tally.state.trials:
                store.save(tally)
        unsaved.clear()

    saved_at, saved_work = time.monotonic(), 0.0
    how.progress(done, left)
    try:
        with closing(results):
            for finished in results:
                tally = tallies[finished.owner]
                trials_before, left_before = tally.state.trials, tally.seconds_left
                unsaved.add(tally)
                tally.add(finished)
                done += (tally.state.trials - trials_before) * tally.simulation.trial_seconds
                left += tally.seconds_left - left_before
                how.progress(done, max(left, 0))
                # By work too, or a long block that ends just after a save would wait for the next.
                if max(time.monotonic() - saved_at, (done - saved_work) / 30) > SAVE_SECONDS:
                    save()
                    saved_at, saved_work = time.monotonic(), done
    finally:
        save()
