"""What a learner is, and what it leaves for a block of trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Truth
from sslmc_cli.models.real_table import FeatureScaling, RowClusters, TableData, TableTruth
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.models.split import Split

SomeRows = Indices | slice


@dataclass(frozen=True, eq=False)
class Stage1:
    true: Truth
    matching: Clustering  # what Stage 2 believes
    classifying: Clustering  # what Stage 3 believes
    reports: dict[str, Array] = field(default_factory=dict)  # [trial]: how the learning went
    is_in_order: bool = True  # whether cluster i stands for class i
    scaling: FeatureScaling = field(default_factory=FeatureScaling)  # for every built-in rule
    split: Split | None = None  # with it, labels come from its pool, and `true` is its test rows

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

    def features(self, points: Array) -> Array:
        """Of points that may get a label, as the table or the mixture has them."""
        return self.split.pool.x[points] if self.split else self.true.features(points)

    @property
    def centres(self) -> Array:
        """Those of Stage 2's clusters, scaled as the rules' features are."""
        return self.scaling(self.matching.centres)

    @cached_property
    def sizes(self) -> Array:
        """[region, trial or 1]: the share of the points in each. Unlabelled data reveals it."""
        if self.split and isinstance(self.matching, RowClusters):
            _, regions, shares = self.matching.members
            return np.bincount(regions, shares, self.M)[:, None] / shares.sum()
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

    def error_of_naming(self, named: Indices, rng: np.random.Generator) -> Array:
        """[trial]: the metric on the test rows, if cluster j gets the class named[trial, j]."""
        assert self.split
        rows, clusters = np.arange(len(self.split.test_x))[None], self.classifying
        regions = clusters.region(rows, lambda: clusters.log_joint(rows), rng)[0]
        return self.split.error_of(named[:, regions])

    def for_trials(self, trials: slice | Indices) -> "Stage1":
        """Those trials, where each has a clustering of its own."""
        matching = self.matching.for_trials(trials)
        if matching is self.matching:
            return self
        return replace(self, matching=matching, classifying=self.classifying.for_trials(trials))


@dataclass(frozen=True)
class Learner(ABC):
    """Its truth is a MixtureSpec or, for memberships and scikit-learn's clusterers, a TableData."""

    varies_by_trial: ClassVar[bool] = False
    holds_out: ClassVar[bool] = False  # whether it keeps test rows from everything
    algorithm: ClassVar[str] = "EM"  # in a note that some fits did not converge
    fits: int = field(default=0, kw_only=True)  # how many the trials share, if they do

    @property
    @abstractmethod
    def setting(self) -> str:
        """How a config asks for it."""

    @abstractmethod
    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1: ...

    def check(self, truth: Any) -> None:  # noqa: B027
        """Raise SettingError if it cannot learn this truth."""

    def clusters(self, truth: Any) -> int | None:
        """M, unless each fit finds its own."""
        return len(truth.priors)

    @property
    def is_fitted(self) -> bool:
        """Whether its fits may end in different optima."""
        return self.fits > 0

    @property
    def has_additive_error(self) -> bool:
        """Whether a naming's error is the sum of its regions' regrets, as F1's is not."""
        return True

    def is_soft(self, truth: Any) -> bool:
        """Whether a point has a probability for each cluster."""
        return True

    def typical(self, truth: Any) -> Stage1:
        """One set of models that stands for those of all trials."""
        return self.learn(truth, np.random.default_rng(0), 1)

    def columns(self) -> dict[str, float]:
        """What the table says of it, beside its reports."""
        return {}


@dataclass(frozen=True)
class TrueModel(Learner):
    """Unlimited unlabelled data has revealed the truth, as the paper assumes."""

    setting = "u: inf"

    def learn(self, truth: MixtureSpec, rng: np.random.Generator, trials: int) -> Stage1:
        true = build(truth)
        return Stage1(true, true, true)


@dataclass(frozen=True)
class TableLearner(Learner):
    """It gives the rows of a table their clusters."""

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
        """The clusters of the placed rows, learnt from the fitted ones alone; and its reports."""

    def learn_table(self, table: TableData, fitted: SomeRows, seed: int) -> Stage1:
        """The truth is every row that has a class."""
        scaling, rows = FeatureScaling.of(table.x[fitted], self.scale), table.labelled
        classes = table.classes[rows].astype(np.min_scalar_type(len(table.priors)))
        clusters, reports = self.cluster(table, fitted, rows, scaling, seed)
        return stage1_of_table(TableTruth(table.x[rows], classes), clusters, reports, scaling)


def stage1_of_table(
    true: TableTruth, clusters: RowClusters, reports: dict[str, float], scaling: FeatureScaling
) -> Stage1:
    floor = true.least_error + true.regret(clusters).min(axis=0).sum()
    by_trial = {key: np.array([value], float) for key, value in {"floor": floor, **reports}.items()}
    return Stage1(true, clusters, clusters, by_trial, is_in_order=False, scaling=scaling)


@dataclass(frozen=True)
class BuiltInClusterer:
    """A value of `learner`."""

    name: str
    title: str  # in figures
    algorithm: str  # in notes
    fit: Callable[[Array, int, int], Any]  # (scaled x, clusters, seed): a scikit-learn estimator
    is_soft: bool  # whether that has predict_proba
