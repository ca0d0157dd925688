"""Algorithm 2 as the paper gives it, and the robust ensemble that is the default."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.learn.discriminant import Discriminant, held_out_probability
from sslmc_cli.learn.graph import MAX_NODES, Graph
from sslmc_cli.learn.naming import TEMPER, name_components, pool, with_noise
from sslmc_cli.learn.targets import Labels
from sslmc_cli.learn.views import Scaling, scalings
from sslmc_cli.rules.matching import match_components

COVARIANCES = ("full", "tied", "diag", "spherical")
SEEDS = 2
MAX_FITTED_ROWS = 10_000  # more rows hardly move a mixture
CLUSTERS_HEAD_START = 3.0  # in log weight: with few labels, only clusters can name every class


def gaussian_mixture(K: int, covariance: str, rng: np.random.Generator) -> GaussianMixture:
    seed = int(rng.integers(2**31))
    return GaussianMixture(K, covariance_type=covariance, reg_covar=0.01, random_state=seed)


def _sample(rows: int, most: int, rng: np.random.Generator) -> Indices:
    return np.arange(rows) if rows <= most else rng.choice(rows, most, replace=False)


class Clustering:
    """Stage 1 by one scikit-learn estimator: a mixture, or else one with centres, as KMeans."""

    def __init__(self, estimator: Any, X: Array, K: int, *, sphere: bool) -> None:
        if not hasattr(estimator, "predict_proba") and not hasattr(estimator, "transform"):
            raise ValueError("mixture must have predict_proba, or a transform that gives distances")
        self.scaling = scalings(X)[0] if sphere else np.asarray
        self.estimator = clone(estimator)
        sizes = {"n_components", "n_clusters"} & set(self.estimator.get_params())
        if sizes:
            self.estimator.set_params(**dict.fromkeys(sizes, K))
        self.estimator.fit(self.scaling(X))
        if (found := self.log_joint(X[:1]).shape[1]) != K:
            raise ValueError(f"mixture has {found} components, but there are {K} classes")

    def log_joint(self, X: Array) -> Array:
        """[row, component]. For centres, minus the distance, whose sum Section 9.3 minimises."""
        Z = self.scaling(X)
        if not hasattr(self.estimator, "predict_proba"):
            return log_softmax(-np.asarray(self.estimator.transform(Z)), axis=1)
        with np.errstate(divide="ignore"):
            return np.log(self.estimator.predict_proba(Z))


class Single:
    """One clustering, named by the paper's own rule, or by the robust one."""

    cluster_weight = agreement = 1.0

    def __init__(
        self, stage_1: Clustering, rule: str, X: Array, labels: Labels, rng: np.random.Generator
    ) -> None:
        self.stage_1, log_joint = stage_1, stage_1.log_joint(X)
        naming = name_components(np.exp(log_joint[labels.rows]), labels.classes, rng)
        self.clusters, self.held_out = log_joint.argmax(axis=1), naming.held_out
        if rule == "robust":
            self.match, self.posterior = naming.best, naming.posterior
        else:
            self.match = match_components(
                log_joint[labels.rows], labels.classes, rule, random_state=rng
            )
            self.posterior = np.eye(labels.K)[self.match]

    def predict_proba(self, X: Array) -> Array:
        return np.exp(self.stage_1.log_joint(X)) @ self.posterior.T


class _View:
    """All that is learnt on one scaling of the columns."""

    def __init__(
        self, scaling: Scaling, X: Array, labels: Labels, rng: np.random.Generator
    ) -> None:
        self.scaling, K = scaling, labels.K
        Z = scaling(X)
        fitted = Z[_sample(len(Z), max(MAX_FITTED_ROWS, 100 * K), rng)]
        self.mixtures = [gaussian_mixture(K, kind, rng).fit(fitted) for kind in COVARIANCES * SEEDS]
        self.graph = Graph(Z[_sample(len(Z), MAX_NODES, rng)])
        embedded = self.graph.embedding(K)
        on_graph = [gaussian_mixture(K, "spherical", rng).fit(embedded) for _ in range(SEEDS)]
        self.node_clusters = [mixture.predict_proba(embedded) for mixture in on_graph]

        known = Z[labels.rows]
        self.spread, spread_held_out = self.graph.spread(
            self.graph.node_of(known), labels.classes, K
        )
        self.discriminant = Discriminant(known, labels.classes, K)
        self.held_out = [spread_held_out, held_out_probability(known, labels.classes, K)]

    def responsibilities(self, X: Array) -> Iterator[Array]:
        """[row, component] for each clustering."""
        Z = self.scaling(X)
        yield from (mixture.predict_proba(Z) for mixture in self.mixtures)
        node = self.graph.node_of(Z)
        yield from (clusters[node] for clusters in self.node_clusters)

    def from_labels(self, X: Array) -> list[Array]:
        """[row, class] for each model that needs no clusters."""
        Z = self.scaling(X)
        return [self.spread[self.graph.node_of(Z)], self.discriminant.predict_proba(Z)]


class Ensemble:
    """Many clusterings, each named by the labels, and models that take over where none fits.

    They are weighed by how well they predict each label from the others.
    """

    def __init__(self, X: Array, labels: Labels, rng: np.random.Generator) -> None:
        self.views = [_View(scaling, X, labels, rng) for scaling in scalings(X)]
        known = self._responsibilities(X[labels.rows])
        self.namings = [name_components(own, labels.classes, rng) for own in known]
        self.clustering_weights, self.held_out = pool(self.namings)
        rivals = [
            with_noise(held_out, labels.K) for view in self.views for held_out in view.held_out
        ]
        log_weights = TEMPER * np.log([self.held_out, *rivals]).sum(axis=1)
        log_weights[0] += CLUSTERS_HEAD_START
        self.cluster_weight, *self.rival_weights = softmax(log_weights)

        clusters = [own.argmax(axis=1) for own in self._responsibilities(X)]
        leader = int(self.clustering_weights.argmax())
        self.match, self.clusters = self.namings[leader].best, clusters[leader]
        named = [
            np.argsort(naming.best)[own] for naming, own in zip(self.namings, clusters, strict=True)
        ]
        self.agreement = float(self.clustering_weights @ np.mean(named == named[leader], axis=1))

    def _responsibilities(self, X: Array) -> Iterator[Array]:
        for view in self.views:
            yield from view.responsibilities(X)

    def predict_proba(self, X: Array) -> Array:
        parts = zip(self.clustering_weights, self.namings, self._responsibilities(X), strict=True)
        probability = sum(
            self.cluster_weight * weight * own @ naming.posterior.T for weight, naming, own in parts
        )
        rivals = (own for view in self.views for own in view.from_labels(X))
        return np.asarray(probability) + sum(
            weight * own for weight, own in zip(self.rival_weights, rivals, strict=True)
        )
