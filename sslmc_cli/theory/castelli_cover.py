"""Castelli and Cover's constants, for class 1 ~ N(0, 1) with weight η, and class 2 ~ N(δ, 1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln, logit, ndtr

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.gaussian_line import normal_mass


@dataclass(frozen=True)
class TwoGaussians:
    eta: float
    delta: float

    @property
    def stream_key(self) -> str:
        """Chooses the random streams, so it must stay as released."""
        return f"TwoGaussians(eta={self.eta!r}, delta={self.delta!r})"

    def threshold(self, log_odds: Array | float) -> Array:
        """The x below which a rule that believes these odds for class 1 decides class 1."""
        return np.asarray(self.delta / 2 + log_odds / self.delta)

    @property
    def best_threshold(self) -> float:
        return float(self.threshold(logit(self.eta)))

    @property
    def bayes_error(self) -> float:
        """R*."""
        best = self.best_threshold
        return float(self.eta * ndtr(-best) + (1 - self.eta) * ndtr(best - self.delta))

    def excess(self, threshold: Array | float) -> Array:
        """From the mass between it and the best threshold, so that a tiny excess survives."""
        best, delta = self.best_threshold, self.delta
        lost = (1 - self.eta) * normal_mass(best - delta, threshold - delta)
        return lost - self.eta * normal_mass(best, threshold)

    @property
    def labelled_information(self) -> float:
        """I_l: Fisher's information on η in one label."""
        return 1 / (self.eta * (1 - self.eta))

    @cached_property
    def unlabelled_information(self) -> float:
        """I_u = E[((f₁ − f₂) / (ηf₁ + (1 − η)f₂))²], which is I_l² · Var P(class 1 | x)."""
        z, step = np.linspace(-12, 12, 4801, retstep=True)
        weight = np.exp(-(z**2) / 2) * step / np.sqrt(2 * np.pi)
        x = z + np.array([[0], [self.delta]])
        posterior = expit(logit(self.eta) - self.delta * (x - self.delta / 2))
        variance = np.array([self.eta, 1 - self.eta]) @ (posterior - self.eta) ** 2 @ weight
        return float(variance * self.labelled_information**2)

    def information(self, l: Array | int, u: int) -> Array:
        return np.asarray(l * self.labelled_information + u * self.unlabelled_information)

    @property
    def curvature(self) -> float:
        """c: the excess risk is about c·(η̂ − η)²."""
        density = np.exp(-(self.best_threshold**2) / 2) / np.sqrt(2 * np.pi)
        return float(density / (2 * self.delta * self.eta * (1 - self.eta) ** 2))

    @property
    def exponent(self) -> float:
        """D = −log(2√(η(1 − η)) ∫√(f₁f₂))."""
        return float(self.delta**2 / 8 - np.log(2 * np.sqrt(self.eta * (1 - self.eta))))

    def swap_probability(self, l: int) -> float:
        """That l labels favour the wrong correspondence, when η is known."""
        if l == 0:
            return 0.5
        k = np.arange(l + 1)
        log_binomial = gammaln(l + 1) - gammaln(k + 1) - gammaln(l - k + 1)
        chance = np.exp(log_binomial + k * np.log(self.eta) + (l - k) * np.log1p(-self.eta))
        lead = l * self.delta**2 / 2 + (2 * k - l) * logit(self.eta)
        return float(chance @ ndtr(-lead / (self.delta * np.sqrt(l))))

    def predicted_excess(self, l: int, u: int, *, known: bool) -> float:
        """Theorem 1's c / (l·I_l + u·I_u), plus Theorem 2's term for an unknown match."""
        if l == u == 0:
            return np.nan
        naming = 0 if known else (1 - 2 * self.bayes_error) * self.swap_probability(l)
        return float(self.curvature / self.information(l, u) + naming)
