"""A table split for a comparison: the pool, which methods learn from, and the test rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.metrics import Metric
from sslmc_cli.models.real_table import FeatureScaling, TableData

T = TypeVar("T")
SCORES_AT_ONCE = 1 << 22
MOST_TRIALS_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class Split:
    pool: TableData  # a point is the number of one of its rows
    test: TableData
    scaling: FeatureScaling  # measured on the pool
    K: int
    metric: Metric
    seed: int  # for what a method prepares
    _kept: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def pool_x(self) -> Array:
        return self.scaling(self.pool.x)

    @cached_property
    def test_x(self) -> Array:
        return self.scaling(self.test.x)

    @cached_property
    def weights(self) -> Array | None:
        """[test row]: its part of the metric, where that is a sum over the rows."""
        return self.metric.row_weights(self.test.classes) if self.metric.row_weights else None

    @property
    def trials_at_once(self) -> int:
        """No method or learner has a part in it, so none changes the labels of another."""
        each = self.K * len(self.test_x) + len(self.pool.classes)
        return int(np.clip(SCORES_AT_ONCE // each, 1, MOST_TRIALS_AT_ONCE))

    def prepared(self, prepare: Callable[["Split"], T]) -> T:
        """What a method works out once for all the trials."""
        if prepare not in self._kept:
            self._kept[prepare] = prepare(self)
        return self._kept[prepare]

    def error_of(self, predicted: Indices) -> Array:
        """[trial], from predicted[trial, test row]."""
        return self.metric.of_predictions(self.test.classes, predicted)

    def error_of_shares(self, shares: Array) -> Array:
        """[trial], where the classes share each decision as shares[trial, class, test row] says.

        A metric that needs whole predictions gets one by lot, which is the same for all methods.
        """
        if self.weights is None:
            lots = np.random.default_rng(self.seed).random(len(self.test_x))
            ends = shares.cumsum(axis=1)
            return self.error_of((ends <= lots * ends[:, -1:]).sum(axis=1))
        right = shares[:, self.test.classes, np.arange(len(self.weights))]
        return (1 - right / shares.sum(axis=1, dtype=np.float32).astype(float)) @ self.weights

    def error_of_scores(self, scores: Array, has_label: Array) -> Array:
        """[trial], from scores[trial, class, test row] and has_label[trial, class].

        A class without a label must score no more than the others, and is never predicted. Those
        that tie share the decision.
        """
        top = scores.max(axis=1, keepdims=True)
        return self.error_of_shares((scores >= top - 1e-9 * np.abs(top)) & has_label[..., None])


class RowsLeft:
    """Each trial's rows without a label, in groups. A draw is one step of Fisher and Yates."""

    def __init__(self, rows: Indices, groups: Indices, count: int, trials: int) -> None:
        sizes = np.bincount(groups, minlength=count)
        self.counts = np.tile(sizes[:, None], trials)  # [group, trial]
        self._starts = sizes.cumsum() - sizes
        self._rows = np.tile(rows[np.argsort(groups, kind="stable")].astype(np.int32), (trials, 1))

    def _take(self, groups: Indices | int, trials: Indices, places: Indices) -> Indices:
        """It changes places with the last row that is left in its group."""
        self.counts[groups, trials] -= 1
        own, last = (self._starts[groups] + n for n in (places, self.counts[groups, trials]))
        rows = self._rows[trials, own]
        self._rows[trials, own] = self._rows[trials, last]
        self._rows[trials, last] = rows
        return rows

    def draw(self, groups: Indices | int, trials: Indices, rng: np.random.Generator) -> Indices:
        """[trial]: a random row of each trial's group."""
        places = rng.random(len(trials)) * self.counts[groups, trials]
        return self._take(groups, trials, places.astype(np.intp))

    def pick(
        self,
        most: int,
        choose: Callable[[Indices], Indices],
        trials: Indices,
        rng: np.random.Generator,
    ) -> Indices:
        """[trial]: the row that is chosen among so many random ones, [row, trial], of one group."""
        left = int(self.counts[0, trials[0]])
        offered = min(most, left)
        if 100 * offered > left:  # shuffling them all is then faster
            self._rows[trials, :left] = rng.permuted(self._rows[trials, :left], axis=1)
        else:
            for _ in range(offered):
                self.draw(0, trials, rng)
            self.counts[0, trials] = left
        first = left - offered
        return self._take(0, trials, first + choose(self._rows[trials, first:left].T))
