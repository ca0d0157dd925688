"""Stage 1 of a comparison: split the rows, and let another learner see the pool alone."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import SettingError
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

MIXTURES_TEST_ROWS = 2000  # drawn from a mixture, besides its pool


def _apportioned(total: int, sizes: Indices) -> Indices:
    """Divide `total` rows among the classes in proportion to their sizes, at least one each.

    sizes[0] counts the rows that have no class, which may get none. sizes[1:] are the classes'.
    """
    exact = total * sizes / sizes.sum()
    counts = exact.astype(int)
    by_largest_remainder = np.argsort(counts - exact, kind="stable")
    counts[by_largest_remainder[: total - counts.sum()]] += 1
    is_class = np.arange(len(sizes)) > 0
    for empty in np.flatnonzero((counts == 0) & (sizes > 0) & is_class):
        # Take a row from the largest count. That of the rows without a class may fall to 0.
        counts[(counts + ~is_class).argmax()] -= 1
        counts[empty] = 1
    return counts


def _place_in_class(classes: Indices) -> Indices:
    """Return, for each row, how many rows of the same class come before it."""
    first_of_class = np.searchsorted(np.sort(classes), classes)
    return np.argsort(np.argsort(classes, kind="stable")) - first_of_class


def _tested_groups(
    groups: Indices, classes: Indices, share: float, rng: np.random.Generator
) -> Array:
    """Choose whole groups of rows for testing, and return a mask of their rows.

    The groups are tried in a random order. One is chosen if that brings the classes nearer to
    having `share` of their rows tested, and leaves each class an untested row. Class 0 stands for
    no class.
    """
    from scipy.sparse import coo_array

    counts = coo_array((np.ones(len(groups)), (groups, classes))).tocsr()
    class_sizes, is_tested = counts.sum(axis=0), np.zeros(counts.shape[0], bool)
    tested = np.zeros(len(class_sizes))
    for group in rng.permutation(len(is_tested)):
        part = slice(*counts.indptr[group : group + 2])
        has_class = counts.indices[part] > 0
        group_classes = counts.indices[part][has_class]
        group_counts = counts.data[part][has_class]
        shortfall = share * class_sizes[group_classes] - tested[group_classes]
        is_closer = np.abs(shortfall - group_counts).sum() < np.abs(shortfall).sum()
        leaves_rows = np.all(tested[group_classes] + group_counts < class_sizes[group_classes])
        if is_closer and leaves_rows:
            tested[group_classes] += group_counts
            is_tested[group] = True
    return is_tested[groups]


@dataclass(frozen=True)
class HeldOut(Learner):
    """The learner that sets test rows aside, and clusters only the other rows: the pool."""

    inner: TableLearner | None  # clusters the pool; None if no method uses clusters
    test: float | str  # the share of each class, or the column that marks the test rows
    u: float  # the most rows in the pool
    scale: str
    metric: Metric

    setting = "test"
    holds_out = True

    @property
    def is_users(self) -> bool:
        """Whether the clusterer or the metric is a user's code."""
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
        """Split a table's rows by class, and return the indices of the pool and of the test rows.

        Each is in a random order. The pool has at most u rows, and every test row has a class.
        """
        order = rng.permutation(len(table.classes))
        classes = table.classes[order] - NO_CLASS  # so 0 is no class
        if isinstance(self.test, str):
            is_tested = np.asarray(table.is_test)[order]
        elif table.groups is not None:
            is_tested = _tested_groups(table.groups[order], classes, self.test, rng)
        else:
            class_sizes = np.bincount(classes)
            asked_for = np.round(self.test * class_sizes[1:])
            test_counts = np.append(0, np.minimum(asked_for, class_sizes[1:] - 1))
            is_tested = _place_in_class(classes) < test_counts[classes]
        untested_classes = classes[~is_tested]
        pool_size = int(min(self.u, len(untested_classes)))
        pool_counts = _apportioned(pool_size, np.bincount(untested_classes))
        pool = order[~is_tested][_place_in_class(untested_classes) < pool_counts[untested_classes]]
        return pool, order[is_tested & (classes > 0)]

    def check(self, truth: Any) -> None:
        """Raise SettingError if the truth cannot be split into a usable pool and test rows."""
        if len(truth.priors) > self.u:
            raise SettingError(
                "u", f"the pool needs a row of each of {len(truth.priors)} classes; raise u"
            )
        if isinstance(truth, MixtureSpec):
            if self.u * prod(build(truth).point_shape) > MOST_FITTED_VALUES:
                raise SettingError(
                    "u", f"u × features is past the limit of {MOST_FITTED_VALUES:.0e}; lower u"
                )
        elif not len(self.split_rows(truth, np.random.default_rng(0))[1]):
            unit = "row" if truth.groups is None else "whole group"
            advice = "raise it" if truth.groups is None else "raise it, or give smaller groups"
            raise SettingError(
                "test",
                f"a share of {self.test} of each class leaves no {unit} to test on; {advice}",
            )
        if isinstance(self.inner, FittedClusters) and not self.inner.clusterer.scores_new_points:
            name = self.inner.clusterer.name
            raise SettingError(
                "learner",
                f"{name} has no predict method, so it cannot assign the test rows to clusters; "
                "choose another learner",
            )
        if self.inner or self.metric.is_users:
            table, pool_size = self.rows(truth, np.random.default_rng(0))
            if self.inner:
                self.inner.check(table.take(slice(pool_size)))
            self.metric.check_direction(table.classes[pool_size:])

    def rows(
        self, truth: TableData | MixtureSpec, rng: np.random.Generator
    ) -> tuple[TableData, int]:
        """Return a table of the pool followed by the test rows, and the size of the pool."""
        if isinstance(truth, MixtureSpec):
            count, mixture = int(self.u) + MIXTURES_TEST_ROWS, build(truth)
            classes, points = mixture.draw(rng, (1, count))
            x = points.reshape(count, -1).astype(float) * truth.unit
            return TableData(x, classes[0].astype(int)), int(self.u)
        pool, test = self.split_rows(truth, rng)
        table = truth.take(np.append(pool, test))
        if table.gaps is not None:  # refill empty cells, with medians of the pool alone
            fill_with_medians(table.x, table.gaps, slice(len(pool)))
        return table, len(pool)

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        """Make a random split, and cluster its pool. The test rows stand for the truth."""
        table, pool_size = self.rows(truth, rng)
        K = len(truth.priors)
        pool, test = slice(pool_size), slice(pool_size, None)
        seed = int(rng.integers(2**32))
        scaling, classes = FeatureScaling.of(table.x[pool], self.scale), table.classes[test]
        clusters = RowClusters(1, hard=np.zeros(len(table.x), np.uint8))
        reports = dict[str, float]()
        if self.inner:
            clusters, reports = self.inner.cluster(table, pool, slice(None), scaling, seed)
        split = Split(table.take(pool), table.take(test), scaling, K, self.metric, seed)
        class_weights = None
        if split.weights is not None and self.metric.is_balanced:
            class_weights = np.eye(K)[classes].T * split.weights * len(classes)
        if isinstance(truth, TableData) and not isinstance(self.test, str):
            # Rows that u leaves out of this pool are test rows in other splits. Rows without a
            # class never are.
            untested = np.sum(truth.classes != NO_CLASS) - len(classes)
            reports["overlap"] = len(classes) / untested
        reports["pool_rows"] = pool_size
        true = TableTruth(table.x[test], classes, class_weights, K)
        stage1 = stage1_of_table(true, clusters.take(test), reports, scaling)
        stage1 = replace(stage1, matching=clusters.take(pool), split=split)
        if self.inner and not self.has_additive_error:  # each cluster gets its commonest class
            best = stage1.regret.argmin(axis=0).T
            stage1.reports["floor"] = stage1.error_of_naming(best, stream(rng, "regions"))
        return stage1
