"""Stage 2 of `cluster_kernel`: Gaussian-process regression of the classes on the kernels.

The kernels are weighted by the labels' marginal likelihood, and the classes are regressed on the
weighted sum. docs/findings/cluster-kernel.md has the equations.
"""

from itertools import pairwise, product

import numpy as np
from scipy.special import log_softmax, softmax

from sslmc_cli.arrays import Array, Indices

# The base weights of the five clusterings' kernels, and of the three smooth kernels.
SHARES = np.array([1, 1, 1, 1, 1, 2, 2, 2]) / 11
LEAD = 0.625  # the further share of the one kernel that leads a model
NOISES = (0.05, 0.5)  # the candidate variances of a label's noise
INTERCEPTS = {0.0: 0.0, 0.5: -2.0}  # a variance, and its log prior; it lets one class be commoner
MOST_WEIGHING = 300  # the most labels that are used to weigh the models
MOST_LABELS = 2500  # the most labels that are regressed
SHARPNESSES = np.geomspace(0.2, 8, 9)  # the candidates for β, the softmax's inverse temperature
USUAL_SHARPNESS, EMBEDDINGS_SHARPNESS, SHARPNESS_SPREAD = 1.0, 1.7, 0.5  # a log-normal prior

# [model, (each kernel's weight, the intercept, the noise)], and each model's log prior.
_WEIGHTS = [SHARES, *((1 - LEAD) * SHARES + LEAD * np.eye(len(SHARES)))]
_CHOICES = list(product(_WEIGHTS, INTERCEPTS, NOISES))
MODELS = np.array([[*weights, intercept, noise] for weights, intercept, noise in _CHOICES])
LOG_PRIOR = np.array([INTERCEPTS[intercept] for _, intercept, _ in _CHOICES])


def _mean_model(features: Array, widths: Indices, targets: Array) -> Array:
    """Average the rows of MODELS by their tempered posterior, given each trial's labels.

    features is [trial, label, feature], widths counts each kernel's features, and targets is
    [trial, label, class]. For each trial, return the kernels' weights, the intercept's variance and
    the noise's variance.
    """
    trials, l, K = targets.shape
    edges = pairwise([0, *widths.cumsum()])
    grams = [features[..., start:stop] @ features[..., start:stop].mT for start, stop in edges]
    terms = np.stack(np.broadcast_arrays(*grams, np.ones((l, l)), np.eye(l)), axis=1)
    covariance = (MODELS @ terms.reshape(trials, -1, l * l)).reshape(trials, -1, l, l)
    misfit = (np.linalg.solve(covariance, targets[:, None]) * targets[:, None]).sum(axis=(2, 3))
    log_likelihood = -(misfit + (K - 1) * np.linalg.slogdet(covariance)[1]) / 2
    # The K − 1 targets of a label are not independent, so they count as √(K − 1).
    return softmax(log_likelihood / np.sqrt(K - 1) + LOG_PRIOR, axis=1) @ MODELS


class Regression:
    """A Gaussian-process regression of the classes on kernel features, in several trials.

    features[trial, label, feature] are those of the labelled rows, and labels[trial, label] are
    their classes. widths says how many features each kernel has.
    """

    def __init__(self, features: Array, widths: Indices, labels: Indices, K: int) -> None:
        """Weigh the kernels by the labels, and solve for the regression's dual coefficients."""
        self.given = np.eye(K, dtype=np.float32)[labels]  # [trial, label, class]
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
        """Return the posterior means [trial, class, row] of new rows' features[row, feature].

        A row's predicted class is the one with the greatest mean.
        """
        slopes = self._dual.mT.astype(np.float32) @ self._weighted
        return slopes @ features.T + self.intercept * self._dual.sum(axis=1)[..., None]

    def _sharpness(self, usual: float) -> Array:
        """Return the posterior [β, trial] of the softmax's inverse temperature β.

        The likelihood is how well each label is predicted from the others. `usual` is the median of
        the log-normal prior.
        """
        precision = np.diagonal(self._precision, axis1=1, axis2=2)[..., None]
        held_out = (self.targets - self._dual / precision) * np.sqrt(precision)
        # A class's only label cannot be predicted from the others, so it does not count.
        counted = self.given * (self.given.sum(axis=1, keepdims=True) > 1)
        fits = [
            (log_softmax(beta * held_out, axis=2) * counted).sum(axis=(1, 2))
            for beta in SHARPNESSES
        ]
        log_prior = -((np.log(SHARPNESSES / usual) / SHARPNESS_SPREAD) ** 2) / 2
        return softmax(np.array(fits) + log_prior[:, None], axis=0)

    def probabilities(self, features: Array, *, are_embeddings: bool = False) -> Array:
        """Return class probabilities [trial, class, row] of new rows' features[row, feature]."""
        features = features.astype(float)  # or a row's last digits depend on its place
        cross_covariance = self._weighted @ features.T + self.intercept
        prior_variance = (self._feature_weights @ np.square(features).T)[:, None] + self.intercept
        explained = cross_covariance * (self._precision @ cross_covariance)
        variance = prior_variance - explained.sum(axis=1, keepdims=True)
        scores = self._dual.mT @ cross_covariance / np.sqrt(variance.clip(min=0) + self.noise)
        posterior = self._sharpness(EMBEDDINGS_SHARPNESS if are_embeddings else USUAL_SHARPNESS)
        total = np.zeros(scores.shape)
        for sharpness, chance in zip(SHARPNESSES, posterior, strict=True):
            total += chance[:, None, None] * softmax(sharpness * scores, axis=1)
        return total
