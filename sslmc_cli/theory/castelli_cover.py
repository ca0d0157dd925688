"""Castelli and Cover's constants and predictions, with their closed forms for two Gaussians."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln, logit, ndtr

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError
from sslmc_cli.models.gaussian_line import normal_mass

GRID_HALF_WIDTH, GRID_POINTS = 12, 4801  # for integrals over a standard normal variable
LEAST_DELTA, MOST_DELTA = 0.001, 30
CELLS = 200  # in which points are counted; they lose under 0.1% of I_u
LEAST_MASS = 1e-300  # of a cell, so that its logarithm is finite


@dataclass(frozen=True)
class BetaPrior:
    """The rule's prior on η, with a density proportional to η^(a − 1)·(1 − η)^(b − 1)."""

    a: float = 1.0
    b: float = 1.0

    @property
    def strength(self) -> float:
        """The number of labels by which this prior differs from the uniform one."""
        return abs(self.a - 1) + abs(self.b - 1)

    def log_odds(self, eta: float) -> float:
        """Return the prior's log odds for η against 1 − η, which swapped classes would need."""
        return float((self.a - self.b) * logit(eta))


@dataclass(frozen=True)
class TwoClasses(ABC):
    """The mixture of class 1, with weight eta and density f₁, and class 2, with density f₂."""

    eta: float

    @property
    @abstractmethod
    def stream_key(self) -> str:
        """The text that selects this model's random streams. Stored results depend on it."""

    @abstractmethod
    def check(self) -> None:
        """Refuse a model for which the theorems do not hold, or cannot be computed."""

    @property
    @abstractmethod
    def bayes_error(self) -> float:
        """The Bayes error R*: the least error that any rule can have."""

    @abstractmethod
    def excess_at(self, log_odds: Array | float) -> Array:
        """Return the excess risk of the rule that believes these prior log odds for class 1."""

    @property
    def labelled_information(self) -> float:
        """I_l: the Fisher information on η in one labelled point."""
        return 1 / (self.eta * (1 - self.eta))

    @property
    @abstractmethod
    def unlabelled_information(self) -> float:
        """I_u: the Fisher information on η in one unlabelled point.

        I_u = E[((f₁ − f₂) / (ηf₁ + (1 − η)f₂))²], which is I_l² · Var P(class 1 | x).
        """

    def information(self, l: Array | int, u: int) -> Array:
        """Return the Fisher information on η in l labelled and u unlabelled points."""
        return np.asarray(l * self.labelled_information + u * self.unlabelled_information)

    @property
    @abstractmethod
    def curvature(self) -> float:
        """The constant c for which an estimate η̂ has an excess risk of about c·(η̂ − η)²."""

    @property
    @abstractmethod
    def exponent(self) -> float:
        """The rate D at which the chance of swapping the classes falls, as exp(−D·l).

        D = −log(2√(η(1 − η)) ∫√(f₁f₂)).
        """

    @abstractmethod
    def swap_probability(self, l: int, prior_log_odds: float = 0.0) -> float:
        """Return the chance that l labels and the prior favour swapping the classes, given η."""

    @abstractmethod
    def max_swap_probability(self, l: Array) -> Array:
        """Bound the chance that l labels favour swapping the classes, if η were taken to be ½."""

    @property
    @abstractmethod
    def cell_masses(self) -> Array:
        """Each density's probability in each of at most CELLS cells, as [density, cell]."""

    @abstractmethod
    def draw_swap_evidence(self, l: int, class_1_labels: Array, rng: np.random.Generator) -> Array:
        """Draw the log-likelihood ratio of l labelled points for swapped densities, in each trial.

        class_1_labels holds each trial's number of labels of class 1.
        """

    def predicted_excess(self, l: int, u: int, prior: BetaPrior, *, known: bool) -> float:
        """Return the excess risk that theory predicts for l labelled and u unlabelled points.

        That is Theorem 1's c / (l·I_l + u·I_u). Unless it is `known` which class has which density,
        Theorem 2's cost of swapping them is added.
        """
        if l == u == 0:
            return np.nan
        swap_chance = 0 if known else self.swap_probability(l, prior.log_odds(self.eta))
        return float(
            self.curvature / self.information(l, u) + (1 - 2 * self.bayes_error) * swap_chance
        )


