"""Distributions on counts, or on a finite table of values. Each value is a cell."""

from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError
from sslmc_cli.models.base import Cells, bayes_error
from sslmc_cli.models.general import GeneralMixture, shares
from sslmc_cli.models.overlap import log_overlaps

MAX_VALUES = 1 << 23  # values times components
TINY_MASS = 1e-10  # a mass this small may lie among the values that no component finds likely
TARGET_MISSING_MASS = 1e-12  # a component's values are widened until they miss less than this
MAX_MISSING_MASS = 1e-6  # a component whose values still miss more is refused
NEGLIGIBLE_PROBABILITY = 1e-30


class FiniteTable:
    """A distribution with probabilities p on the given values, and part of SciPy's interface."""

    def __init__(self, values: Array, p: Array) -> None:
        order = np.argsort(values)
        self.values, self.p = values[order], p[order]

    def rvs(self, size: int, random_state: np.random.Generator) -> Array:
        return random_state.choice(self.values, size, p=self.p)

    def mean(self) -> float:
        return float(self.values @ self.p)

    def logpmf(self, x: Array) -> Array:
        index = np.searchsorted(self.values, x).clip(max=len(self.values) - 1)
        return np.log(np.where(self.values[index] == x, self.p[index], 0))


def _likely_values(distribution: Any, most: int) -> Array:
    """Return the values, around the median, that hold nearly all of a distribution's mass.

    Raise InputError if that takes more than about `most` values.
    """
    if isinstance(distribution, FiniteTable):
        return distribution.values
    median, radius = distribution.median(), 16
    while True:
        values = median + np.arange(-radius, radius + 1)
        p = distribution.pmf(values)
        missing = 1 - p.sum()
        if missing < TARGET_MISSING_MASS or 4 * radius > most:
            break
        radius *= 2
    if not missing < MAX_MISSING_MASS:
        raise InputError(
            f"{distribution.dist.name} spreads over more than {most:,} values; "
            "narrow it, or use a continuous family"
        )
    return values[p > NEGLIGIBLE_PROBABILITY]


@lru_cache(maxsize=2)
def _cell_values(true: "DiscreteMixture", learnt: "DiscreteMixture") -> Array:
    """Return the values that are the cells: the true model's likely ones, as a rule.

    If the error or some region's mass is tiny, the unlikely values between them are added.
    """
    mass = true._cells_at(true.values, learnt).region_mass()
    if min(bayes_error(mass), mass.sum(axis=0).min()) > TINY_MASS:
        return true.values
    values = true._filled(np.union1d(true.values, learnt.values))
    return np.union1d(true.values, values[true._mass(values).any(axis=0)])


class DiscreteMixture(GeneralMixture):
    """A mixture of discrete distributions. Each value is a cell."""

    def log_density(self, x: Array) -> Array:
        values, index = np.unique(x, return_inverse=True)
        at_values = np.array([dist.logpmf(values) for dist in self.distributions])
        return at_values[:, index.reshape(x.shape)]

    @cached_property
    def values(self) -> Array:
        """The sorted values that are likely under at least one component."""
        most = MAX_VALUES // len(self.priors)
        by_component = [_likely_values(dist, most) for dist in self.distributions]
        values = np.unique(np.concatenate(by_component))
        if len(values) > most:
            raise InputError(
                f"together the components spread over more than {most:,} values; "
                "narrow them, or use continuous families"
            )
        return values

    def _mass(self, values: Array) -> Array:
        """Return P(component, x = value), as [component, value]."""
        return self.priors[:, None] * np.exp(self.log_density(values))

    def _filled(self, values: Array) -> Array:
        """Add the whole numbers between the values, unless there are too many of them.

        Components that are far apart overlap most in those gaps.
        """
        if np.ptp(values) >= MAX_VALUES // len(self.priors):
            return values
        return np.union1d(values, np.arange(np.ceil(values[0]), values[-1]))

    def _cells_at(self, values: Array, learnt: Self) -> Cells:
        """Make a cell of each value, with each class's mass scaled to sum to its prior."""
        mass = self._mass(values)
        mass *= (self.priors / mass.sum(axis=1))[:, None]
        return Cells(mass, learnt._mass(values), shares(learnt.log_joint(values)))

    def _cut(self, learnt: Self) -> Cells:
        """Make a cell of each value that holds any mass worth counting."""
        return self._cells_at(_cell_values(self, learnt), learnt)

    def _cell_points(self, learnt: Self) -> Array:
        return _cell_values(self, learnt)

    def _log_overlaps(self) -> Array:
        """Compute each pair of components' log Bhattacharyya coefficient, as a sum over values."""
        return log_overlaps(self.log_density(self._filled(self.values)))
