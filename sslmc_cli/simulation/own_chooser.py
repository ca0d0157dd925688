"""A researcher's own chooser: a function from labelled sets and a pool to the point to ask for."""

from dataclasses import dataclass, field

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, Briefing
from sslmc_cli.rules.own import Shown
from sslmc_cli.rules.user_function import UserFunction
from sslmc_cli.simulation.choosers import Choosing, FromPool, PoolChoosing
from sslmc_cli.simulation.streams import stream


@dataclass(frozen=True)
class Pool:
    """Fresh unlabelled points for some trials. A chooser returns [trial]: the place of one."""

    x: Array
    """[trial, pool], or [trial, pool, d]: the points, in the config's units."""
    log_joint: Array
    """[trial, pool, M]: log(η_j f_j(x)) under the learnt model, up to a constant for each point."""


class _Asking(PoolChoosing):
    def __init__(self, briefing: Briefing, rng: np.random.Generator, chooser: "OwnChooser") -> None:
        super().__init__(briefing, rng, chooser.pool)
        self._function, self._shown = chooser.function, Shown(briefing, stream(rng, "own chooser"))

    def groups(self, trials: Indices) -> list[Indices]:
        return list(self._shown.calls(trials, self.pool))

    def pick(self, points: Array, trials: Indices) -> Indices:
        l, pool = self._shown.history.labels, Pool(*self._shown.scored(points, trials))
        (sets,) = self._shown.sets(trials, [l])
        shape, meaning = {"trial": len(trials)}, "a place in the pool"
        return self._function.ask(sets, pool, l=l, shape=shape, choices=self.pool, meaning=meaning)

    def hear(self, batch: Batch, trials: Indices) -> None:
        def of_all_trials(array: Array) -> Array:
            padded = np.zeros((1, self.briefing.trials, *array.shape[2:]), array.dtype)
            padded[:, trials] = array
            return padded

        self._shown.history.add(of_all_trials(batch.classes), of_all_trials(batch.points))


@dataclass(frozen=True)
class OwnChooser(FromPool):
    function: UserFunction = field(kw_only=True)

    is_users = True

    def start(self, briefing: Briefing, rng: np.random.Generator) -> Choosing:
        return _Asking(briefing, rng, self)
