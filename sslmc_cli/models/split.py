"""A table split for a comparison: the pool, which methods learn from, and the test rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.metrics import Metric
from sslmc_cli.models.real_table import FeatureScaling, TableData

T = TypeVar("T")
SCORES_AT_ONCE = 1 << 22
MOST_TRIALS_AT_ONCE = 500
SCORE_TOLERANCE = 1e-9  # a score within this fraction of the best ties with it


@dataclass(frozen=True, eq=False)
class Split:
    """One split of a table into a pool and test rows, with the metric that scores predictions."""

    pool: TableData  # a point is the number of one of its rows
    test: TableData
    scaling: FeatureScaling  # measured on the pool
    K: int
    metric: Metric
    seed: int  # seeds what methods prepare, and the breaking of ties
    _kept: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def pool_x(self) -> Array:
        return self.scaling(self.pool.x)

    @cached_property
    def test_x(self) -> Array:
        return self.scaling(self.test.x)

    @cached_property
    def weights(self) -> Array | None:
        """Each test row's weight in the metric, or None if the metric is not a sum over rows."""
        return self.metric.row_weights(self.test.classes) if self.metric.row_weights else None

    @property
    def trials_at_once(self) -> int:
        """The number of trials in one batch.

        It depends on no method or learner, so adding one does not change the labels of another.
        """
        values_per_trial = self.K * len(self.test_x) + len(self.pool.classes)
        return int(np.clip(SCORES_AT_ONCE // values_per_trial, 1, MOST_TRIALS_AT_ONCE))

    def prepared(self, prepare: Callable[["Split"], T]) -> T:
        """Return prepare(split), which is computed once and shared by all the split's trials."""
        if prepare not in self._kept:
            self._kept[prepare] = prepare(self)
        return self._kept[prepare]

    def error_of(self, predicted: Indices) -> Array:
        """Return each trial's error by the metric, given classes as predicted[trial, test row]."""
        return self.metric.of_predictions(self.test.classes, predicted)

    def error_of_shares(self, shares: Array) -> Array:
        """Return each trial's error, when tied classes share decisions.

        shares[trial, class, test row] is proportional to each class's part of a decision. A metric
        that needs one class for each row gets a random one, from the same random numbers for all
        methods.
        """
        if self.weights is None:
            uniform = np.random.default_rng(self.seed).random(len(self.test_x))
            cumulative = shares.cumsum(axis=1)
            return self.error_of((cumulative <= uniform * cumulative[:, -1:]).sum(axis=1))
        right_share = shares[:, self.test.classes, np.arange(len(self.weights))]
        total = shares.sum(axis=1, dtype=np.float32).astype(float)
        return (1 - right_share / total) @ self.weights

    def error_of_scores(self, scores: Array, has_label: Array) -> Array:
        """Return each trial's error, when the class with the highest score is predicted.

        The arguments are scores[trial, class, test row] and has_label[trial, class]. A class
        without a label must score no more than the others, and is never predicted. Classes that tie
        share the decision.
        """
        top = scores.max(axis=1, keepdims=True)
        is_best = scores >= top - SCORE_TOLERANCE * np.abs(top)
        return self.error_of_shares(is_best & has_label[..., None])


class RowsLeft:
    """Each trial's unlabelled rows, in groups. A draw is one step of a Fisher–Yates shuffle."""

    def __init__(self, rows: Indices, groups: Indices, count: int, trials: int) -> None:
        sizes = np.bincount(groups, minlength=count)
        self.counts = np.tile(sizes[:, None], trials)  # [group, trial]
        self._starts = sizes.cumsum() - sizes
        self._rows = np.tile(rows[np.argsort(groups, kind="stable")].astype(np.int32), (trials, 1))

    def _take(self, groups: Indices | int, trials: Indices, positions: Indices) -> Indices:
        """Remove and return each trial's row at the given position in its group.

        The row is swapped with the last row that is left in the group.
        """
        self.counts[groups, trials] -= 1
        taken = self._starts[groups] + positions
        last = self._starts[groups] + self.counts[groups, trials]
        rows = self._rows[trials, taken]
        self._rows[trials, taken] = self._rows[trials, last]
        self._rows[trials, last] = rows
        return rows

    def draw(self, groups: Indices | int, trials: Indices, rng: np.random.Generator) -> Indices:
        """Remove and return one random row for each trial, from that trial's given group."""
        positions = rng.random(len(trials)) * self.counts[groups, trials]
        return self._take(groups, trials, positions.astype(np.intp))

    def pick(
        self,
        most: int,
        choose: Callable[[Indices], Indices],
        trials: Indices,
        rng: np.random.Generator,
    ) -> Indices:
        """Remove and return, for each trial, the row that `choose` picks from random candidates.

        `choose` gets up to `most` candidates as [candidate, trial], and returns an index into them
        for each trial. All the rows must be in one group.
        """
        remaining = int(self.counts[0, trials[0]])
        candidate_count = min(most, remaining)
        if 100 * candidate_count > remaining:  # shuffling them all is then faster
            self._rows[trials, :remaining] = rng.permuted(self._rows[trials, :remaining], axis=1)
        else:
            for _ in range(candidate_count):
                self.draw(0, trials, rng)
            self.counts[0, trials] = remaining
        first_candidate = remaining - candidate_count
        candidates = self._rows[trials, first_candidate:remaining].T
        return self._take(0, trials, first_candidate + choose(candidates))
