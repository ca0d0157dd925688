"""The interface of a learner, which does Stage 1, and the clusters that it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Truth
from sslmc_cli.models.real_table import FeatureScaling, RowClusters, TableData, TableTruth
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.models.split import Split

SomeRows = Indices | slice
SAME_REGRET = 1e-12  # namings whose errors differ by less are equally good


@dataclass(frozen=True, eq=False)
class Stage1:
    """The result of Stage 1 for a block of trials: the learnt clusters, beside the truth."""

    true: Truth
    matching: Clustering  # the clusters that Stage 2 matches to classes
    classifying: Clustering  # the clusters by which Stage 3 classifies
    reports: dict[str, Array] = field(default_factory=dict)  # diagnostics, each [trial]
    is_in_order: bool = True  # whether cluster i stands for class i
    scaling: FeatureScaling = field(default_factory=FeatureScaling)  # for every built-in rule
    split: Split | None = None  # with it, labels come from its pool, and `true` is its test rows

    @property
    def K(self) -> int:
        """The number of classes."""
        return len(self.true.priors)

    @property
    def M(self) -> int:
        """The number of clusters."""
        return self.matching.count

    @cached_property
    def regret(self) -> Array:
        """The excess risk of giving each region each class, as [class, region, trial or 1]."""
        return self.true.regret(self.classifying).reshape(self.K, self.M, -1)

    def features(self, points: Array) -> Array:
        """Return the unscaled features of points that can be labelled (rows, for a table)."""
        return self.split.pool.x[points] if self.split else self.true.features(points)

    @property
    def centres(self) -> Array:
        """The centres of Stage 2's clusters, scaled as the rules' features are."""
        return self.scaling(self.matching.centres)

    @cached_property
    def sizes(self) -> Array:
        """The share of the unlabelled points in each region, as [region, trial or 1]."""
        if self.split and isinstance(self.matching, RowClusters):
            _, regions, shares = self.matching.members
            return np.bincount(regions, shares, self.M)[:, None] / shares.sum()
        return self.true.region_mass(self.matching).sum(axis=0).reshape(self.M, -1)

    @cached_property
    def true_match(self) -> Indices:
        """Each class's cluster in the one-to-one match with the least error. It needs M = K."""
        classes = np.arange(self.K)
        if self.is_in_order:
            return classes
        from scipy.optimize import linear_sum_assignment  # slow to import

        regret = self.regret[..., 0]
        best = linear_sum_assignment(regret)[1]
        is_identity_best = np.trace(regret) <= regret[classes, best].sum() + SAME_REGRET
        return classes if is_identity_best else best

    @property
    def has_rival_match(self) -> bool:
        """Whether a second match of classes to clusters has as little error as the best one."""
        if self.is_in_order:
            return False
        from scipy.optimize import linear_sum_assignment

        nudged = self.regret[..., 0] + SAME_REGRET * np.eye(self.K)[self.true_match]
        return bool(np.any(linear_sum_assignment(nudged)[1] != self.true_match))

    def error_of_naming(self, named: Indices, rng: np.random.Generator) -> Array:
        """Return each trial's test error when cluster j gets the class named[trial, j]."""
        assert self.split
        rows, clusters = np.arange(len(self.split.test_x))[None], self.classifying
        regions = clusters.region(rows, lambda: clusters.log_joint(rows), rng)[0]
        return self.split.error_of(named[:, regions])

    def for_trials(self, trials: slice | Indices) -> "Stage1":
        """Return the result for only these trials, or self if all trials share one clustering."""
        matching = self.matching.for_trials(trials)
        if matching is self.matching:
            return self
        return replace(self, matching=matching, classifying=self.classifying.for_trials(trials))


