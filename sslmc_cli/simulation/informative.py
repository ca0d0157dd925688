"""Of a pool of fresh points, ask for the one whose label tells most about the match."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, Briefing
from sslmc_cli.simulation.belief import NEEDS, Belief
from sslmc_cli.simulation.choosers import Choosing, FromPool, PoolChoosing
from sslmc_cli.solvers.information import most_informative

POOL_VALUES = 1 << 18  # scored at once


class _Informing(PoolChoosing):
    def __init__(self, briefing: Briefing, rng: np.random.Generator, pool: int) -> None:
        super().__init__(briefing, rng, pool)
        self._belief = Belief(briefing)

    def groups(self, trials: Indices) -> list[Indices]:
        axes = max((self.models.K, *self.models.true.point_shape))
        size = max(1, POOL_VALUES // (self.pool * axes))
        return [trials[start : start + size] for start in range(0, len(trials), size)]

    def pick(self, points: Array, trials: Indices) -> Indices:
        log_joint = self.models.matching.for_trials(trials).log_joint(points)
        return most_informative(self._belief.of(trials).pairs, log_joint, self.briefing.noise)

    def hear(self, batch: Batch, trials: Indices) -> None:
        self._belief.add(batch, trials)


@dataclass(frozen=True)
class Informative(FromPool):
    """It trusts the believed model, and is surest where that is most wrong."""

    needs = NEEDS

    def start(self, briefing: Briefing, rng: np.random.Generator) -> Choosing:
        return _Informing(briefing, rng, self.pool)


INFORMATIVE = Informative("informative")
