"""Distributions on counts, or on a finite table of values. Each value is a cell."""

from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Cells, bayes_error
from sslmc_cli.models.general import GeneralMixture, shares
from sslmc_cli.models.overlap import log_overlaps

MAX_VALUES = 1 << 23  # values times components
TINY = 1e-10  # a mass this small may lie among the values that no component finds likely


class FiniteTable:
    """Probabilities p of the given values, with as much of SciPy's interface as is used."""

    def __init__(self, values: Array, p: Array) -> None:
        order = np.argsort(values)
        self.values, self.p = values[order], p[order]

    def rvs(self, size: int, random_state: np.random.Generator) -> Array:
        return random_state.choice(self.values, size, p=self.p)

    def mean(self) -> float:
        return float(self.values @ self.p)

    def logpmf(self, x: Array) -> Array:
        place = np.searchsorted(self.values, x).clip(max=len(self.values) - 1)
        return np.log(np.where(self.values[place] == x, self.p[place], 0))


def _likely_values(distribution: Any, most: int) -> Array:
    if isinstance(distribution, FiniteTable):
        return distribution.values
    median, radius = distribution.median(), 16
    while True:
        values = median + np.arange(-radius, radius + 1)
        p = distribution.pmf(values)
        missing = 1 - p.sum()
        if missing < 1e-12 or 4 * radius > most:
            break
        radius *= 2
    if not missing < 1e-6:
        raise InputError(f"{distribution.dist.name} spreads over more than {most:,} values")
    return values[p > 1e-30]


@lru_cache(maxsize=2)
def _cell_values(true: "DiscreteMixture", learnt: "DiscreteMixture") -> Array:
    mass = true._cells_at(true.values, learnt).region_mass()
    if min(bayes_error(mass), mass.sum(axis=0).min()) > TINY:
        return true.values
    values = true._filled(np.union1d(true.values, learnt.values))
    return np.union1d(true.values, values[true._mass(values).any(axis=0)])


class DiscreteMixture(GeneralMixture):
    def log_density(self, x: Array) -> Array:
        values, place = np.unique(x, return_inverse=True)
        return np.array([d.logpmf(values) for d in self.distributions])[:, place.reshape(x.shape)]

    @cached_property
    def values(self) -> Array:
        most = MAX_VALUES // len(self.priors)
        values = np.unique(np.concatenate([_likely_values(d, most) for d in self.distributions]))
        if len(values) > most:
            raise InputError(f"together they spread over more than {most:,} values")
        return values

    def _mass(self, values: Array) -> Array:
        return self.priors[:, None] * np.exp(self.log_density(values))

    def _filled(self, values: Array) -> Array:
        """With the whole numbers between them, where far-apart components overlap most."""
        if np.ptp(values) >= MAX_VALUES // len(self.priors):
            return values
        return np.union1d(values, np.arange(np.ceil(values[0]), values[-1]))

    def _cells_at(self, values: Array, learnt: Self) -> Cells:
        mass = self._mass(values)
        mass *= (self.priors / mass.sum(axis=1))[:, None]
        return Cells(mass, learnt._mass(values), shares(learnt.log_joint(values)))

    def _cut(self, learnt: Self) -> Cells:
        return self._cells_at(_cell_values(self, learnt), learnt)

    def _cell_points(self, learnt: Self) -> Array:
        return _cell_values(self, learnt)

    def _log_overlaps(self) -> Array:
        return log_overlaps(self.log_density(self._filled(self.values)))
