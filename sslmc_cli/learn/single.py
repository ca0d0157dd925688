"""Algorithm 2 as the paper gives it: one clustering, whose components the labels name."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.cluster import KMeans
from sklearn.utils import _safe_indexing

from sslmc_cli.learn.accuracy import cross_validate
from sslmc_cli.learn.mixtures import dense_copy, gaussian_mixture
from sslmc_cli.learn.naming import name_components
from sslmc_cli.learn.pieces import Matrix, sample
from sslmc_cli.learn.targets import Target
from sslmc_cli.learn.views import Scaling
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.matching import match_components

MAX_FITTED_ROWS = 50_000  # of the built-in mixtures


class Single:
    """Stage 1 is one scikit-learn estimator: a mixture, or else one with centres, as KMeans."""

    cluster_weight = 1.0

    def __init__(
        self,
        X: Any,
        scaling: Scaling,
        target: Target,
        rule: str,
        mixture: Any,
        rng: np.random.Generator,
    ) -> None:
        """mixture is the user's, already fitted to X as it is; or None."""
        self.scaling, self.rule, self.is_own = scaling, rule, mixture is not None
        K, labels = target.K, target.classes
        if mixture is None:
            if rule == "centroid":
                mixture = KMeans(K, n_init=4, random_state=int(rng.integers(2**31)))
            else:
                mixture = gaussian_mixture(K, "full", rng)
            mixture.fit(scaling(X, sample(X.shape[0], MAX_FITTED_ROWS, rng)))
        self.mixture = mixture

        known = self._log_joint(_safe_indexing(X, target.rows))
        if known.shape[1] != K:
            raise ValueError(f"mixture has {known.shape[1]} components, but there are {K} classes")
        naming = name_components(np.exp(known), labels, rng)
        self.held_out, self.match, self.posterior = naming.held_out, naming.best, naming.posterior
        if rule != "robust":
            self.posterior = self._name(known, labels, rng)
            self.match = self.posterior.argmax(axis=1)

        def predict(kept: Indices, held: Indices) -> Array:
            return np.exp(known[held]) @ self._name(known[kept], labels[kept], rng).T

        self.check = cross_validate(labels, target.at_random, predict, rng)

    def _name(self, log_joint: Array, labels: Indices, rng: np.random.Generator) -> Array:
        """[class, component]: the probability that they are paired."""
        if self.rule == "robust":
            return name_components(np.exp(log_joint), labels, rng).posterior
        rule = "pcssl" if self.rule == "centroid" else self.rule
        match = match_components(log_joint, labels, rule, random_state=rng)
        return np.eye(len(match))[match]

    def _log_joint(self, X: Matrix) -> Array:
        """[row, component]. For centres, minus the distance, whose sum Section 9.3 minimises."""
        Z = dense_copy(X) if self.is_own else self.scaling(X)
        if not hasattr(self.mixture, "predict_proba"):
            return log_softmax(-np.asarray(self.mixture.transform(Z), float), axis=1)
        with np.errstate(divide="ignore"):
            return np.log(np.asarray(self.mixture.predict_proba(Z), float))

    def predict(self, X: Matrix) -> tuple[Array, Indices]:
        """[row, class] probabilities, and each row's component."""
        log_joint = self._log_joint(X)
        return np.exp(log_joint) @ self.posterior.T, log_joint.argmax(axis=1)
