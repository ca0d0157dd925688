"""`learner`: scikit-learn fits the clusters, to unlabelled points x, which are [point, axis].

A mixture becomes a table too, for each fit: a large sample of it, which measures mass[K, M].
scikit-learn is an extra, and is imported only when it is needed.
"""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.metadata import version
from math import inf, prod
from numbers import Integral
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from sslmc_cli import estimators
from sslmc_cli.errors import InputError, SettingError
from sslmc_cli.learners import BUILT_IN
from sslmc_cli.learners.base import Learner, Stage1, stage1_of_table, truth_of
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.general import IMPOSSIBLE, relative_to_best
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.models.table import RowClusters, TableData, TableTruth

CHUNK_VALUES = 1 << 20

SAMPLE_ROWS = 1 << 16
LEAST_SAMPLED_PRIOR = 0.001  # so that the sample holds every class
MOST_FITTED_VALUES = 10**8  # points times the larger of axes and clusters
KEPT_FITS = 64


@dataclass(frozen=True, eq=False)
class Clusters:
    """One fit."""

    name: str
    count: int
    converged: bool
    model: Any = None  # the fitted estimator, if it can place new points
    labels: Indices | None = None  # or else the cluster of each point that was fitted

    def region(self, x: Array) -> Indices:
        """[point]: each point's cluster. Without a model, x must be the points that were fitted."""
        if self.labels is not None:
            assert len(x) == len(self.labels)
            return self.labels
        with _quietly(self.name):
            labels = np.concatenate(
                [estimators.cluster_of(self.model, chunk) for chunk in self._chunks(x)]
            )
            return _numbered(labels, self.count)

    def log_joint(self, x: Array) -> Array:
        """[cluster, point]: finite log responsibilities, less the greatest of each point."""
        if not hasattr(self.model, "predict_proba"):
            return np.where(np.arange(self.count)[:, None] == self.region(x), 0.0, IMPOSSIBLE)
        with _quietly(self.name):
            return np.hstack(
                [relative_to_best(_log_scores(self.model, c)) for c in self._chunks(x)]
            )

    def _chunks(self, x: Array) -> Iterator[Array]:
        """Copies, since a step of a pipeline may work in place."""
        size = 1 + CHUNK_VALUES // (self.count + x.shape[1])
        return (x[start : start + size].copy() for start in range(0, len(x), size))


@dataclass(frozen=True)
class Clusterer:
    """What is fitted: the built-in gaussian or kmeans, or a user's estimator under any name."""

    name: str
    clusters: int | None  # None leaves a user's estimator its own number
    estimator: Any = field(default=None, repr=False, compare=False)
    digest: str = field(default="", init=False)  # of the estimator, with all its parameters

    def __post_init__(self) -> None:
        if self.estimator is None:
            return
        estimators.check_clusterer(self.estimator)
        if self.clusters is not None and not estimators.can_be_sized(self.estimator):
            raise InputError(f"{self.name} finds its own number of clusters: omit clusters")
        with _quietly(self.name):
            estimator = estimators.fresh_copy(self.estimator, lambda: 0, clusters=self.clusters)
            digest = hashlib.sha256(cloudpickle.dumps(estimator)).hexdigest()
        object.__setattr__(self, "estimator", estimator)
        object.__setattr__(self, "digest", digest)

    @property
    def is_soft(self) -> bool:
        if self.estimator is None:
            return self.name == "gaussian"
        return hasattr(self.estimator, "predict_proba")

    @property
    def scores_new_points(self) -> bool:
        return self.estimator is None or estimators.places_new_rows(self.estimator)

    @property
    def count(self) -> int | None:
        """M, if it is known before fitting."""
        if self.estimator is None:
            return self.clusters
        last = estimators.last_step(self.estimator)
        count = getattr(last, estimators.count_parameter(last) or "", None)
        return int(count) if isinstance(count, Integral) else None

    def fit(self, x: Array, seed: int) -> Clusters:
        import_module("sklearn")  # before the limit, which only finds loaded libraries

        seed %= 2**32
        # More threads would add in another order, and change the last digits.
        with _quietly(self.name), threadpool_limits(1, user_api="openmp"):
            if self.estimator is None:
                assert self.clusters is not None
                model = BUILT_IN[self.name](x, self.clusters, seed)
                return Clusters(self.name, self.clusters, _has_converged(model), model)

            model = estimators.fresh_copy(self.estimator, lambda: seed)
            labels = estimators.fitted_clusters(model, x.copy)
            count = max(self.count or 0, int(labels.max()) + 1) + bool(labels.min() < 0)
            if self.scores_new_points:
                return Clusters(self.name, count, _has_converged(model), model)
            return Clusters(
                self.name, count, _has_converged(model), labels=_numbered(labels, count)
            )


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


@contextmanager
def _quietly(name: str) -> Iterator[None]:
    """Hold back scikit-learn's warnings, but no other thread's notes, and explain its failures."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", module=f"sklearn|scipy|{__name__}")
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"the learner {name} failed: {error}") from error


_kept_fits: dict[tuple[str, str, float, int], Clusters] = {}


@dataclass(frozen=True)
class FittedClusters(Learner):
    """One fit to u unlabelled points serves many trials."""

    clusterer: Clusterer
    u: float  # inf for all the rows of a table
    library: str = field(default_factory=partial(version, "scikit-learn"))  # for checkpoints

    setting = "learner"

    @property
    def is_users(self) -> bool:
        return self.clusterer.estimator is not None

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
            if not axes:
                raise SettingError("learner", "the table has no features to fit")
            if not self.is_users and not np.isfinite(truth.x).all():
                raise SettingError("data", f"X holds NaN or inf, which {name} cannot fit")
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
        if isinstance(truth, TableData):
            true, fit = truth_of(truth), self._fit_to_rows(truth, seed, rng)
            rows = truth.labelled
        else:
            _, unlabelled = build(truth).draw(rng, (int(self.u), 1))
            fit = self.clusterer.fit(unlabelled.reshape(int(self.u), -1).astype(float), seed)
            true, rows = _sampled_truth(truth, rng), slice(None)
        return stage1_of_table(true, self._of_rows(fit, true, rows), unconverged=not fit.converged)

    def _fit_to_rows(self, data: TableData, seed: int, rng: np.random.Generator) -> Clusters:
        """The cases of a sweep often ask for the same fit. A user's estimator may have changed."""
        key = data.digest, repr(self.clusterer), self.u, seed
        if fit := _kept_fits.get(key):
            return fit
        x = np.asarray(data.x)
        if self.u < len(x):
            x = x[rng.choice(len(x), int(self.u), replace=False)]
        fit = self.clusterer.fit(x, seed)
        if not self.is_users:
            if len(_kept_fits) >= KEPT_FITS:
                _kept_fits.clear()
            _kept_fits[key] = fit
        return fit

    def _of_rows(self, fit: Clusters, true: TableTruth, rows: Indices | slice) -> RowClusters:
        if fit.labels is not None:
            return RowClusters(true.x, fit.count, hard=fit.labels[rows])
        x = true.x.reshape(len(true.x), -1)
        if self.clusterer.is_soft:
            return RowClusters(true.x, fit.count, scores=fit.log_joint(x))
        return RowClusters(true.x, fit.count, hard=fit.region(x))


def _sampled_truth(spec: MixtureSpec, rng: np.random.Generator) -> TableTruth:
    classes, points = build(spec).draw(rng, (1, SAMPLE_ROWS))
    chances = build(spec).class_chances(points.astype(float))[:, 0]
    return TableTruth(points[0].astype(float), classes[0], chances)
