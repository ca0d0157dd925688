"""Stage 1 of a comparison: split the rows, and let another learner see the pool alone."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Indices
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

MIXTURES_TEST_ROWS = 2000


def _with_pools_medians(table: TableData, pool: slice) -> TableData:
    """The medians that filled the gaps when the table was read are partly the test rows'."""
    if table.gaps is None:
        return table
    x = table.x.copy()
    fill_with_medians(x, table.gaps, pool)
    return replace(table, x=x)


@dataclass(frozen=True)
class HeldOut(Learner):
    inner: TableLearner | None  # None if nothing goes by clusters
    test: float  # the share of each class
    u: float  # the most rows in the pool
    scale: str
    is_balanced: bool  # whether each class weighs the same in the error

    setting = "test"
    holds_out = True

    @property
    def is_users(self) -> bool:
        return getattr(self.inner, "is_users", False)

    @property
    def is_fitted(self) -> bool:
        return isinstance(self.inner, FittedClusters)

    @property
    def algorithm(self) -> str:  # type: ignore[override]
        return self.inner.algorithm if self.inner else ""

    def clusters(self, truth: Any) -> int | None:
        return self.inner.clusters(truth) if self.inner else 1

    def is_soft(self, truth: Any) -> bool:
        return bool(self.inner and self.inner.is_soft(truth))

    def sizes(self, truth: TableData | MixtureSpec) -> tuple[Indices, Indices]:
        """The pool's and the test rows: of no class, and then of each. A mixture's on average."""
        if isinstance(truth, MixtureSpec):
            shares = np.append(0, truth.priors)
            return _apportioned(int(self.u), shares), _apportioned(MIXTURES_TEST_ROWS, shares)
        rows = np.bincount(truth.classes - NO_CLASS)
        tested = np.append(0, np.minimum(np.round(self.test * rows[1:]), rows[1:] - 1)).astype(int)
        pooled = rows - tested
        return _apportioned(int(min(self.u, pooled.sum())), pooled), tested

    def check(self, truth: Any) -> None:
        if isinstance(truth, MixtureSpec):
            if self.u * prod(build(truth).point_shape) > MOST_FITTED_VALUES:
                raise SettingError("u", f"u × axes is past the limit of {MOST_FITTED_VALUES:.0e}")
        elif not self.sizes(truth)[1].any():
            raise SettingError("test", f"{self.test:g} of each class is no row at all; raise it")
        if isinstance(self.inner, FittedClusters) and not self.inner.clusterer.scores_new_points:
            name = self.inner.clusterer.name
            raise SettingError("learner", f"{name} has no predict, to place the test rows with")
        if self.inner:
            table, pooled = self._rows(truth, np.random.default_rng(0))
            self.inner.check(table.take(slice(pooled)))

    def _rows(
        self, truth: TableData | MixtureSpec, rng: np.random.Generator
    ) -> tuple[TableData, int]:
        """The pool and then the test rows, each in a random order; and the size of the pool."""
        if isinstance(truth, MixtureSpec):
            count = int(self.u) + MIXTURES_TEST_ROWS
            classes, points = build(truth).draw(rng, (1, count))
            x = points.reshape(count, -1).astype(float) * truth.unit
            return TableData(x, classes[0].astype(int)), int(self.u)
        (pooled, tested), order = self.sizes(truth), rng.permutation(len(truth.classes))
        group = truth.classes[order] - NO_CLASS
        place = np.argsort(np.argsort(group, kind="stable")) - np.searchsorted(
            np.sort(group), group
        )
        is_tested = place < tested[group]
        pool = order[~is_tested & (place < (tested + pooled)[group])]
        table = truth.take(np.append(pool, order[is_tested]))
        return _with_pools_medians(table, slice(len(pool))), len(pool)

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        (table, pooled), K = self._rows(truth, rng), len(truth.priors)
        pool, test = slice(pooled), slice(pooled, None)
        scaling, classes = FeatureScaling.of(table.x[pool], self.scale), table.classes[test]
        clusters, reports = (
            RowClusters(1, hard=np.zeros(len(table.x), np.uint8)),
            dict[str, float](),
        )
        if self.inner:
            seed = int(rng.integers(2**32))
            clusters, reports = self.inner.cluster(table, pool, slice(None), scaling, seed)

        weights = 1 / np.bincount(classes)[classes] if self.is_balanced else np.ones(len(classes))
        weighted = np.eye(K)[classes].T * weights / weights.mean() if self.is_balanced else None
        true = TableTruth(table.x[test], classes, weighted, K)
        split = Split(table.take(pool), table.take(test), scaling, K, weights / weights.sum())
        stage1 = stage1_of_table(true, clusters.take(test), reports, scaling)
        return replace(stage1, matching=clusters.take(pool), split=split)


def _apportioned(total: int, shares: Indices) -> Indices:
    """Whole numbers in these proportions, by the largest remainders."""
    exact = total * shares / shares.sum()
    counts = exact.astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts
