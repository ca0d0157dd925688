"""Stage 1 of a comparison: split the rows, and let another learner see the pool alone."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.metrics import Metric
from sslmc_cli.models.real_table import (
    NO_CLASS,
    FeatureScaling,
    RowClusters,
    TableData,
    TableTruth,
    fill_with_medians,
)
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.models.split import Split
from sslmc_cli.stage1.base import Learner, Stage1, TableLearner, stage1_of_table
from sslmc_cli.stage1.clusterer import MOST_FITTED_VALUES, FittedClusters
from sslmc_cli.streams import stream

MIXTURES_TEST_ROWS = 2000


def _apportioned(total: int, rows: Indices) -> Indices:
    """So many of the rows of no class and of each, in their proportions, and one of every class."""
    exact = total * rows / rows.sum()
    counts = exact.astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    for empty in np.flatnonzero((counts == 0) & (rows > 0))[int(counts[0] == 0 < rows[0]) :]:
        counts[(counts + (np.arange(len(rows)) == 0)).argmax()] -= 1
        counts[empty] = 1
    return counts


def _place_in_class(classes: Indices) -> Indices:
    """[row]: how many rows of its class come before it."""
    first_of_class = np.searchsorted(np.sort(classes), classes)
    return np.argsort(np.argsort(classes, kind="stable")) - first_of_class


def _tested_groups(
    groups: Indices, classes: Indices, share: float, rng: np.random.Generator
) -> Array:
    """[row]. In a random order, a group is held out if that brings the classes nearer the share."""
    from scipy.sparse import coo_array

    counts = coo_array((np.ones(len(groups)), (groups, classes))).tocsr()
    rows, is_tested = counts.sum(axis=0), np.zeros(counts.shape[0], bool)
    tested = np.zeros(len(rows))
    for group in rng.permutation(len(is_tested)):
        part = slice(*counts.indptr[group : group + 2])
        has_class = counts.indices[part] > 0
        own, more = counts.indices[part][has_class], counts.data[part][has_class]
        short = share * rows[own] - tested[own]
        is_closer = np.abs(short - more).sum() < np.abs(short).sum()
        if is_closer and np.all(tested[own] + more < rows[own]):
            tested[own] += more
            is_tested[group] = True
    return is_tested[groups]


@dataclass(frozen=True)
class HeldOut(Learner):
    inner: TableLearner | None  # None if nothing goes by clusters
    test: float | str  # the share of each class, or the column that marks the test rows
    u: float  # the most rows in the pool
    scale: str
    metric: Metric

    setting = "test"
    holds_out = True

    @property
    def is_users(self) -> bool:
        return getattr(self.inner, "is_users", False) or self.metric.is_users

    @property
    def is_fitted(self) -> bool:
        return isinstance(self.inner, FittedClusters)

    @property
    def has_additive_error(self) -> bool:
        return self.metric.row_weights is not None

    @property
    def algorithm(self) -> str:  # type: ignore[override]
        return self.inner.algorithm if self.inner else ""

    def clusters(self, truth: Any) -> int | None:
        return self.inner.clusters(truth) if self.inner else 1

    def is_soft(self, truth: Any) -> bool:
        return bool(self.inner and self.inner.is_soft(truth))

    def split_rows(self, table: TableData, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """The pool and the test rows, each in a random order."""
        order = rng.permutation(len(table.classes))
        classes = table.classes[order] - NO_CLASS  # so 0 is no class
        if isinstance(self.test, str):
            is_tested = np.asarray(table.is_test)[order]
        elif table.groups is not None:
            is_tested = _tested_groups(table.groups[order], classes, self.test, rng)
        else:
            rows = np.bincount(classes)
            tested = np.append(0, np.minimum(np.round(self.test * rows[1:]), rows[1:] - 1))
            is_tested = _place_in_class(classes) < tested[classes]
        left = classes[~is_tested]
        pooled = _apportioned(int(min(self.u, len(left))), np.bincount(left))
        pool = order[~is_tested][_place_in_class(left) < pooled[left]]
        return pool, order[is_tested & (classes > 0)]

    def check(self, truth: Any) -> None:
        if len(truth.priors) > self.u:
            raise SettingError("u", f"the pool needs a row of each of {len(truth.priors)} classes")
        if isinstance(truth, MixtureSpec):
            if self.u * prod(build(truth).point_shape) > MOST_FITTED_VALUES:
                raise SettingError("u", f"u × axes is past the limit of {MOST_FITTED_VALUES:.0e}")
        elif not len(self.split_rows(truth, np.random.default_rng(0))[1]):
            unit = "row" if truth.groups is None else "whole group"
            mend = "raise it" if truth.groups is None else "raise it, or give smaller groups"
            raise SettingError("test", f"{self.test} of each class is no {unit} at all; {mend}")
        if isinstance(self.inner, FittedClusters) and not self.inner.clusterer.scores_new_points:
            name = self.inner.clusterer.name
            raise SettingError("learner", f"{name} has no predict, to place the test rows with")
        if self.inner or self.metric.is_users:
            table, pooled = self.rows(truth, np.random.default_rng(0))
            if self.inner:
                self.inner.check(table.take(slice(pooled)))
            self.metric.check_direction(table.classes[pooled:])

    def rows(
        self, truth: TableData | MixtureSpec, rng: np.random.Generator
    ) -> tuple[TableData, int]:
        """The pool and then the test rows; and the size of the pool."""
        if isinstance(truth, MixtureSpec):
            count, mixture = int(self.u) + MIXTURES_TEST_ROWS, build(truth)
            classes, points = mixture.draw(rng, (1, count))
            x = points.reshape(count, -1).astype(float) * truth.unit
            return TableData(x, classes[0].astype(int)), int(self.u)
        pool, test = self.split_rows(truth, rng)
        table = truth.take(np.append(pool, test))
        if table.gaps is not None:  # the medians that filled them are partly the test rows'
            fill_with_medians(table.x, table.gaps, slice(len(pool)))
        return table, len(pool)

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        (table, pooled), K = self.rows(truth, rng), len(truth.priors)
        pool, test, seed = slice(pooled), slice(pooled, None), int(rng.integers(2**32))
        scaling, classes = FeatureScaling.of(table.x[pool], self.scale), table.classes[test]
        clusters = RowClusters(1, hard=np.zeros(len(table.x), np.uint8))
        reports = dict[str, float]()
        if self.inner:
            clusters, reports = self.inner.cluster(table, pool, slice(None), scaling, seed)
        split = Split(table.take(pool), table.take(test), scaling, K, self.metric, seed)
        chances = None
        if split.weights is not None and self.metric.is_balanced:
            chances = np.eye(K)[classes].T * split.weights * len(classes)
        if isinstance(truth, TableData) and not isinstance(self.test, str):
            # Rows that u leaves out of this pool are test rows in other splits. Rows without a
            # class never are.
            untested = np.sum(truth.classes != NO_CLASS) - len(classes)
            reports["overlap"] = len(classes) / untested
        reports["pool_rows"] = pooled
        true = TableTruth(table.x[test], classes, chances, K)
        stage1 = stage1_of_table(true, clusters.take(test), reports, scaling)
        stage1 = replace(stage1, matching=clusters.take(pool), split=split)
        if self.inner and not self.has_additive_error:  # each cluster gets its commonest class
            best = stage1.regret.argmin(axis=0).T
            stage1.reports["floor"] = stage1.error_of_naming(best, stream(rng, "regions"))
        return stage1
