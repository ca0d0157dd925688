"""Algorithm 2 as the paper gives it: one clustering, whose components the labels name."""

import warnings
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import log_softmax, softmax
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

from sslmc_cli import estimators
from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import about
from sslmc_cli.kernels.chunks import Matrix, rows_of, sample
from sslmc_cli.kernels.features import gaussian_mixture
from sslmc_cli.kernels.views import Scaling
from sslmc_cli.learn.accuracy import cross_validate
from sslmc_cli.learn.naming import name_components
from sslmc_cli.learn.targets import Target
from sslmc_cli.rules.matching import match_components

MAX_FITTED_ROWS = 50_000  # of the built-in mixtures
STARTS_BESIDE_CATEGORIES = 10  # from random rows, since k-means too splits by a category
INDICATOR_NOISE = 0.5  # the largest standard deviation that a column of 0 and 1 can have


def _fit_beside_categories(
    mixture: Any, X: Array, scaling: Scaling, rng: np.random.Generator
) -> None:
    """Fit a Gaussian mixture to X, with noise on any column of 0 and 1, such as a category's axes.

    A Gaussian is nearly infinitely likely where it has no spread, so without the noise a mixture
    splits the rows by any category, and ignores their numbers.
    """
    is_indicator = np.all((X == 0) | (X == 1) | np.isnan(X), axis=0) & np.any(X == 1, axis=0)
    if is_indicator.any():
        X = X.copy()
        X[:, is_indicator] += rng.normal(0, INDICATOR_NOISE, (len(X), is_indicator.sum()))
        mixture.set_params(n_init=STARTS_BESIDE_CATEGORIES, init_params="k-means++")
    mixture.fit(scaling(X))


class SingleClustering:
    """A model that names the clusters of one estimator, such as a Gaussian mixture or KMeans."""

    used = slice(None)  # it learns from all the labels

    def __init__(
        self,
        X: Any,
        scaling: Scaling,
        target: Target,
        rule: str,
        mixture: Any,
        rng: np.random.Generator,
        *,
        may_have_categories: bool = False,
    ) -> None:
        """Name the components by the labels, and cross-validate that naming.

        mixture is the user's, already fitted to X as it is. If it is None, a built-in one is
        fitted.
        """
        self.scaling, self.rule, self.is_user_mixture = scaling, rule, mixture is not None
        K, labels = target.K, target.classes
        if mixture is None:
            if rule == "centroid":
                mixture = KMeans(K, n_init=4, random_state=int(rng.integers(2**31)))
            else:
                mixture = gaussian_mixture(K, "full", rng)
            rows = sample(X.shape[0], MAX_FITTED_ROWS, rng)
            if may_have_categories and rule != "centroid":
                _fit_beside_categories(mixture, X[rows], scaling, rng)
            else:
                mixture.fit(scaling(X, rows))
        self.mixture = mixture

        log_joint = self._log_joint(rows_of(X, target.rows))
        if log_joint.shape[1] != K:
            raise ValueError(
                f"mixture has {log_joint.shape[1]} components, but there are {K} classes"
            )
        naming = name_components(np.exp(log_joint), labels, rng)
        self.held_out, self.match, self.posterior = naming.held_out, naming.best, naming.posterior
        if rule != "robust":
            self.posterior = self._pairing(log_joint, labels, rng)
            self.match = self.posterior.argmax(axis=1)

        def predict(kept: Indices, held: Indices) -> Array:
            return np.exp(log_joint[held]) @ self._pairing(log_joint[kept], labels[kept], rng).T

        self.check = cross_validate(labels, target.at_random, predict, rng)

    def _pairing(self, log_joint: Array, labels: Indices, rng: np.random.Generator) -> Array:
        """Return the probability [class, component] that they are paired, by this model's rule."""
        if self.rule == "robust":
            return name_components(np.exp(log_joint), labels, rng).posterior
        rule = "pcssl" if self.rule == "centroid" else self.rule
        match = match_components(log_joint, labels, rule, random_state=rng)
        return np.eye(len(match))[match]

    def _log_joint(self, X: Matrix) -> Array:
        """Return each row's log probability of each component, [row, component].

        An estimator with centres is scored by minus the distance, whose sum Section 9.3 minimises.
        """
        Z = dense_copy(X) if self.is_user_mixture else self.scaling(X)
        if not hasattr(self.mixture, "predict_proba"):
            if (distances := np.asarray(self.mixture.transform(Z), float)).min() < 0:
                raise ValueError("mixture's transform gives negative numbers, and not distances")
            return log_softmax(-distances, axis=1)
        with np.errstate(divide="ignore"):
            return np.log(np.asarray(self.mixture.predict_proba(Z), float))

    def predict(self, X: Matrix) -> tuple[Array, Indices]:
        """Return the probabilities [row, class], and each row's component."""
        log_joint = self._log_joint(X)
        # Far from all components, rounding leaves a mixture's probabilities short of their sum.
        return softmax(log_joint, axis=1) @ self.posterior.T, log_joint.argmax(axis=1)


def dense_copy(X: Any) -> Any:
    """Return a dense copy of X for a user's mixture, whose steps may change it in place."""
    return X.toarray() if issparse(X) else deepcopy(X)


class _NearestRow:
    """A wrapper for a clusterer without probabilities or centres.

    A new row gets the cluster of the nearest row that the clusterer was fitted to.
    """

    def __init__(self, fitted: Any, rows: Any, clusters: Indices) -> None:
        self.fitted, self.neighbours = fitted, KNeighborsClassifier(1).fit(rows, clusters)

    def predict_proba(self, X: Any) -> Array:
        return self.neighbours.predict_proba(estimators.input_of_last_step(self.fitted, X))


def fitted_mixture(mixture: Any, X: Any, K: int, rng: np.random.Generator) -> tuple[Any, Any]:
    """Fit a copy of a user's clusterer to X, with K clusters.

    Return an estimator that gives probabilities or distances, and the rows as its last step sees
    them.
    """
    with about("mixture"):
        estimators.check_clusterer(mixture)
    if estimators.can_be_sized(mixture):
        last, parameter = estimators.last_step(mixture), str(estimators.count_parameter(mixture))
        user_count = getattr(last, parameter)
        if user_count not in (K, signature(type(last)).parameters[parameter].default):
            message = (
                f"mixture has {parameter}={user_count}, but is fitted with {K}, one for each class"
            )
            warnings.warn(message, stacklevel=5)
    copy = estimators.fresh_copy(
        mixture, lambda: int(rng.integers(2**31)), clusters=K, keeps_user_seeds=True
    )
    rows = estimators.input_of_last_step(copy.fit(dense_copy(X), None), dense_copy(X))
    last = estimators.last_step(copy)
    has_distances = hasattr(last, "cluster_centers_") or not hasattr(last, "fit_predict")
    if hasattr(last, "predict_proba") or (has_distances and hasattr(last, "transform")):
        return copy, rows
    needs_predict = estimators.is_frozen(copy) or len(getattr(last, "labels_", ())) != len(rows)
    clusters = last.predict(rows) if needs_predict else last.labels_
    return _NearestRow(copy, rows, clusters), rows
