"""A linear discriminant from the labels alone, for classes that overlap instead of clustering."""

import numpy as np
from scipy.special import softmax

from sslmc_cli.models.arrays import Array, Indices

FOLDS = 10


class Discriminant:
    """Its covariance is shrunk toward a sphere, so that it is defined from one label on."""

    def __init__(self, Z: Array, labels: Indices, K: int) -> None:
        member, dimension = np.eye(K)[labels], Z.shape[1]
        counts = member.sum(axis=0)
        means = member.T @ Z / np.maximum(counts, 1)[:, None]
        residuals, prior_rows = Z - means[labels], dimension / 2 + 2
        scatter = residuals.T @ residuals + prior_rows / 2 * np.eye(dimension)
        self.slopes = np.linalg.solve(scatter / (len(Z) - np.sum(counts > 0) + prior_rows), means.T)
        log_priors = np.where(counts > 0, np.log(counts + 2), -1e6)
        self.intercepts = log_priors - (means.T * self.slopes).sum(axis=0) / 2

    def predict_proba(self, Z: Array) -> Array:
        return softmax(Z @ self.slopes + self.intercepts, axis=1)


def held_out_probability(Z: Array, labels: Indices, K: int) -> Array:
    """[label]: its probability under a discriminant fitted without it."""
    probability = np.empty((len(labels), K))
    folds = np.arange(len(labels)) % FOLDS
    for fold in np.unique(folds):
        kept = folds != fold
        probability[~kept] = Discriminant(Z[kept], labels[kept], K).predict_proba(Z[~kept])
    return probability[np.arange(len(labels)), labels]
