"""Gaussians moved to where a rare event happens, for importance sampling.

The event is that one learnt component outscores another: h(x) ≥ 0, with h quadratic. A Gaussian
times exp(θ h) is again a Gaussian, and at the θ that minimises ψ(θ) = log E exp(θ h) it is centred
on the event's edge. exp ψ is then Chernoff's bound on the event's probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslmc_cli.models.arrays import Array

LOG_UNDERFLOW = -700
BISECTIONS = 56
MOST_TILTS = 24  # toward one region


@dataclass(frozen=True)
class Gaussian:
    """The law of mean + root @ z, for a standard normal z."""

    mean: Array
    root: Array

    @cached_property
    def whitener(self) -> Array:
        return np.linalg.inv(self.root)

    @cached_property
    def log_height(self) -> float:
        return float(-np.linalg.slogdet(self.root)[1])

    def at(self, z: Array) -> Array:
        return self.mean + z @ self.root.T

    def log_density(self, x: Array) -> Array:
        """Without the factor that all Gaussians of this dimension share."""
        z = (x - self.mean) @ self.whitener.T
        return self.log_height - np.vecdot(z, z) / 2


@dataclass(frozen=True)
class Quadratic:
    """height + slope · z + z · bend · z / 2, in the standard coordinates z of some Gaussian."""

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
        """Its mean over its standard deviation; 0 for a constant."""
        mean = self.height + np.linalg.trace(self.bend) / 2
        variance = (self.slope**2).sum(axis=-1) + (self.bend**2).sum(axis=(-1, -2)) / 2
        return mean / np.sqrt(np.where(variance > 0, variance, np.inf))


def scores(source: Gaussian, learnt: Sequence[Gaussian], priors: Array) -> Quadratic:
    """[component]: log(η_j f_j) of the learnt model, as the points of source see it."""
    offsets = np.array([g.whitener @ (source.mean - g.mean) for g in learnt])
    maps = np.array([g.whitener @ source.root for g in learnt])
    heights = np.log(priors) + [g.log_height for g in learnt] - np.vecdot(offsets, offsets) / 2
    return Quadratic(heights, -np.vecdot(maps.mT, offsets[:, None]), -maps.mT @ maps)


class Tilt:
    """The best θ, up to most, for one event h ≥ 0. It is 0 if the event is not rare."""

    def __init__(self, h: Quadratic, most: float = np.inf) -> None:
        self.height = h.height
        self.bends, self.axes = np.linalg.eigh(h.bend)
        self.slopes = np.vecdot(self.axes.mT, h.slope[..., None, :])
        # Beyond 1 / bend the tilted density has no integral.
        limit = np.minimum(most, 1 / np.maximum(self.bends[..., -1], 1e-80))
        low, high = np.full(limit.shape, -200.0), np.log(limit)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            falls = self._mean(np.exp(middle)[..., None]) < 0
            low, high = np.where(falls, middle, low), np.where(falls, high, middle)
        self.theta = np.exp(low)

    def _mean(self, theta: Array) -> Array:
        """ψ′(θ), the mean of h under the tilted Gaussian."""
        variances = 1 / (1 - theta * self.bends)
        shifts = theta * self.slopes * variances
        terms = self.slopes * shifts + self.bends * (shifts**2 + variances) / 2
        return self.height + terms.sum(axis=-1)

    @property
    def _moments(self) -> tuple[Array, Array]:
        """[..., axis]: the tilted Gaussian's means and variances."""
        variances = 1 / (1 - self.theta[..., None] * self.bends)
        return self.theta[..., None] * self.slopes * variances, variances

    @property
    def log_bound(self) -> Array:
        shifts, variances = self._moments
        terms = shifts**2 / variances + np.log(variances)
        return self.theta * self.height + terms.sum(axis=-1) / 2

    @property
    def probability(self) -> Array:
        """The saddle-point approximation, good to a small factor."""
        shifts, variances = self._moments
        slopes, bends = self.slopes + self.bends * shifts, self.bends * variances
        spread = np.sqrt((slopes**2 * variances + bends**2 / 2).sum(axis=-1))
        return np.exp(self.log_bound) / (1 + np.sqrt(2 * np.pi) * self.theta * spread)

    def of(self, source: Gaussian) -> Gaussian:
        shifts, variances = self._moments
        root = source.root @ self.axes
        return Gaussian(source.mean + root @ shifts, root * np.sqrt(variances))


def toward_region(
    source: Gaussian, learnt: Sequence[Gaussian], priors: Array, region: int
) -> Gaussian | None:
    """Tilted until that component outscores every other, one rival at a time. None if it cannot."""
    thetas, log_bound = np.zeros(len(learnt)), 0.0
    for _ in range(MOST_TILTS):
        score = scores(source, learnt, priors)
        lead = (score[region] - score).standard_mean
        # A rival that is ahead needs more tilt. One that has been overshot needs less.
        rival = int(np.where(thetas > 0, np.abs(lead), -lead).argmax())
        if lead[rival] < -0.1:
            tilt = Tilt(score[region] - score[rival])
            thetas[rival] += tilt.theta
        elif lead[rival] > 0.1 and thetas[rival] > 0:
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
