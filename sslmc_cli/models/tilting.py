"""Gaussians moved to where a rare event happens, for importance sampling.

The event is that one learnt component outscores another: h(x) ≥ 0, with h quadratic. A Gaussian
times exp(θ h) is again a Gaussian, and at the θ that minimises ψ(θ) = log E exp(θ h) it is centred
on the event's edge. exp ψ is then Chernoff's bound on the event's probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslmc_cli.arrays import Array

LOG_UNDERFLOW = -700
BISECTIONS = 56
MAX_TILTS = 24  # toward one region
LEAD_TOLERANCE = 0.1  # in standard deviations: a lead this near 0 needs no further tilt


@dataclass(frozen=True)
class Gaussian:
    """The law of mean + root @ z, for a standard normal z."""

    mean: Array
    root: Array

    @cached_property
    def whitener(self) -> Array:
        """The inverse of root, which maps x − mean to the standard normal z."""
        return np.linalg.inv(self.root)

    @cached_property
    def log_height(self) -> float:
        """The log density at the mean, without the constant −(d/2) log 2π."""
        return float(-np.linalg.slogdet(self.root)[1])

    def at(self, z: Array) -> Array:
        """Map standard normal points z to points of this Gaussian."""
        return self.mean + z @ self.root.T

    def log_density(self, x: Array) -> Array:
        """Return the log density at x, without the constant −(d/2) log 2π."""
        z = (x - self.mean) @ self.whitener.T
        return self.log_height - np.vecdot(z, z) / 2


@dataclass(frozen=True)
class Quadratic:
    """The function height + slope · z + z · bend · z / 2 of a standard normal z."""

    height: Array  # [...]
    slope: Array  # [..., axis]
    bend: Array  # [..., axis, axis]

    def __getitem__(self, index: int) -> "Quadratic":
        return Quadratic(self.height[index], self.slope[index], self.bend[index])

    def __sub__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(
            self.height - other.height, self.slope - other.slope, self.bend - other.bend
        )

    @property
    def standard_mean(self) -> Array:
        """The function's mean divided by its standard deviation, or 0 if it is constant."""
        mean = self.height + np.linalg.trace(self.bend) / 2
        variance = (self.slope**2).sum(axis=-1) + (self.bend**2).sum(axis=(-1, -2)) / 2
        return mean / np.sqrt(np.where(variance > 0, variance, np.inf))


def scores(source: Gaussian, learnt: Sequence[Gaussian], priors: Array) -> Quadratic:
    """Express each learnt component's log(η_j f_j) as a quadratic in the source's standard z."""
    offsets = np.array([gaussian.whitener @ (source.mean - gaussian.mean) for gaussian in learnt])
    maps = np.array([gaussian.whitener @ source.root for gaussian in learnt])
    log_heights = [gaussian.log_height for gaussian in learnt]
    heights = np.log(priors) + log_heights - np.vecdot(offsets, offsets) / 2
    return Quadratic(heights, -np.vecdot(maps.mT, offsets[:, None]), -maps.mT @ maps)


class Tilt:
    """The exponential tilt exp(θ h) that centres a standard normal on the event h ≥ 0.

    θ is found by bisection on log θ, and is at most `most`. It is 0 if the event is not rare.
    """

    def __init__(self, h: Quadratic, most: float = np.inf) -> None:
        self.height = h.height
        self.bends, self.axes = np.linalg.eigh(h.bend)
        self.slopes = np.vecdot(self.axes.mT, h.slope[..., None, :])
        # Beyond 1 / bend the tilted density has no integral.
        limit = np.minimum(most, 1 / np.maximum(self.bends[..., -1], 1e-80))
        low, high = np.full(limit.shape, -200.0), np.log(limit)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            is_too_small = self._mean(np.exp(middle)[..., None]) < 0
            low, high = np.where(is_too_small, middle, low), np.where(is_too_small, high, middle)
        self.theta = np.exp(low)

    def _mean(self, theta: Array) -> Array:
        """Return ψ′(θ), the mean of h under the tilted Gaussian."""
        variances = 1 / (1 - theta * self.bends)
        shifts = theta * self.slopes * variances
        terms = self.slopes * shifts + self.bends * (shifts**2 + variances) / 2
        return self.height + terms.sum(axis=-1)

    @property
    def _moments(self) -> tuple[Array, Array]:
        """The tilted Gaussian's means and variances, both [..., axis]."""
        variances = 1 / (1 - self.theta[..., None] * self.bends)
        return self.theta[..., None] * self.slopes * variances, variances

    @property
    def log_bound(self) -> Array:
        """ψ(θ), the log of Chernoff's bound on the event's probability."""
        shifts, variances = self._moments
        terms = shifts**2 / variances + np.log(variances)
        return self.theta * self.height + terms.sum(axis=-1) / 2

    @property
    def probability(self) -> Array:
        """The event's probability by the saddle-point approximation, good to a small factor."""
        shifts, variances = self._moments
        slopes, bends = self.slopes + self.bends * shifts, self.bends * variances
        spread = np.sqrt((slopes**2 * variances + bends**2 / 2).sum(axis=-1))
        return np.exp(self.log_bound) / (1 + np.sqrt(2 * np.pi) * self.theta * spread)

    def of(self, source: Gaussian) -> Gaussian:
        """Apply the tilt to the Gaussian in whose standard coordinates h was given."""
        shifts, variances = self._moments
        root = source.root @ self.axes
        return Gaussian(source.mean + root @ shifts, root * np.sqrt(variances))


def toward_region(
    source: Gaussian, learnt: Sequence[Gaussian], priors: Array, region: int
) -> Gaussian | None:
    """Tilt a Gaussian, one rival at a time, until the region's component outscores all others.

    Return None if the region is empty, or so unlikely that its probability underflows.
    """
    thetas, log_bound = np.zeros(len(learnt)), 0.0
    for _ in range(MAX_TILTS):
        score = scores(source, learnt, priors)
        lead = (score[region] - score).standard_mean
        # A rival that is ahead needs more tilt. One that has been overshot needs less.
        rival = int(np.where(thetas > 0, np.abs(lead), -lead).argmax())
        if lead[rival] < -LEAD_TOLERANCE:
            tilt = Tilt(score[region] - score[rival])
            thetas[rival] += tilt.theta
        elif lead[rival] > LEAD_TOLERANCE and thetas[rival] > 0:
            tilt = Tilt(score[rival] - score[region], most=thetas[rival])
            thetas[rival] -= tilt.theta
            thetas[thetas < 1e-9 * tilt.theta] = 0
        else:
            break
        log_bound += float(tilt.log_bound)
        if not log_bound > LOG_UNDERFLOW:
            return None
        source = tilt.of(source)
    return source