@dataclass(frozen=True)
class TwoGaussians(TwoClasses):
    """The mixture of class 1 ~ N(0, 1), with weight eta, and class 2 ~ N(delta, 1)."""

    delta: float

    @property
    def stream_key(self) -> str:
        return f"TwoGaussians(eta={self.eta!r}, delta={self.delta!r})"

    def check(self) -> None:
        if not LEAST_DELTA <= self.delta <= MOST_DELTA:
            raise InputError(f"must lie between {LEAST_DELTA} and {MOST_DELTA} here")

    def threshold(self, log_odds: Array | float) -> Array:
        """Return the x below which class 1 is decided, given prior log odds for class 1."""
        return np.asarray(self.delta / 2 + log_odds / self.delta)

    @property
    def best_threshold(self) -> float:
        """The Bayes rule's threshold: the x below which class 1 is more probable."""
        return float(self.threshold(logit(self.eta)))

    @property
    def bayes_error(self) -> float:
        best = self.best_threshold
        return float(self.eta * ndtr(-best) + (1 - self.eta) * ndtr(best - self.delta))

    def excess_at(self, log_odds: Array | float) -> Array:
        # From the mass between the two thresholds, so that a tiny excess keeps its digits.
        threshold, best, delta = self.threshold(log_odds), self.best_threshold, self.delta
        class_2_lost = (1 - self.eta) * normal_mass(best - delta, threshold - delta)
        class_1_gained = self.eta * normal_mass(best, threshold)
        return class_2_lost - class_1_gained

    @cached_property
    def unlabelled_information(self) -> float:
        z, step = np.linspace(-GRID_HALF_WIDTH, GRID_HALF_WIDTH, GRID_POINTS, retstep=True)
        weight = np.exp(-(z**2) / 2) * step / np.sqrt(2 * np.pi)
        x = z + np.array([[0], [self.delta]])  # [class, grid point]
        posterior = expit(logit(self.eta) - self.delta * (x - self.delta / 2))
        variance = np.array([self.eta, 1 - self.eta]) @ (posterior - self.eta) ** 2 @ weight
        return float(variance * self.labelled_information**2)

    @property
    def curvature(self) -> float:
        density = np.exp(-(self.best_threshold**2) / 2) / np.sqrt(2 * np.pi)
        return float(density / (2 * self.delta * self.eta * (1 - self.eta) ** 2))

    @property
    def exponent(self) -> float:
        return float(self.delta**2 / 8 - np.log(2 * np.sqrt(self.eta * (1 - self.eta))))

    def swap_probability(self, l: int, prior_log_odds: float = 0.0) -> float:
        if l == 0:
            return float(np.heaviside(-prior_log_odds, 0.5))
        k = np.arange(l + 1)  # how many labels are of class 1
        log_binomial = gammaln(l + 1) - gammaln(k + 1) - gammaln(l - k + 1)
        chance = np.exp(log_binomial + k * np.log(self.eta) + (l - k) * np.log1p(-self.eta))
        lead = l * self.delta**2 / 2 + (2 * k - l) * logit(self.eta) + prior_log_odds
        return float(chance @ ndtr(-lead / (self.delta * np.sqrt(l))))

    def max_swap_probability(self, l: Array) -> Array:
        return np.asarray(ndtr(-self.delta * np.sqrt(l) / 2))

    @property
    def cell_masses(self) -> Array:
        # The cells are fine only where the ratio of the two densities still varies.
        radius = min(self.delta / 2 + 5, 20 / self.delta)
        inner_edges = self.delta / 2 + np.linspace(-radius, radius, CELLS - 1)
        edges = np.concatenate([[-np.inf], inner_edges, [np.inf]])
        second = np.maximum(np.diff(ndtr(edges - self.delta)), LEAST_MASS)
        return np.array([second[::-1], second])  # the grid is symmetric

    def draw_swap_evidence(self, l: int, class_1_labels: Array, rng: np.random.Generator) -> Array:
        return rng.normal(-l * self.delta**2 / 2, self.delta * l**0.5, class_1_labels.shape)
