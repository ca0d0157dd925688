"""Gaussians that share a variance, fitted to a histogram in each trial."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.arrays import Array

CELL = 0.2  # the histogram's, in units of σ
LEAST_VARIANCE = CELL**2 / 6  # the likelihood of a few occupied cells is otherwise unbounded


@dataclass
class Fit:
    means: Array  # [component, trial]
    weights: Array  # [component, trial]
    variance: Array  # [trial]

    def at(self, trials: Array) -> "Fit":
        return Fit(self.means[:, trials], self.weights[:, trials], self.variance[trials])

    def put(self, trials: Array, fit: "Fit") -> None:
        self.means[:, trials], self.weights[:, trials] = fit.means, fit.weights
        self.variance[trials] = fit.variance

    def in_order(self) -> "Fit":
        """With each trial's means increasing."""
        order = np.argsort(self.means, axis=0)
        means, weights = (np.take_along_axis(each, order, 0) for each in (self.means, self.weights))
        return Fit(means, weights, self.variance)


def responsibilities(fit: Fit, x: Array, shares: Array) -> tuple[Array, Array, Array]:
    """z and the responsibilities, both [component, trial, cell], and the mean log-likelihood."""
    z = x - fit.means[..., None]
    z /= np.sqrt(fit.variance)[:, None]
    joint = z * z
    joint *= -0.5
    joint += np.log(fit.weights)[..., None]
    top = joint.max(axis=0)
    joint -= top
    np.exp(np.maximum(joint, -60, out=joint), out=joint)
    density = joint.sum(axis=0)
    joint /= density
    return z, joint, np.vecdot(shares, np.log(density) + top) - np.log(fit.variance) / 2


def log_likelihood(fit: Fit, x: Array, shares: Array) -> Array:
    """[trial]: per point, and up to a constant."""
    return responsibilities(fit, x, shares)[2]
