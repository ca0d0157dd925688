"""One-dimensional Gaussians that share a variance: the paper's model, all in closed form."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import ndtr, ndtri

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Cells, Mixture, Scored
from sslmc_cli.models.general import ConditionalSampler

if TYPE_CHECKING:
    from sslmc_cli.models.general import GeneralMixture

# The limits within which float32 is precise enough. Distances are in units of σ.
FLOAT32_MAX_COMPONENTS = 32
FLOAT32_MIN_GAP = 0.01
FLOAT32_MAX_MEAN = 50

FEW_COMPONENTS = 8  # with more, scores are faster as one matrix product
FEW_EDGES = 64  # with more, a binary search is faster than comparing with each edge


def normal_mass(lower: Array | float, upper: Array | float) -> Array:
    """Return Φ(upper) − Φ(lower), computed in the left tail, where Φ keeps its precision."""
    side = np.where(lower > 0, -1.0, 1.0)
    return side * (ndtr(side * upper) - ndtr(side * lower))


def truncated_normal(lower: Array, upper: Array, rng: np.random.Generator) -> Array:
    """Draw a standard normal between each lower and upper, by inverting Φ in its left tail."""
    side = np.where(lower > 0, -1.0, 1.0)
    start, stop = ndtr(side * lower), ndtr(side * upper)
    level = start + rng.random(lower.shape) * (stop - start)
    level = level.clip(5e-324, 1 - 2.0**-53)  # the floats next to 0 and 1, where Φ⁻¹ is finite
    return (side * ndtri(level)).clip(lower, upper)


@lru_cache(maxsize=1)
def _class_given_region(true: "GaussianLine", learnt: "GaussianLine") -> ConditionalSampler:
    """Build a sampler of the class, with a row for each region, or each region and trial."""
    return ConditionalSampler(true.region_mass(learnt).reshape(len(true.means), -1).T)


class GaussianLine(Mixture):
    """Gaussians on the line with one σ. The means increase, and are in units of the true σ.

    A model learnt anew in each trial has means and priors [K, trial] and sigma [trial].
    """

    can_tie = False
    is_continuous_line = True
    point_shape: tuple[int, ...] = ()

    def __init__(self, means: Array, priors: Array, sigma: Array | float = 1.0) -> None:
        self.means, self.priors, self.sigma = means, priors, sigma
        self.centre = means.mean(axis=0)
        # log(η_j f_j(x)) is a line in x once the term in x², common to all j, is dropped.
        offsets = means - self.centre
        self.slopes = offsets / sigma**2
        self.intercepts = np.log(priors / priors.max(axis=0)) - offsets * self.slopes / 2
        self.dtype = np.float32 if self._fits_single_precision() else np.float64

    def _fits_single_precision(self) -> bool:
        """Return whether the means are moderate enough to score points in float32.

        Rounding then misjudges only an assignment that all but ties with the best.
        """
        if self._is_per_trial or len(self.means) > FLOAT32_MAX_COMPONENTS:
            return False
        smallest_gap, farthest_mean = np.diff(self.means).min(), np.abs(self.means).max()
        return bool(smallest_gap >= FLOAT32_MIN_GAP and farthest_mean <= FLOAT32_MAX_MEAN)

    @property
    def centres(self) -> Array:
        return self.means

    @property
    def _is_per_trial(self) -> bool:
        return self.means.ndim > 1

    def for_trials(self, trials: slice | Indices) -> Self:
        if not self._is_per_trial:
            return self
        sigma = np.broadcast_to(self.sigma, self.centre.shape)
        return type(self)(self.means[:, trials], self.priors[:, trials], sigma[trials])

    def shifted_left(self, bias: float) -> "GaussianLine":
        """Return a copy of the model with every mean lowered by `bias`."""
        shifted = GaussianLine(self.means, self.priors, self.sigma)
        # The lines are kept: recomputed, they would lose a small δ beside a large bias.
        shifted.means, shifted.centre = self.means - bias, self.centre - bias
        shifted.dtype = self.dtype if abs(bias) <= FLOAT32_MAX_MEAN else np.float64
        return shifted

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        """Draw one point from each given class. The means must be the true model's: 0, δ, 2δ, …"""
        x: Array = np.multiply(classes, self.dtype(self.means[1]), dtype=self.dtype)
        x += rng.standard_normal(classes.shape, dtype=np.float32)
        return x

    def draw_in_regions(
        self, learnt: Self, regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """Draw a labelled point in each given region: a class, then a truncated normal."""
        rows = regions.astype(np.intp)
        if learnt._is_per_trial:
            rows = rows * rows.shape[1] + np.arange(rows.shape[1])
        classes = _class_given_region(self, learnt).draw(rows, rng)
        lower, upper = learnt.edges[:-1].ravel()[rows], learnt.edges[1:].ravel()[rows]
        means = self.means[classes]
        x = means + truncated_normal(lower - means, upper - means, rng)
        return classes.astype(np.min_scalar_type(len(self.means))), x

    def _per_component(self, values: Array) -> Array:
        """Reshape values to [component, 1, trial], to broadcast against x[label, trial]."""
        return values.reshape(len(values), 1, -1).astype(self.dtype)

    @property
    def _has_many_components(self) -> bool:
        """Whether the model has many components, which all trials share."""
        return not self._is_per_trial and len(self.means) > FEW_COMPONENTS

    def log_joint(self, x: Array) -> Array:
        """Score points by log(η_j f_j(x)) up to a constant, as [component, label, trial]."""
        if self._has_many_components:
            # The scores lie in memory as [trial, label, component], as the solvers read them.
            powers = np.ones((2, x.size), self.dtype)
            powers[0] = x.T.ravel() - self.dtype(self.centre)
            lines = powers.T @ np.array([self.slopes, self.intercepts], self.dtype)
            return lines.reshape(*x.T.shape, -1).T
        lines = self._per_component(self.slopes) * (x - np.asarray(self.centre, self.dtype))
        lines += self._per_component(self.intercepts)
        return lines

    @cached_property
    def edges(self) -> Array:
        """The regions' boundaries: region j is (edges[j], edges[j + 1]].

        The region of a component with a small weight can be empty.
        """
        K = len(self.means)
        lower = np.full((K + 1, *self.means.shape[1:]), np.inf)
        lower[0] = -np.inf
        for j in range(1, K):
            slope_gaps = np.maximum(self.slopes[j] - self.slopes[:j], 1e-300)
            lower[j] = ((self.intercepts[:j] - self.intercepts[j]) / slope_gaps).max(axis=0)
        # Line j overtakes all earlier lines at lower[j], unless a later one has done so first.
        return np.minimum.accumulate(lower[::-1])[::-1] + self.centre

    def region(self, x: Array, scored: Scored, rng: np.random.Generator) -> Indices:
        """Return each point's region, which is the number of boundaries to its left."""
        if self._has_many_components and len(self.means) > FEW_EDGES:
            return np.searchsorted(self.edges[1:-1], x).astype(np.min_scalar_type(len(self.means)))
        with np.errstate(over="ignore"):
            beyond = x > self._per_component(self.edges[1:-1])
        return beyond.view(np.uint8).sum(axis=0, dtype=np.uint8)

    def region_mass(self, learnt: Self) -> Array:
        """Return mass[c, j] = P(class c, x in region j of the learnt model)."""
        class_shape = (-1,) + (1,) * learnt.edges.ndim
        z = learnt.edges - self.means.reshape(class_shape)
        return self.priors.reshape(class_shape) * normal_mass(z[:, :-1], z[:, 1:])

    def mass_outside(self, lower: Array, upper: Array) -> Array:
        """Return P(class c, x < lower[c] or x > upper[c]), as [class, ...]."""
        return (self.priors * (ndtr(lower.T - self.means) + ndtr(self.means - upper.T))).T

    def expected_log_joint(self, learnt: Self) -> Array:
        """Return [class, component]: the mean that one label adds to PC_SSL's scores.

        The scores are linear in x, so their mean is their value at the class's mean.
        """
        class_shape = (-1,) + (1,) * learnt.means.ndim
        at_means = learnt.slopes * (self.means.reshape(class_shape) - learnt.centre)
        return self.priors.reshape(class_shape) * (at_means + learnt.intercepts)

    def log_bhattacharyya(self) -> Array:
        return -(np.subtract.outer(self.means, self.means) ** 2) / 8

    @cached_property
    def general(self) -> "GeneralMixture":
        """The same model, integrated numerically. It needs scipy.stats, which is slow to import."""
        from scipy.stats import norm

        from sslmc_cli.models.continuous import ContinuousMixture

        return ContinuousMixture([norm(mean, self.sigma) for mean in self.means], self.priors)

    def cells(self, learnt: Self) -> Cells:
        return self.general.cells(learnt.general)
