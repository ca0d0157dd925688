"""`learner`: scikit-learn fits the clusters, to unlabelled points x, which are [point, axis].

A mixture becomes a table too, for each fit: a large sample of it, which measures mass[K, M].
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib import import_module
from math import inf, prod
from numbers import Integral
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sslmc_cli import estimators
from sslmc_cli.errors import InputError, SettingError
from sslmc_cli.estimators import UserEstimator
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.general import relative_to_best
from sslmc_cli.models.real_table import NO_CLASS, FeatureScaling, RowClusters, TableData, TableTruth
from sslmc_cli.models.spec import build
from sslmc_cli.stage1 import BUILT_IN
from sslmc_cli.stage1.base import SomeRows, Stage1, TableLearner, stage1_of_table

CHUNK_VALUES = 1 << 20

SAMPLE_ROWS = 1 << 16
LEAST_SAMPLED_PRIOR = 0.001  # so that the sample holds every class
MOST_FITTED_VALUES = 10**8  # points times the larger of axes and clusters
KEPT_FITS = 64


@dataclass(frozen=True, eq=False)
class Clusters:
    """One fit."""

    count: int
    converged: bool
    model: Any  # the fitted estimator
    labels: Indices | None = None  # of the points that a user's estimator was fitted to

    def region(self, x: Any) -> Indices:
        """[point]: each point's cluster."""
        labels = [estimators.cluster_of(self.model, chunk) for chunk in self._chunks(x)]
        return _numbered(np.concatenate(labels), self.count)

    def log_joint(self, x: Any) -> Array:
        """[cluster, point]: finite log responsibilities, less the greatest of each point."""
        return np.hstack([relative_to_best(_log_scores(self.model, c)) for c in self._chunks(x)])

    def _chunks(self, x: Any) -> Iterator[Any]:
        """Copies, since a step of a pipeline may work in place."""
        size, rows = 1 + CHUNK_VALUES // (self.count + x.shape[1]), getattr(x, "iloc", x)
        return (rows[start : start + size].copy() for start in range(0, len(x), size))


