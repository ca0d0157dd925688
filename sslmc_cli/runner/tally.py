"""Merge one simulation's blocks in their order, whatever the order in which they finish."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf

from sslmc_cli.runner.blocks import Bundle, Finished, Simulation
from sslmc_cli.simulation.moments import Estimates

BUNDLE_SECONDS = 0.25
BUNDLE_BLOCKS = 64


@dataclass(frozen=True)
class State:
    whole: Estimates | None = None  # the full blocks so far
    tail: Estimates | None = None  # a last, short block, which a larger budget replaces
    best_before: float = inf  # the best precision before the last full block

    @property
    def whole_trials(self) -> int:
        return self.whole.trials if self.whole else 0

    @property
    def trials(self) -> int:
        return self.whole_trials + (self.tail.trials if self.tail else 0)


class Tally:
    def __init__(self, simulation: Simulation) -> None:
        self.simulation, self.state = simulation, State()
        self._early: dict[int, Estimates] = {}

    def _precision(self, state: State) -> float:
        return self.simulation.precision(state.whole) if state.whole else inf

    def _meets_target(self, precision: float) -> bool:
        return self.simulation.target is not None and precision <= self.simulation.target

    def resume(self, saved: State) -> None:
        """Adopt a saved state, if an undisturbed run would have passed through it."""
        if saved.whole_trials > self.simulation.trials or self._meets_target(saved.best_before):
            return
        if saved.trials != self.simulation.trials or self._meets_target(self._precision(saved)):
            saved = replace(saved, tail=None)
        if saved.trials > self.state.trials:
            self.state = saved

    @property
    def done(self) -> bool:
        state = self.state
        return state.trials == self.simulation.trials or self._meets_target(self._precision(state))

    @property
    def needed(self) -> float:
        """The trials that it will end with. Under a target, the stderr falls as 1/√trials."""
        if not self.simulation.target or not self.state.whole:
            return self.simulation.trials
        shortfall = min(self._precision(self.state) / self.simulation.target, 1e9)
        return min(self.simulation.trials, self.state.trials * shortfall**2)

    @property
    def seconds_left(self) -> float:
        """In the simulation's own guess."""
        return 0 if self.done else (self.needed - self.state.trials) * self.simulation.trial_seconds

    def bundles(self) -> Iterator[Bundle]:
        """Made on demand, and no more once the target is met."""
        simulation, size = self.simulation, self.simulation.block_size
        most = max(1, min(int(BUNDLE_SECONDS / simulation.block_seconds), BUNDLE_BLOCKS))
        starts = range(self.state.whole_trials, simulation.trials, size)
        resumed = starts.start // size
        while starts and not self.done:
            first = starts[0] // size
            # Bundles start small: blocks past a target are wasted, and a guess may be far too low.
            sent = first - resumed
            count = min(most, 1 + (sent // 4 if simulation.target else sent))
            sizes = tuple(min(size, simulation.trials - start) for start in starts[:count])
            yield Bundle(simulation.engine, simulation.seed, simulation.stream, first, sizes)
            starts = starts[count:]

    def add(self, finished: Finished) -> None:
        self._early.update(enumerate(finished.blocks, finished.first))
        size = self.simulation.block_size
        while not self.done and (block := self._early.pop(self.state.trials // size, None)):
            state = self.state
            if block.trials < size:
                self.state = replace(state, tail=block)
            else:
                best = min(state.best_before, self._precision(state))
                self.state = State(state.whole + block if state.whole else block, None, best)

    @property
    def result(self) -> Estimates:
        first, *rest = (part for part in (self.state.whole, self.state.tail) if part)
        return sum(rest, first)
