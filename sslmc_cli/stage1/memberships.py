"""`memberships`: the table itself gives each row's cluster, or its probability of each."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from sslmc_cli.models.general import relative_to_best
from sslmc_cli.models.real_table import FeatureScaling, RowClusters, TableData
from sslmc_cli.stage1.base import SomeRows, Stage1, TableLearner


@dataclass(frozen=True)
class GivenClusters(TableLearner):
    """The learner that fits nothing, and takes each row's cluster from the table."""

    setting = "memberships"

    def clusters(self, truth: Any) -> int:
        """Return the number of clusters that the table's memberships name."""
        memberships = truth.memberships
        return memberships.shape[1] if memberships.ndim == 2 else int(memberships.max()) + 1

    def is_soft(self, truth: Any) -> bool:
        """Return whether the table gives a probability for each cluster, in several columns."""
        return truth.memberships.ndim == 2

    def cluster(
        self,
        table: TableData,
        fitted: SomeRows,
        placed: SomeRows,
        scaling: FeatureScaling,
        seed: int,
    ) -> tuple[RowClusters, dict[str, float]]:
        """Return the given clusters of the `placed` rows, with centres from the `fitted` rows."""
        memberships, count = np.asarray(table.memberships), self.clusters(table)
        if memberships.ndim == 1:
            clusters = RowClusters(count, hard=memberships)
        else:
            with np.errstate(divide="ignore"):
                scores = relative_to_best(np.log(memberships.T, order="C"))
                clusters = RowClusters(count, scores=scores)
        centres = clusters.take(fitted).means(table.x[fitted])
        return replace(clusters.take(placed), learnt_centres=centres), {}

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        return _learnt(self, truth)


@lru_cache(maxsize=1)
def _learnt(learner: GivenClusters, table: TableData) -> Stage1:
    """Return the result of Stage 1 for a table's given clusters, cached since it is not random."""
    return learner.learn_table(table, slice(None), 0)
