"""Mixtures of any distributions. A subclass says how to cut its sample space into cells."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import TIE_TOLERANCE, Cells, Mixture, Scored

# What a label scores under a component that cannot produce it. The assignment with the fewest
# impossible labels wins, and the possible labels decide among those.
IMPOSSIBLE = -1e6
RARE, FADED = 1e-6, 0.02  # tails that rare may hold this share of a mean, if it is to be trusted


class ConditionalSampler:
    """An item given a row, in proportion to weights[row, item]. A row of zeros is never asked."""

    def __init__(self, weights: Array) -> None:
        # Row r owns the whole numbers from r · span, and shares them out among its items.
        self.span = 1 << (62 - len(weights).bit_length())
        below = weights.cumsum(axis=1)
        below /= np.where(below[:, -1:] > 0, below[:, -1:], 1)
        ends = (below * self.span).astype(np.int64)
        rows, self.items = np.nonzero(np.diff(ends, prepend=0))
        self.ends = rows * self.span + ends[rows, self.items]

    def draw(self, rows: Indices, rng: np.random.Generator) -> Indices:
        tickets = rows.astype(np.int64) * self.span + rng.integers(self.span, size=rows.shape)
        return self.items[np.searchsorted(self.ends, tickets, side="right")]


def relative_to_best(log_values: Array) -> Array:
    """[component, ...] made finite. Where every density is zero, all components tie."""
    finite = np.nan_to_num(log_values, nan=-1e300, neginf=-1e300, posinf=1e300)
    return np.maximum(finite - finite.max(axis=0), IMPOSSIBLE)


def winners(log_joint: Array) -> Array:
    return log_joint >= -TIE_TOLERANCE


def shares(log_joint: Array) -> Array:
    best = winners(log_joint)
    return best / best.sum(axis=0)


def random_region(log_joint: Array, rng: np.random.Generator) -> Indices:
    """A point where components tie falls in one of their regions at random."""
    best = winners(log_joint)
    tied = best.sum(axis=0) > 1
    region = best.argmax(axis=0).astype(np.min_scalar_type(len(best) - 1))
    region[tied] = (best[:, tied] + rng.random((len(best), int(tied.sum())))).argmax(axis=0)
    return region


def _has_a_mean(mass: Array, size: Array) -> bool:
    """Of a quantity with these sizes and chances: P(size > s)·s must fade as s grows."""
    order = np.argsort(-size)
    beyond = mass[order].cumsum()
    weight = beyond * size[order]
    return bool(weight[beyond < RARE].max(initial=0) <= FADED * weight.max())


@lru_cache(maxsize=1)
def _region_tables(
    true: "GeneralMixture", learnt: "GeneralMixture"
) -> tuple[ConditionalSampler, ...]:
    """A cell given a region, and a class given a cell."""
    cells = true.cells(learnt)
    return ConditionalSampler(cells.share * cells.true_mass.sum(axis=0)), ConditionalSampler(
        cells.true_mass.T
    )


class GeneralMixture(Mixture):
    can_tie = True
    point_shape: tuple[int, ...] = ()

    def __init__(self, distributions: Sequence[Any], priors: Array) -> None:
        self.distributions, self.priors = distributions, priors
        self._last_cells: tuple[Self, Cells] | None = None

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """[component, ...]: log f_j(x), which may be infinite."""

    @abstractmethod
    def _cut(self, learnt: Self) -> Cells: ...

    @abstractmethod
    def _cell_points(self, learnt: Self) -> Array:
        """A point of each cell of _cut."""

    def _points_in_cells(
        self, learnt: Self, classes: Indices, cells: Indices, rng: np.random.Generator
    ) -> Array:
        """A point of each class, given that it lies in that cell of _cut."""
        return self._cell_points(learnt)[cells]

    @abstractmethod
    def _log_overlaps(self) -> Array:
        """What log_bhattacharyya returns."""

    @cached_property
    def centres(self) -> Array:
        with np.errstate(all="ignore"):
            means = [(d, d.mean()) for d in self.distributions]
            return np.array([mean if np.isfinite(mean) else d.median() for d, mean in means])

    def cells(self, learnt: Self) -> Cells:
        if self._last_cells is None or self._last_cells[0] is not learnt:
            with np.errstate(all="ignore"):
                self._last_cells = learnt, self._cut(learnt)
        return self._last_cells[1]

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        x = np.empty(classes.shape + self.point_shape)
        for klass, distribution in enumerate(self.distributions):
            chosen = classes == klass
            if count := int(chosen.sum()):
                with np.errstate(over="ignore"):
                    points = distribution.rvs(size=count, random_state=rng)
                x[chosen] = np.reshape(points, (count, *self.point_shape))
        return x

    def draw_in_regions(
        self, learnt: Self, regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        cell_given_region, class_given_cell = _region_tables(self, learnt)
        cells = cell_given_region.draw(regions, rng)
        classes = class_given_cell.draw(cells, rng).astype(np.min_scalar_type(len(self.priors)))
        with np.errstate(all="ignore"):
            return classes, self._points_in_cells(learnt, classes, cells, rng)

    def log_joint(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return relative_to_best((self.log_density(x).T + np.log(self.priors)).T)

    def region(self, x: Array, scored: Scored, rng: np.random.Generator) -> Indices:
        return random_region(scored(), rng)

    def region_mass(self, learnt: Self) -> Array:
        return self.cells(learnt).region_mass()

    def expected_log_joint(self, learnt: Self) -> Array | None:
        mass = self.cells(learnt).true_mass
        with np.errstate(all="ignore"):
            x = self._cell_points(learnt)
            logs = learnt.log_density(x)
            spread = np.where(np.isfinite(logs), logs.max(axis=0) - logs, 0).max(axis=0)
        if not all(_has_a_mean(own / own.sum(), np.nan_to_num(spread)) for own in mass):
            return None
        return mass @ learnt.log_joint(x).T

    @cached_property
    def _log_bhattacharyya(self) -> Array:
        with np.errstate(all="ignore"):
            return self._log_overlaps()

    def log_bhattacharyya(self) -> Array:
        return self._log_bhattacharyya
