"""`memberships`: the table itself gives each row's cluster, or its probability of each."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sslmc_cli.learners.base import Learner, Stage1, stage1_of_table, truth_of
from sslmc_cli.models.general import relative_to_best
from sslmc_cli.models.table import RowClusters, TableData


@lru_cache(maxsize=1)
def _given(data: TableData) -> Stage1:
    true, count = truth_of(data), GivenClusters().clusters(data)
    given = np.asarray(data.memberships)[data.labelled]
    if given.ndim == 1:
        return stage1_of_table(true, RowClusters(true.x, count, hard=given))
    with np.errstate(divide="ignore"):
        scores = relative_to_best(np.log(given.T, order="C"))
    return stage1_of_table(true, RowClusters(true.x, count, scores=scores))


@dataclass(frozen=True)
class GivenClusters(Learner):
    """The table's memberships."""

    setting = "memberships"

    def clusters(self, truth: Any) -> int:
        given = truth.memberships
        return given.shape[1] if given.ndim == 2 else int(given.max()) + 1

    def is_soft(self, truth: Any) -> bool:
        return truth.memberships.ndim == 2

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        return _given(truth)
