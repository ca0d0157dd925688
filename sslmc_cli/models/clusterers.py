"""Stage 1 by scikit-learn: fit M clusters to unlabelled points x, which are [point, axis].

scikit-learn is an extra, and is imported only when it is needed.
"""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.general import IMPOSSIBLE, relative_to_best

GAUSSIAN_STARTS = 3  # k-means has one, as in scikit-learn: more barely lower the floor
LEAST_RIDGE = 1e-12  # for clusters of equal points
LEAST_GAIN = 0.01  # EM ends when a step adds less to the log-likelihood of all points together
MAX_STEPS = 1000
CHUNK_VALUES = 1 << 20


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
            labels = np.concatenate([self.model.predict(chunk) for chunk in self._chunks(x)])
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
        check_estimator(self.estimator)
        from sklearn.base import clone

        with _quietly(self.name):
            estimator = clone(self.estimator)
            digest = hashlib.sha256(cloudpickle.dumps(estimator)).hexdigest()
        if self.clusters is not None:
            last = _last_step(estimator)
            if not (parameter := _count_parameter(last)):
                raise InputError(f"{self.name} finds its own number of clusters: omit clusters")
            last.set_params(**{parameter: self.clusters})
        object.__setattr__(self, "estimator", estimator)
        object.__setattr__(self, "digest", digest)

    @property
    def is_soft(self) -> bool:
        if self.estimator is None:
            return self.name == "gaussian"
        return hasattr(self.estimator, "predict_proba")

    @property
    def scores_new_points(self) -> bool:
        return self.estimator is None or hasattr(self.estimator, "predict")

    @property
    def count(self) -> int | None:
        """M, if it is known before fitting."""
        if self.estimator is None:
            return self.clusters
        last = _last_step(self.estimator)
        count = getattr(last, _count_parameter(last), None)
        return int(count) if isinstance(count, Integral) else None

    def fit(self, x: Array, seed: int) -> Clusters:
        from sklearn.base import clone  # before the limit, which only finds loaded libraries

        seed %= 2**32
        # More threads would add in another order, and change the last digits.
        with _quietly(self.name), threadpool_limits(1, user_api="openmp"):
            if self.estimator is None:
                assert self.clusters is not None
                model = _fit_built_in(x, self.clusters, self.is_soft, seed)
                return Clusters(self.name, self.clusters, _has_converged(model), model)

            model = clone(self.estimator)
            keys = [key for key in model.get_params() if key.split("__")[-1] == "random_state"]
            model.set_params(**dict.fromkeys(keys, seed))
            labels = model.fit_predict(x.copy())  # a step may work in place
            count = max(self.count or 0, int(labels.max()) + 1) + bool(labels.min() < 0)
            if self.scores_new_points:
                return Clusters(self.name, count, _has_converged(model), model)
            return Clusters(
                self.name, count, _has_converged(model), labels=_numbered(labels, count)
            )


def check_estimator(estimator: Any) -> None:
    """Raise InputError unless it is a scikit-learn clusterer, or a pipeline that ends in one."""
    if isinstance(estimator, type):
        raise InputError(f"needs an instance, such as {estimator.__name__}(), and not the class")
    last = _last_step(estimator)
    if not (hasattr(last, "__sklearn_tags__") and hasattr(last, "fit_predict")) or (
        last.__sklearn_tags__().estimator_type == "outlier_detector"
    ):
        wanted = "a scikit-learn clusterer, or a pipeline that ends in one"
        raise InputError(f"needs {wanted}, and not {quoted(type(last).__name__)}")


def _fit_built_in(x: Array, count: int, is_soft: bool, seed: int) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.mixture import GaussianMixture
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler

    # By its range: its standard deviation would blow up a column that is nearly always 0.
    scaler = MinMaxScaler().fit(x)
    scaler.scale_[scaler.data_range_ == 0] = 0  # a constant column says nothing of new points
    x = scaler.transform(x)
    kmeans = KMeans(count, n_init=1, random_state=seed).fit(x)
    del kmeans.labels_  # as long as x, and many fits are kept
    if not is_soft:
        return make_pipeline(scaler, kmeans)

    varying = max(np.count_nonzero(scaler.scale_), 1)
    within = kmeans.inertia_ / len(x) / varying  # the variance in a cluster, along one axis
    # A Gaussian is widened as by one more point, so that the bias falls as 1/u.
    ridge = within * count / len(x) + LEAST_RIDGE
    mixture = GaussianMixture(count, reg_covar=ridge, n_init=GAUSSIAN_STARTS, random_state=seed)
    mixture.fit(x)
    mixture.set_params(warm_start=True, tol=LEAST_GAIN / len(x), max_iter=MAX_STEPS).fit(x)
    return make_pipeline(scaler, mixture)


def _log_scores(model: Any, x: Array) -> Array:
    """[cluster, point]. Probabilities underflow far from a Gaussian, where PC_SSL still adds."""
    from sklearn.mixture import GaussianMixture

    if hasattr(model, "steps"):
        return _log_scores(model[-1], model[:-1].transform(x) if len(model) > 1 else x)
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


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if getattr(estimator, "steps", None) else estimator


def _count_parameter(estimator: Any) -> str:
    """SpectralClustering has both, and its n_components is something else."""
    return next((k for k in ("n_clusters", "n_components") if k in estimator.get_params()), "")


def _has_converged(model: Any) -> bool:
    last = _last_step(model)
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
