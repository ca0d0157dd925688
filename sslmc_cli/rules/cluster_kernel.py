"""A rule for when classes are not clusters (Section 9.3): Gaussian-process regression.

Stage 1 gives kernels. Stage 2 weighs them by the labels' marginal likelihood, and regresses the
classes on their weighted sum. docs/findings/cluster-kernel.md has the equations.
"""

from itertools import pairwise, product

import numpy as np
from scipy.special import log_softmax, softmax

from sslmc_cli.models.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted, one_hot
from sslmc_cli.solvers.base import Outcome

SHARES = np.array([1, 1, 1, 1, 1, 2, 2, 2]) / 11  # of five clusterings, and of three smooth kernels
LEAD = 0.625  # the further share of the one kernel that leads a model
NOISES = (0.05, 0.5)
INTERCEPTS = {0.0: 0.0, 0.5: -2.0}  # a variance, and its log prior; it lets one class be commoner
MOST_WEIGHING, MOST_LABELS = 300, 2500  # labels that weigh the models, and that are regressed
SHARPNESSES = np.geomspace(0.2, 8, 9)  # β
USUAL_SHARPNESS, EMBEDDINGS_SHARPNESS, SHARPNESS_SPREAD = 1.0, 1.7, 0.5  # a log-normal prior
VALUES_AT_ONCE = 1 << 21

# [model, (each kernel's weight, the intercept, the noise)], and each model's log prior.
_WEIGHTS = [SHARES, *((1 - LEAD) * SHARES + LEAD * np.eye(len(SHARES)))]
_CHOICES = list(product(_WEIGHTS, INTERCEPTS, NOISES))
MODELS = np.array([[*weights, intercept, noise] for weights, intercept, noise in _CHOICES])
LOG_PRIOR = np.array([INTERCEPTS[intercept] for _, intercept, _ in _CHOICES])


def _mean_model(features: Array, widths: Indices, targets: Array) -> Array:
    """[trial, …] as a row of MODELS: their mean, by a tempered posterior."""
    (trials, l, K), edges = targets.shape, pairwise([0, *widths.cumsum()])
    grams = [features[..., a:b] @ features[..., a:b].mT for a, b in edges]
    terms = np.stack(np.broadcast_arrays(*grams, np.ones((l, l)), np.eye(l)), axis=1)
    covariance = (MODELS @ terms.reshape(trials, -1, l * l)).reshape(trials, -1, l, l)
    fit = (np.linalg.solve(covariance, targets[:, None]) * targets[:, None]).sum(axis=(2, 3))
    log_likelihood = -(fit + (K - 1) * np.linalg.slogdet(covariance)[1]) / 2
    # The K − 1 targets of a label are not independent, so they count as √(K − 1).
    return softmax(log_likelihood / np.sqrt(K - 1) + LOG_PRIOR, axis=1) @ MODELS


class Regression:
    """Stage 2 in several trials, from the labels' features [trial, label, feature]."""

    def __init__(self, features: Array, widths: Indices, labels: Indices, K: int) -> None:
        self.given = one_hot(labels, K)
        self.targets = np.sqrt(K) * (self.given - np.float64(1 / K))
        model = _mean_model(features[:, :MOST_WEIGHING], widths, self.targets[:, :MOST_WEIGHING])
        self.kernel_weights = model[:, :-2]
        self.intercept, self.noise = model[:, -2:-1, None], model[:, -1:, None]
        self._feature_weights = self.kernel_weights.repeat(widths, axis=1).astype(np.float32)
        self._weighted = features * self._feature_weights[:, None]
        gram = self._weighted @ features.mT + self.intercept
        self._precision = np.linalg.inv(gram + self.noise * np.eye(labels.shape[1]))
        self._dual = self._precision @ self.targets

    def means(self, features: Array) -> Array:
        """[trial, class, row], from features[row, feature]. The greatest names the class."""
        slopes = self._dual.mT.astype(np.float32) @ self._weighted
        return slopes @ features.T + self.intercept * self._dual.sum(axis=1)[..., None]

    def _sharpness(self, usual: float) -> Array:
        """[β, trial]: its posterior, by how well each label is predicted from the others."""
        precision = np.diagonal(self._precision, axis1=1, axis2=2)[..., None]
        held_out = (self.targets - self._dual / precision) * np.sqrt(precision)
        counted = self.given * (self.given.sum(axis=1, keepdims=True) > 1)  # not a class's only one
        fits = [(log_softmax(b * held_out, axis=2) * counted).sum(axis=(1, 2)) for b in SHARPNESSES]
        log_prior = -((np.log(SHARPNESSES / usual) / SHARPNESS_SPREAD) ** 2) / 2
        return softmax(np.array(fits) + log_prior[:, None], axis=0)

    def probabilities(self, features: Array, *, are_embeddings: bool = False) -> Array:
        """[trial, class, row]"""
        features = features.astype(float)  # or a row's last digits depend on its place
        shared = self._weighted @ features.T + self.intercept
        prior = (self._feature_weights @ np.square(features).T)[:, None] + self.intercept
        variance = prior - (shared * (self._precision @ shared)).sum(axis=1, keepdims=True)
        scores = self._dual.mT @ shared / np.sqrt(variance.clip(min=0) + self.noise)
        posterior = self._sharpness(EMBEDDINGS_SHARPNESS if are_embeddings else USUAL_SHARPNESS)
        total = np.zeros(scores.shape)
        for sharpness, chance in zip(SHARPNESSES, posterior, strict=True):
            total += chance[:, None, None] * softmax(sharpness * scores, axis=1)
        return total


def _stage1(split: Split) -> tuple[Array, Array, Indices, Array]:
    """Return the features of the pool and of the test rows, and how many each kernel has.

    Last comes a mask of the test rows that lie too far away for any class to be preferred.
    """
    from sslmc_cli.stage1.chunks import StepCount
    from sslmc_cli.stage1.kernels import Kernels  # it loads scikit-learn
    from sslmc_cli.stage1.views import OUT_OF_RANGE, are_embeddings

    # Its views scale the columns in both ways. Under `scale: none` they keep their one unit.
    X, rng = split.pool.x, np.random.default_rng(split.seed)
    shares_scale = split.scaling.unit is None or are_embeddings(X)
    kernels = Kernels(X, split.K, shares_scale, rng, StepCount())
    test, remoteness = kernels.features(split.test.x)
    return kernels.features(X)[0], test, kernels.widths, remoteness >= OUT_OF_RANGE


class ClusterKernel(Refitted):
    """As the paper's rules do, it can name a class that has no label."""

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        pool, test, widths, is_out_of_range = split.prepared(_stage1)
        errors = []
        values = rows.shape[1] * (len(MODELS) * rows.shape[1] + widths.sum()) + split.K * len(test)
        for part in slices(len(rows), values, VALUES_AT_ONCE):
            means = Regression(pool[rows[part]], widths, labels[part], split.K).means(test)
            means[..., is_out_of_range] = 0
            errors.append(split.error_of_shares(means >= means.max(axis=1, keepdims=True) - 1e-5))
        return Outcome(np.concatenate(errors))


RULE = ClusterKernel("cluster_kernel", "Cluster kernel")
