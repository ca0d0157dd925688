"""`learner`: scikit-learn fits the clusters to unlabelled points x[point, axis].

For each fit, a mixture is turned into a table: a large sample, on which mass[K, M] is measured.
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
from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError, SettingError
from sslmc_cli.estimators import UserEstimator
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.general import relative_to_best
from sslmc_cli.models.real_table import NO_CLASS, FeatureScaling, RowClusters, TableData, TableTruth
from sslmc_cli.models.spec import build
from sslmc_cli.stage1 import BUILT_IN
from sslmc_cli.stage1.base import SomeRows, Stage1, TableLearner, stage1_of_table

CHUNK_VALUES = 1 << 20  # in the arrays of one call of predict
SAMPLE_ROWS = 1 << 16  # drawn from a mixture, to stand for it
MOST_FITTED_VALUES = 10**8  # points times the larger of axes and clusters
KEPT_FITS = 64  # in the cache


@dataclass(frozen=True, eq=False)
class Clusters:
    """One fitted clusterer, which can assign new points to its clusters."""

    count: int
    converged: bool
    model: Any  # the fitted estimator
    labels: Indices | None = None  # of the points that a user's estimator was fitted to

    def region(self, x: Any) -> Indices:
        """Return the cluster of each point of x."""
        labels = [estimators.cluster_of(self.model, chunk) for chunk in self._chunks(x)]
        return _numbered(np.concatenate(labels), self.count)

    def log_joint(self, x: Any) -> Array:
        """Return finite log responsibilities [cluster, point], less each point's greatest."""
        return np.hstack(
            [relative_to_best(_log_scores(self.model, chunk)) for chunk in self._chunks(x)]
        )

    def _chunks(self, x: Any) -> Iterator[Any]:
        """Yield x in chunks of rows. They are copies, since a pipeline may work in place."""
        size, rows = 1 + CHUNK_VALUES // (self.count + x.shape[1]), getattr(x, "iloc", x)
        return (rows[start : start + size].copy() for start in range(0, len(x), size))


@dataclass(frozen=True)
class Clusterer:
    """An unfitted clusterer: a built-in one, found by its name, or a user's estimator."""

    name: str
    clusters: int | None  # None leaves the number to a user's estimator
    user_estimator: UserEstimator | None = None

    @classmethod
    def of_user(cls, name: str, clusters: int | None, estimator: Any) -> "Clusterer":
        """Wrap a user's estimator. Raise InputError if it cannot give the clusters asked for."""
        estimators.check_clusterer(estimator)
        if clusters is not None and not estimators.can_be_sized(estimator):
            raise InputError(f"{name} finds its own number of clusters; remove the key clusters")
        return cls(name, clusters, UserEstimator.of("learner", name, estimator, clusters))

    @property
    def is_soft(self) -> bool:
        """Whether each point gets a probability for each cluster."""
        if self.user_estimator:
            return hasattr(self.user_estimator.estimator, "predict_proba")
        return BUILT_IN[self.name].is_soft

    @property
    def scores_new_points(self) -> bool:
        """Whether a fit can assign points that it was not fitted to."""
        return not self.user_estimator or estimators.places_new_rows(self.user_estimator.estimator)

    @property
    def count(self) -> int | None:
        """The number of clusters M, or None if it is not known before fitting."""
        if not self.user_estimator:
            return self.clusters
        last_step = estimators.last_step(self.user_estimator.estimator)
        count = getattr(last_step, estimators.count_parameter(last_step) or "", None)
        return int(count) if isinstance(count, Integral) else None

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Run a fit on one thread, with its warnings silenced and its errors as InputError.

        Only warnings from scikit-learn, SciPy and this package are silenced, so that other threads'
        notes still get through.
        """
        import_module("sklearn")  # before the limit, which only finds loaded libraries
        with (
            self.user_estimator.configured() if self.user_estimator else nullcontext(),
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
        """Fit the clusterer to x[point, axis]. Points marked as noise form a last cluster."""
        if not self.user_estimator:
            assert self.clusters
            model = BUILT_IN[self.name].fit(x, self.clusters, seed)
            return Clusters(self.clusters, _has_converged(model), model)
        model = self.user_estimator.seeded(seed)
        labels = estimators.fitted_clusters(model, x.copy)
        count = max(self.count or 0, int(labels.max()) + 1)
        if labels.min() < 0:  # noise
            count += 1
        return Clusters(count, _has_converged(model), model, _numbered(labels, count))


def _log_scores(model: Any, x: Array) -> Array:
    """Return a fitted model's log probabilities [cluster, point], up to an offset per point.

    For a Gaussian mixture they are computed directly: far from a component predict_proba underflows
    to 0, but PC_SSL needs the logarithm there too.
    """
    from sklearn.mixture import GaussianMixture

    x, model = estimators.input_of_last_step(model, x), estimators.last_step(model)
    if type(model) is not GaussianMixture or model.covariance_type != "full":
        return np.log(model.predict_proba(x)).T
    scores = []
    for weight, mean, precision_root in zip(
        model.weights_, model.means_, model.precisions_cholesky_, strict=True
    ):
        z = (np.asarray(x) - mean) @ precision_root
        log_determinant = np.log(precision_root.diagonal()).sum()
        scores.append(np.log(weight) + log_determinant - np.vecdot(z, z) / 2)
    return np.array(scores)


def _numbered(labels: Indices, count: int) -> Indices:
    """Return cluster labels in the smallest integer type, with noise (−1) as the last cluster."""
    if labels.max() >= count:
        raise ValueError(
            f"it puts a point in cluster {labels.max()}, but has only {count} clusters"
        )
    return (labels % count).astype(np.min_scalar_type(count))


def _has_converged(model: Any) -> bool:
    """Return the model's `converged_` or, without it, whether it stopped before `max_iter`."""
    last_step = estimators.last_step(model)
    ended_early = getattr(last_step, "n_iter_", 0) < getattr(last_step, "max_iter", np.inf)
    return bool(getattr(last_step, "converged_", ended_early))


