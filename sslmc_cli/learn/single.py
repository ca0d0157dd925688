"""Algorithm 2 as the paper gives it: one clustering, whose components the labels name."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.cluster import KMeans

from sslmc_cli.learn.accuracy import cross_validate
from sslmc_cli.learn.blocks import Matrix, dense, sample
from sslmc_cli.learn.naming import name_components
from sslmc_cli.learn.stages import Prediction, gaussian_mixture
from sslmc_cli.learn.targets import Labels
from sslmc_cli.learn.views import standard_scaling
from sslmc_cli.learn.workload import EM_PASSES, Workload, pass_seconds
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.matching import match_components

MAX_FITTED_ROWS = 50_000  # of the built-in mixtures


def _sized_and_seeded(mixture: Any, K: int, rng: np.random.Generator) -> Any:
    if not hasattr(mixture, "predict_proba") and not hasattr(mixture, "transform"):
        raise ValueError("mixture must have predict_proba, or a transform that gives distances")
    mixture = clone(mixture)
    for name, value in mixture.get_params().items():
        if name in ("n_components", "n_clusters"):
            mixture.set_params(**{name: K})
        elif name.rpartition("__")[2] == "random_state" and value is None:
            mixture.set_params(**{name: int(rng.integers(2**31))})
    return mixture


class Single:
    """Stage 1 is one scikit-learn estimator: a mixture, or else one with centres, as KMeans."""

    cluster_weight = 1.0

    def __init__(
        self,
        X: Matrix,
        labels: Labels,
        rule: str,
        mixture: Any,
        rng: np.random.Generator,
        workload: Workload,
    ) -> None:
        K, rows = labels.K, X.shape[0]
        self.rule, self.own_mixture = rule, mixture is not None
        self.scaling = standard_scaling(X)
        self.row_seconds = pass_seconds(1, self.scaling.width, K)
        fitting = EM_PASSES * min(rows, MAX_FITTED_ROWS) * self.row_seconds
        workload.expect(fitting + rows * self.row_seconds)
        if mixture is not None:
            self.estimator = _sized_and_seeded(mixture, K, rng).fit(dense(X))
        else:
            if rule == "centroid":
                self.estimator = KMeans(K, n_init=4, random_state=int(rng.integers(2**31)))
            else:
                self.estimator = gaussian_mixture(K, "full", rng)
            self.estimator.fit(self.scaling(X, sample(rows, MAX_FITTED_ROWS, rng)))
        workload.advance(fitting)

        known = self._log_joint(X[labels.rows])
        if known.shape[1] != K:
            raise ValueError(f"mixture has {known.shape[1]} components, but there are {K} classes")
        naming = name_components(np.exp(known), labels.classes, rng)
        self.held_out, self.match, self.posterior = naming.held_out, naming.best, naming.posterior
        if rule != "robust":
            self.posterior = self._name(known, labels.classes, rng)
            self.match = self.posterior.argmax(axis=1)

        def predict(kept: Indices, held: Indices) -> Array:
            return np.exp(known[held]) @ self._name(known[kept], labels.classes[kept], rng).T

        self.check = cross_validate(labels.classes, predict, rng)

    def _name(self, log_joint: Array, labels: Indices, rng: np.random.Generator) -> Array:
        """[class, component]: the probability that they are paired."""
        if self.rule == "robust":
            return name_components(np.exp(log_joint), labels, rng).posterior
        rule = "pcssl" if self.rule == "centroid" else self.rule
        match = match_components(log_joint, labels, rule, random_state=rng)
        return np.eye(len(match))[match]

    def _log_joint(self, X: Matrix) -> Array:
        """[row, component]. For centres, minus the distance, whose sum Section 9.3 minimises."""
        Z = dense(X) if self.own_mixture else self.scaling(X)
        if not hasattr(self.estimator, "predict_proba"):
            return log_softmax(-np.asarray(self.estimator.transform(Z)), axis=1)
        with np.errstate(divide="ignore"):
            return np.log(self.estimator.predict_proba(Z))

    def predict(self, X: Matrix) -> Prediction:
        log_joint = self._log_joint(X)
        return Prediction(np.exp(log_joint) @ self.posterior.T, log_joint.argmax(axis=1))