@dataclass(frozen=True)
class Learner(ABC):
    """A way to do Stage 1: to learn clusters from unlabelled points.

    The `truth` that its methods take is a MixtureSpec or, for memberships and scikit-learn's
    clusterers, a TableData.
    """

    varies_by_trial: ClassVar[bool] = False  # whether each trial learns a model of its own
    holds_out: ClassVar[bool] = False  # whether it sets test rows aside, unseen by any method
    algorithm: ClassVar[str] = "EM"  # in a note that some fits did not converge
    fits: int = field(default=0, kw_only=True)  # how many fits the trials share, if they do

    @property
    @abstractmethod
    def setting(self) -> str:
        """The key or line of a config that asks for this learner, for use in messages."""

    @abstractmethod
    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        """Learn the clusters for a block of this many trials."""

    def check(self, truth: Any) -> None:  # noqa: B027
        """Raise SettingError if the learner cannot be used with this mixture or table."""

    def clusters(self, truth: Any) -> int | None:
        """Return the number of clusters M, or None if each fit finds its own number."""
        return len(truth.priors)

    @property
    def is_fitted(self) -> bool:
        """Whether the clusters come from fits that may end in different local optima."""
        return self.fits > 0

    @property
    def has_additive_error(self) -> bool:
        """Whether the error is a sum over the regions. For a metric such as F1 it is not."""
        return True

    def is_soft(self, truth: Any) -> bool:
        """Return whether each point gets a probability for each cluster, and not just a cluster."""
        return True

    def typical(self, truth: Any) -> Stage1:
        """Return one result of Stage 1, with a fixed seed, that stands for those of all trials."""
        return self.learn(truth, np.random.default_rng(0), 1)

    def columns(self) -> dict[str, float]:
        """Return the learner's settings that go into the result table, by column name."""
        return {}


@dataclass(frozen=True)
class TrueModel(Learner):
    """The learner that knows the true mixture, as the paper assumes of unlimited data."""

    setting = "u: inf"

    def learn(self, truth: MixtureSpec, rng: np.random.Generator, trials: int) -> Stage1:
        """Return the true mixture as the clustering of both Stage 2 and Stage 3."""
        true = build(truth)
        return Stage1(true, true, true)


@dataclass(frozen=True)
class TableLearner(Learner):
    """A learner that assigns the rows of a table to clusters."""

    scale: str = field(default="none", kw_only=True)

    @abstractmethod
    def cluster(
        self,
        table: TableData,
        fitted: SomeRows,
        placed: SomeRows,
        scaling: FeatureScaling,
        seed: int,
    ) -> tuple[RowClusters, dict[str, float]]:
        """Learn clusters from the `fitted` rows, and assign the `placed` rows to them.

        Return the placed rows' clusters, and diagnostics of the fit by name.
        """

    def learn_table(self, table: TableData, fitted: SomeRows, seed: int) -> Stage1:
        """Learn clusters from the `fitted` rows, with every row that has a class as the truth."""
        scaling, rows = FeatureScaling.of(table.x[fitted], self.scale), table.labelled
        classes = table.classes[rows].astype(np.min_scalar_type(len(table.priors)))
        clusters, reports = self.cluster(table, fitted, rows, scaling, seed)
        return stage1_of_table(TableTruth(table.x[rows], classes), clusters, reports, scaling)


def stage1_of_table(
    true: TableTruth, clusters: RowClusters, reports: dict[str, float], scaling: FeatureScaling
) -> Stage1:
    """Build the result of Stage 1 from a table's clusters.

    Its reports gain `floor`: the error when each cluster gets its best class.
    """
    floor = true.least_error + true.regret(clusters).min(axis=0).sum()
    by_trial = {key: np.array([value], float) for key, value in {"floor": floor, **reports}.items()}
    return Stage1(true, clusters, clusters, by_trial, is_in_order=False, scaling=scaling)


@dataclass(frozen=True)
class BuiltInClusterer:
    """A built-in way to cluster points, which a config names under `learner`."""

    name: str
    title: str  # in figures
    algorithm: str  # in notes
    fit: Callable[[Array, int, int], Any]  # (scaled x, clusters, seed): a scikit-learn estimator
    is_soft: bool  # whether the fitted estimator has predict_proba
