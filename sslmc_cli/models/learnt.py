"""What Stage 1 leaves for a block of trials: a truth, clusterings, and the costs between them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Truth


@dataclass(frozen=True, eq=False)
class Models:
    true: Truth
    matching: Clustering  # what Stage 2 believes
    classifying: Clustering  # what Stage 3 believes
    reports: dict[str, Array] = field(default_factory=dict)  # [trial]: how the learning went
    is_in_order: bool = True  # whether cluster i stands for class i

    @property
    def K(self) -> int:
        return len(self.true.priors)

    @property
    def M(self) -> int:
        return self.matching.count

    @cached_property
    def regret(self) -> Array:
        """[class, region, trial or 1]: what it costs to give the region that class."""
        return self.true.regret(self.classifying).reshape(self.K, self.M, -1)

    @cached_property
    def sizes(self) -> Array:
        """[region, trial or 1]: the share of the points in each. Unlabelled data reveals it."""
        return self.true.region_mass(self.matching).sum(axis=0).reshape(self.M, -1)

    @cached_property
    def true_match(self) -> Indices:
        """[class]: its cluster in the one-to-one naming with the least error. For M = K."""
        classes = np.arange(self.K)
        if self.is_in_order:
            return classes
        from scipy.optimize import linear_sum_assignment  # slow to import

        regret = self.regret[..., 0]
        best = linear_sum_assignment(regret)[1]
        return classes if np.trace(regret) <= regret[classes, best].sum() + 1e-12 else best

    @property
    def has_rival_match(self) -> bool:
        """Whether another naming has as little error, so that a nudge makes it the best."""
        if self.is_in_order:
            return False
        from scipy.optimize import linear_sum_assignment

        nudged = self.regret[..., 0] + 1e-12 * np.eye(self.K)[self.true_match]
        return bool(np.any(linear_sum_assignment(nudged)[1] != self.true_match))

    def for_trials(self, trials: slice | Indices) -> "Models":
        """Those trials, where each has a clustering of its own."""
        matching = self.matching.for_trials(trials)
        if matching is self.matching:
            return self
        return replace(self, matching=matching, classifying=self.classifying.for_trials(trials))
