"""Castelli and Cover's constants, for class 1 ~ N(0, 1) with weight η, and class 2 ~ N(δ, 1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln, logit, ndtr

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.gaussian_line import normal_mass

GRID_HALF_WIDTH, GRID_POINTS = 12, 4801  # for integrals over a standard normal variable


@dataclass(frozen=True)
class TwoGaussians:
    """The mixture of class 1 ~ N(0, 1), with weight eta, and class 2 ~ N(delta, 1)."""

    eta: float
    delta: float

    @property
    def stream_key(self) -> str:
        """The text that selects this model's random streams. Stored results depend on it."""
        return f"TwoGaussians(eta={self.eta!r}, delta={self.delta!r})"

    def threshold(self, log_odds: Array | float) -> Array:
        """Return the x below which class 1 is decided, given prior log odds for class 1."""
        return np.asarray(self.delta / 2 + log_odds / self.delta)

    @property
    def best_threshold(self) -> float:
        """The Bayes rule's threshold: the x below which class 1 is more probable."""
        return float(self.threshold(logit(self.eta)))

    @property
    def bayes_error(self) -> float:
        """The Bayes error R*: the least error that any rule can have."""
        best = self.best_threshold
        return float(self.eta * ndtr(-best) + (1 - self.eta) * ndtr(best - self.delta))

    def excess(self, threshold: Array | float) -> Array:
        """Return the error above the Bayes error of deciding class 1 below this threshold.

        It is computed from the mass between this threshold and the best one, so that a tiny excess
        keeps its digits.
        """
        best, delta = self.best_threshold, self.delta
        class_2_lost = (1 - self.eta) * normal_mass(best - delta, threshold - delta)
        class_1_gained = self.eta * normal_mass(best, threshold)
        return class_2_lost - class_1_gained

    @property
    def labelled_information(self) -> float:
        """I_l: the Fisher information on η in one labelled point."""
        return 1 / (self.eta * (1 - self.eta))

    @cached_property
    def unlabelled_information(self) -> float:
        """I_u: the Fisher information on η in one unlabelled point.

        I_u = E[((f₁ − f₂) / (ηf₁ + (1 − η)f₂))²], which is I_l² · Var P(class 1 | x).
        """
        z, step = np.linspace(-GRID_HALF_WIDTH, GRID_HALF_WIDTH, GRID_POINTS, retstep=True)
        weight = np.exp(-(z**2) / 2) * step / np.sqrt(2 * np.pi)
        x = z + np.array([[0], [self.delta]])  # [class, grid point]
        posterior = expit(logit(self.eta) - self.delta * (x - self.delta / 2))
        variance = np.array([self.eta, 1 - self.eta]) @ (posterior - self.eta) ** 2 @ weight
        return float(variance * self.labelled_information**2)

    def information(self, l: Array | int, u: int) -> Array:
        """Return the Fisher information on η in l labelled and u unlabelled points."""
        return np.asarray(l * self.labelled_information + u * self.unlabelled_information)

    @property
    def curvature(self) -> float:
        """The constant c for which an estimate η̂ has an excess risk of about c·(η̂ − η)²."""
        density = np.exp(-(self.best_threshold**2) / 2) / np.sqrt(2 * np.pi)
        return float(density / (2 * self.delta * self.eta * (1 - self.eta) ** 2))

    @property
    def exponent(self) -> float:
        """The rate D at which the chance of swapping the classes falls, as exp(−D·l).

        D = −log(2√(η(1 − η)) ∫√(f₁f₂)).
        """
        return float(self.delta**2 / 8 - np.log(2 * np.sqrt(self.eta * (1 - self.eta))))

    def swap_probability(self, l: int) -> float:
        """Return the chance that l labels favour swapping the two classes, when η is known."""
        if l == 0:
            return 0.5
        k = np.arange(l + 1)  # how many labels are of class 1
        log_binomial = gammaln(l + 1) - gammaln(k + 1) - gammaln(l - k + 1)
        chance = np.exp(log_binomial + k * np.log(self.eta) + (l - k) * np.log1p(-self.eta))
        lead = l * self.delta**2 / 2 + (2 * k - l) * logit(self.eta)
        return float(chance @ ndtr(-lead / (self.delta * np.sqrt(l))))

    def predicted_excess(self, l: int, u: int, *, known: bool) -> float:
        """Return the excess risk that theory predicts for l labelled and u unlabelled points.

        That is Theorem 1's c / (l·I_l + u·I_u). Unless it is `known` which class has which density,
        Theorem 2's cost of swapping them is added.
        """
        if l == u == 0:
            return np.nan
        swap_cost = 0 if known else (1 - 2 * self.bayes_error) * self.swap_probability(l)
        return float(self.curvature / self.information(l, u) + swap_cost)