_kept_fits: dict[tuple[Any, ...], Clusters] = {}


@dataclass(frozen=True)
class FittedClusters(TableLearner):
    """The learner that fits a clusterer to u unlabelled points. Many trials share each fit."""

    clusterer: Clusterer
    u: float  # inf for all the rows of a table

    setting = "learner"

    @property
    def is_users(self) -> bool:
        """Whether the clusterer is a user's estimator."""
        return self.clusterer.user_estimator is not None

    @property
    def algorithm(self) -> str:  # type: ignore[override]
        """The algorithm's name, for a note that some fits did not converge."""
        name = self.clusterer.name
        return name if self.is_users else BUILT_IN[name].algorithm

    def clusters(self, truth: Any) -> int | None:
        return self.clusterer.count

    def is_soft(self, truth: Any) -> bool:
        return self.clusterer.is_soft

    def columns(self) -> dict[str, float]:
        return {"u": int(self.u)} if self.u < inf else {}

    def check(self, truth: Any) -> None:
        """Raise SettingError if the clusterer cannot be fitted to u points of this truth."""
        name, clusters = self.clusterer.name, max(self.clusterer.count or 0, 2)
        if isinstance(truth, TableData):
            rows, axes = truth.x.shape
            if (fault := truth.fault_in_features) and not self.is_users:
                raise SettingError("data", f"{name} needs features, but {fault}")
            if rows < self.u < inf:
                raise SettingError("u", f"the table has only {rows:,} rows; lower u")
        else:
            rows, axes = inf, prod(build(truth).point_shape)
            if self.u == inf:
                raise SettingError(
                    "u", "a learner needs a finite u (the number of unlabelled points), or data"
                )
        points = min(self.u, rows)
        if points < clusters:
            key = "u" if self.u < inf else "clusters"
            raise SettingError(key, f"{points:,} points are too few for {clusters:,} clusters")
        if points * max(axes, clusters) > MOST_FITTED_VALUES:
            raise SettingError(
                "u",
                f"{points:,} points × {max(axes, clusters):,} features or clusters are past "
                f"the limit of {MOST_FITTED_VALUES:.0e}; lower u",
            )
        if self.u < rows and not self.clusterer.scores_new_points:
            raise SettingError(
                "u",
                f"{name} has no predict method, so it can only be fitted to a whole table; "
                "give data and remove u",
            )

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Stage1:
        """Fit the clusterer once, to u random points of a mixture or u random rows of a table."""
        seed = int(rng.integers(2**32))
        if not isinstance(truth, TableData):
            return self._learn_mixture(build(truth), seed, rng)
        if self.u >= (rows := len(truth.x)):
            return self.learn_table(truth, slice(None), seed)
        return self.learn_table(truth, rng.choice(rows, int(self.u), replace=False), seed)

    def _learn_mixture(self, mixture: Mixture, seed: int, rng: np.random.Generator) -> Stage1:
        """Fit the clusterer to u points of a mixture, and let a large sample stand for the truth.

        The rules get the points unscaled, as they do without a learner.
        """
        u = int(self.u)
        unlabelled = mixture.draw(rng, (u, 1))[1].reshape(u, -1)
        classes, points = mixture.draw(rng, (1, SAMPLE_ROWS))
        points = points.astype(float)
        chances = mixture.class_chances(points)[:, 0]
        true = TableTruth(points[0], classes[0], chances, len(chances))  # a class may have no row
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
        """Fit the clusterer to the `fitted` rows, and assign the `placed` rows to its clusters.

        Return the placed rows' clusters, and a report of whether the fit failed to converge.
        """
        if self.clusterer.user_estimator and self.clusterer.user_estimator.has_frozen_part:
            scaling = FeatureScaling()  # the frozen part was fitted to unscaled columns

        def features(rows: SomeRows) -> Any:
            """Return these rows of the table, scaled, in the form that the clusterer takes."""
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
        else:  # it has no centres or, as a pipeline may, has them in other coordinates
            labels = fit.region(features(fitted)) if fit.labels is None else fit.labels
            centres = RowClusters(fit.count, hard=labels).means(table.x[fitted])
        return replace(clusters, learnt_centres=centres), {"unconverged": not fit.converged}

    def _fit(self, x: Any, seed: int) -> Clusters:
        """Fit the clusterer to x, or reuse an equal fit, as the cases of a sweep often can.

        A user's estimator is always fitted anew, since it may have changed.
        """
        if self.is_users:
            return self.clusterer.fit(x, seed)
        key = sha256(np.ascontiguousarray(x).data).digest(), x.shape, self.clusterer, seed
        if not (fit := _kept_fits.get(key)):
            if len(_kept_fits) >= KEPT_FITS:
                _kept_fits.clear()
            fit = _kept_fits[key] = self.clusterer.fit(x, seed)
        return fit
