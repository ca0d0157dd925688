"""Mixtures of any distributions. A subclass says how to cut its sample space into cells."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import TIE_TOLERANCE, Cells, Mixture, Scored

# What a label scores under a component that cannot produce it. The assignment with the fewest
# impossible labels wins, and the possible labels decide among those.
IMPOSSIBLE = -1e6
# A mean is trusted if the tail of probability RARE_TAIL holds at most MAX_TAIL_SHARE of it.
RARE_TAIL = 1e-6
MAX_TAIL_SHARE = 0.02


class ConditionalSampler:
    """Draws an item for a given row, in proportion to weights[row, item].

    A row of zeros must never be asked for.
    """

    def __init__(self, weights: Array) -> None:
        # Row r owns the whole numbers from r · span, and shares them out among its items.
        self.span = 1 << (62 - len(weights).bit_length())
        cumulative = weights.cumsum(axis=1)
        cumulative /= np.where(cumulative[:, -1:] > 0, cumulative[:, -1:], 1)
        ends = (cumulative * self.span).astype(np.int64)
        rows, self.items = np.nonzero(np.diff(ends, prepend=0))
        self.ends = rows * self.span + ends[rows, self.items]

    def draw(self, rows: Indices, rng: np.random.Generator) -> Indices:
        """Draw one item for each of the given rows."""
        tickets = rows.astype(np.int64) * self.span + rng.integers(self.span, size=rows.shape)
        return self.items[np.searchsorted(self.ends, tickets, side="right")]


def relative_to_best(log_values: Array) -> Array:
    """Subtract each point's best score from log_values[component, ...], and make all finite.

    The best component scores 0, and none scores below IMPOSSIBLE. Where every density is zero, all
    components tie.
    """
    finite = np.nan_to_num(log_values, nan=-1e300, neginf=-1e300, posinf=1e300)
    return np.maximum(finite - finite.max(axis=0), IMPOSSIBLE)


def winners(log_joint: Array) -> Array:
    """Mark the components that tie for the best at each point. The best must score 0."""
    return log_joint >= -TIE_TOLERANCE


def shares(log_joint: Array) -> Array:
    """Return each component's share of each point: 1/m for the m that tie for the best, or 0."""
    is_best = winners(log_joint)
    return is_best / is_best.sum(axis=0)


def random_region(log_joint: Array, rng: np.random.Generator) -> Indices:
    """Return each point's best-scoring component. Ties are broken at random."""
    is_best = winners(log_joint)
    tied = is_best.sum(axis=0) > 1
    region = is_best.argmax(axis=0).astype(np.min_scalar_type(len(is_best) - 1))
    tie_breakers = rng.random((len(is_best), int(tied.sum())))
    region[tied] = (is_best[:, tied] + tie_breakers).argmax(axis=0)
    return region


def _has_a_mean(probabilities: Array, values: Array) -> bool:
    """Judge whether a variable with these values and probabilities has a finite mean.

    It has one only if P(value > s) · s fades as s grows.
    """
    order = np.argsort(-values)
    tail_probability = probabilities[order].cumsum()
    tail_weight = tail_probability * values[order]
    far_tail_weight = tail_weight[tail_probability < RARE_TAIL].max(initial=0)
    return bool(far_tail_weight <= MAX_TAIL_SHARE * tail_weight.max())


@lru_cache(maxsize=1)
def _region_samplers(
    true: "GeneralMixture", learnt: "GeneralMixture"
) -> tuple[ConditionalSampler, ...]:
    """Build two samplers: one of a cell given its region, and one of a class given its cell."""
    cells = true.cells(learnt)
    cell_given_region = ConditionalSampler(cells.share * cells.true_mass.sum(axis=0))
    class_given_cell = ConditionalSampler(cells.true_mass.T)
    return cell_given_region, class_given_cell