@dataclass(frozen=True)
class Clusterer:
    """What is fitted: a built-in learner, or a user's estimator under any name."""

    name: str
    clusters: int | None  # None leaves a user's estimator its own number
    own: UserEstimator | None = None

    @classmethod
    def of_user(cls, name: str, clusters: int | None, estimator: Any) -> "Clusterer":
        estimators.check_clusterer(estimator)
        if clusters is not None and not estimators.can_be_sized(estimator):
            raise InputError(f"{name} finds its own number of clusters: omit clusters")
        return cls(name, clusters, UserEstimator.of("learner", name, estimator, clusters))

    @property
    def is_soft(self) -> bool:
        if self.own:
            return hasattr(self.own.estimator, "predict_proba")
        return BUILT_IN[self.name].is_soft

    @property
    def scores_new_points(self) -> bool:
        return not self.own or estimators.places_new_rows(self.own.estimator)

    @property
    def count(self) -> int | None:
        """M, if it is known before fitting."""
        if not self.own:
            return self.clusters
        last = estimators.last_step(self.own.estimator)
        count = getattr(last, estimators.count_parameter(last) or "", None)
        return int(count) if isinstance(count, Integral) else None

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Hold back scikit-learn's warnings, but no other thread's notes; explain its failures."""
        import_module("sklearn")  # before the limit, which only finds loaded libraries
        with (
            self.own.configured() if self.own else nullcontext(),
            threadpool_limits(1, user_api="openmp"),  # more would change the last digits
            warnings.catch_warnings(),
            np.errstate(all="ignore"),
        ):
            warnings.filterwarnings("ignore", module="sklearn|scipy|sslmc_cli")
            try:
                yield
            except MemoryError:
                raise
            except Exception as error:
                raise InputError(f"the learner {self.name} failed: {error}") from error

    def fit(self, x: Any, seed: int) -> Clusters:
        if not self.own:
            assert self.clusters
            model = BUILT_IN[self.name].fit(x, self.clusters, seed)
            return Clusters(self.clusters, _has_converged(model), model)
        model = self.own.seeded(seed)
        labels = estimators.fitted_clusters(model, x.copy)
        count = max(self.count or 0, int(labels.max()) + 1) + bool(labels.min() < 0)
        return Clusters(count, _has_converged(model), model, _numbered(labels, count))


def _log_scores(model: Any, x: Array) -> Array:
    """[cluster, point]. Probabilities underflow far from a Gaussian, where PC_SSL still adds."""
    from sklearn.mixture import GaussianMixture

    x, model = estimators.input_of_last_step(model, x), estimators.last_step(model)
    if type(model) is not GaussianMixture or model.covariance_type != "full":
        return np.log(model.predict_proba(x)).T
    scores = []
    for weight, mean, root in zip(
        model.weights_, model.means_, model.precisions_cholesky_, strict=True
    ):
        z = (np.asarray(x) - mean) @ root
        scores.append(np.log(weight) + np.log(root.diagonal()).sum() - np.vecdot(z, z) / 2)
    return np.array(scores)


def _numbered(labels: Indices, count: int) -> Indices:
    """In a narrow type, with noise (−1) as the last cluster."""
    if labels.max() >= count:
        raise ValueError(f"it puts a point in cluster {labels.max()}, but has only {count}")
    return (labels % count).astype(np.min_scalar_type(count))


def _has_converged(model: Any) -> bool:
    last = estimators.last_step(model)
    ended_early = getattr(last, "n_iter_", 0) < getattr(last, "max_iter", np.inf)
    return bool(getattr(last, "converged_", ended_early))


_kept_fits: dict[tuple[Any, ...], Clusters] = {}


@dataclass(frozen=True)
class FittedClusters(TableLearner):
    """One fit to u unlabelled points serves many trials."""

    clusterer: Clusterer
    u: float  # inf for all the rows of a table

    setting = "learner"

    @property
    def is_users(self) -> bool:
        return self.clusterer.own is not None

    @property
    def algorithm(self) -> str:  # type: ignore[override]
        name = self.clusterer.name
        return name if self.is_users else BUILT_IN[name].algorithm

    def clusters(self, truth: Any) -> int | None:
        return self.clusterer.count

    def is_soft(self, truth: Any) -> bool:
        return self.clusterer.is_soft

    def columns(self) -> dict[str, float]:
        return {"u": int(self.u)} if self.u < inf else {}

    def check(self, truth: Any) -> None:
        name, least = self.clusterer.name, max(self.clusterer.count or 0, 2)
        if isinstance(truth, TableData):
            rows, axes = truth.x.shape
            if (fault := truth.fault_in_features) and not self.is_users:
                raise SettingError("data", f"{name} needs features, but {fault}")
            if rows < self.u < inf:
                raise SettingError("u", f"the table has only {rows:,} rows")
        else:
            rows, axes = inf, prod(build(truth).point_shape)
            if self.u == inf:
                raise SettingError("u", "a learner needs a finite u, or data")
            if min(truth.priors) < LEAST_SAMPLED_PRIOR:
                raise SettingError(
                    "priors", f"a learner needs each to be {LEAST_SAMPLED_PRIOR} or more"
                )
        points = min(self.u, rows)
        if points < least:
            key = "u" if self.u < inf else "clusters"
            raise SettingError(key, f"{points:,} points are too few for {least:,} clusters")
        if points * max(axes, least) > MOST_FITTED_VALUES:
            raise SettingError(
                "u",
                f"{points:,} points × {max(axes, least):,} axes or clusters are past the limit of "
                f"{MOST_FITTED_VALUES:.0e}; lower u",
            )
        if self.u < rows and not self.clusterer.scores_new_points:
            raise SettingError(
                "u", f"{name} has no predict, so it must be fitted to all of a table"
            )

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        seed = int(rng.integers(2**32))
        if not isinstance(truth, TableData):
            return self._learn_mixture(build(truth), seed, rng)
        if self.u >= (rows := len(truth.x)):
            return self.learn_table(truth, slice(None), seed)
        return self.learn_table(truth, rng.choice(rows, int(self.u), replace=False), seed)

    def _learn_mixture(self, mixture: Mixture, seed: int, rng: np.random.Generator) -> Stage1:
        """The rules get its points in its own units, as they do without a learner."""
        u = int(self.u)
        unlabelled = mixture.draw(rng, (u, 1))[1].reshape(u, -1)
        classes, points = mixture.draw(rng, (1, SAMPLE_ROWS))
        points = points.astype(float)
        true = TableTruth(points[0], classes[0], mixture.class_chances(points)[:, 0])
        x = np.vstack([unlabelled, true.x.reshape(SAMPLE_ROWS, -1)])
        table = TableData(x, np.full(len(x), NO_CLASS))
        scaling = FeatureScaling.of(x[:u], self.scale)
        clusters, reports = self.cluster(table, slice(u), slice(u, None), scaling, seed)
        return stage1_of_table(true, clusters, reports, FeatureScaling())

    def cluster(
        self,
        table: TableData,
        fitted: SomeRows,
        placed: SomeRows,
        scaling: FeatureScaling,
        seed: int,
    ) -> tuple[RowClusters, dict[str, float]]:
        if self.clusterer.own and self.clusterer.own.has_frozen_part:
            scaling = FeatureScaling()  # it was fitted in the table's own units

        def features(rows: SomeRows) -> Any:
            return table.for_estimator(scaling, rows) if self.is_users else scaling(table.x[rows])

        with self.clusterer.at_work():
            fit = self._fit(features(fitted), seed)
            if self.clusterer.is_soft:
                clusters = RowClusters(fit.count, scores=fit.log_joint(features(placed)))
            else:
                hard = np.zeros(len(table.x), np.min_scalar_type(fit.count))
                if self.clusterer.scores_new_points:
                    hard[placed] = fit.region(features(placed))
                if fit.labels is not None:  # predict may know nothing of noise
                    hard[fitted] = fit.labels
                clusters = RowClusters(fit.count, hard=hard[placed])
        centres = getattr(fit.model, "cluster_centers_", getattr(fit.model, "means_", ()))
        if np.shape(centres) == (fit.count, table.x.shape[1]):
            centres = scaling.undone(np.asarray(centres))
        else:  # a pipeline has its own, but in other coordinates
            labels = fit.region(features(fitted)) if fit.labels is None else fit.labels
            centres = RowClusters(fit.count, hard=labels).means(table.x[fitted])
        return replace(clusters, learnt_centres=centres), {"unconverged": not fit.converged}

    def _fit(self, x: Any, seed: int) -> Clusters:
        """The cases of a sweep often ask for the same fit. A user's estimator may have changed."""
        if self.is_users:
            return self.clusterer.fit(x, seed)
        key = sha256(np.ascontiguousarray(x).data).digest(), x.shape, self.clusterer, seed
        if not (fit := _kept_fits.get(key)):
            if len(_kept_fits) >= KEPT_FITS:
                _kept_fits.clear()
            fit = _kept_fits[key] = self.clusterer.fit(x, seed)
        return fit
