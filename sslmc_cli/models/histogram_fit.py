"""Gaussians that share a variance, fitted to a histogram in each trial."""

from dataclasses import dataclass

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