class GeneralMixture(Mixture):
    """A mixture of frozen distributions, whose regions are measured by summing over cells."""

    can_tie = True
    point_shape: tuple[int, ...] = ()

    def __init__(self, distributions: Sequence[Any], priors: Array) -> None:
        self.distributions, self.priors = distributions, priors
        self._last_cells: tuple[Self, Cells] | None = None

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """Return log f_j(x) as [component, ...], without the priors. It may be infinite."""

    @abstractmethod
    def _cut(self, learnt: Self) -> Cells:
        """Cut the sample space into cells, each inside one region of the learnt model."""

    @abstractmethod
    def _cell_points(self, learnt: Self) -> Array:
        """Return one representative point for each cell that _cut makes."""

    def _points_in_cells(
        self, learnt: Self, classes: Indices, cells: Indices, rng: np.random.Generator
    ) -> Array:
        """Draw a point of each given class inside each given cell. By default a cell is a point."""
        return self._cell_points(learnt)[cells]

    @abstractmethod
    def _log_overlaps(self) -> Array:
        """Compute [i, j]: the log Bhattacharyya coefficient of each pair of components."""

    @cached_property
    def centres(self) -> Array:
        with np.errstate(all="ignore"):
            means = [(dist, dist.mean()) for dist in self.distributions]
            return np.array([mean if np.isfinite(mean) else dist.median() for dist, mean in means])

    def cells(self, learnt: Self) -> Cells:
        """Return the cells for this learnt model. The latest result is cached."""
        if self._last_cells is None or self._last_cells[0] is not learnt:
            with np.errstate(all="ignore"):
                self._last_cells = learnt, self._cut(learnt)
        return self._last_cells[1]

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        """Draw one point from each of the given classes."""
        x = np.empty(classes.shape + self.point_shape)
        for klass, distribution in enumerate(self.distributions):
            in_class = classes == klass
            if count := int(in_class.sum()):
                with np.errstate(over="ignore"):
                    points = distribution.rvs(size=count, random_state=rng)
                x[in_class] = np.reshape(points, (count, *self.point_shape))
        return x

    def draw_in_regions(
        self, learnt: Self, regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """Draw a labelled point in each given region: a cell, then a class, then a point."""
        cell_given_region, class_given_cell = _region_samplers(self, learnt)
        cells = cell_given_region.draw(regions, rng)
        classes = class_given_cell.draw(cells, rng).astype(np.min_scalar_type(len(self.priors)))
        with np.errstate(all="ignore"):
            return classes, self._points_in_cells(learnt, classes, cells, rng)

    def log_joint(self, x: Array) -> Array:
        """Score points by log(η_j f_j(x)), as [component, ...], with 0 for the best component."""
        with np.errstate(all="ignore"):
            return relative_to_best((self.log_density(x).T + np.log(self.priors)).T)

    def region(self, x: Array, scored: Scored, rng: np.random.Generator) -> Indices:
        return random_region(scored(), rng)

    def region_mass(self, learnt: Self) -> Array:
        return self.cells(learnt).region_mass()

    def expected_log_joint(self, learnt: Self) -> Array | None:
        """Return [class, component]: the mean that one label adds to PC_SSL's scores.

        Return None if the tails are so heavy that this mean does not exist.
        """
        mass = self.cells(learnt).true_mass
        with np.errstate(all="ignore"):
            x = self._cell_points(learnt)
            log_density = learnt.log_density(x)
            score_range = np.where(
                np.isfinite(log_density), log_density.max(axis=0) - log_density, 0
            ).max(axis=0)
        for class_mass in mass:
            if not _has_a_mean(class_mass / class_mass.sum(), np.nan_to_num(score_range)):
                return None
        return mass @ learnt.log_joint(x).T

    @cached_property
    def _log_bhattacharyya(self) -> Array:
        with np.errstate(all="ignore"):
            return self._log_overlaps()

    def log_bhattacharyya(self) -> Array:
        return self._log_bhattacharyya
