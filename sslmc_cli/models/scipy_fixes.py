"""Replacements for SciPy's continuous distributions whose draws are wrong or quantiles slow."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.optimize.elementwise import bracket_root, find_root

from sslmc_cli.arrays import Array

# SciPy wraps their draws around the circle after adding loc, but not their densities.
WRAPPED = ("vonmises_line", "wrapcauchy")


def _lacks(family: Any, method: str) -> bool:
    """Return whether a family leaves this method to SciPy's generic, slow implementation."""
    return getattr(type(family), method) is getattr(stats.rv_continuous, method)


def needs_fixing(family: Any) -> bool:
    """Return whether SciPy draws wrongly from a family, or has no formula for its quantiles."""
    return family.name in WRAPPED or _lacks(family, "_ppf")


class FixedDistribution:
    """A frozen distribution that draws at loc 0, and finds many quantiles in one search."""

    def __init__(self, family: Any, loc: float = 0.0, scale: float = 1.0, **shapes: float) -> None:
        self.family, self.loc, self.scale = family, loc, scale
        self.standard, distribution = family(**shapes), family(loc=loc, scale=scale, **shapes)
        self.logpdf, self.cdf, self.sf = distribution.logpdf, distribution.cdf, distribution.sf
        self.support, self.mean = distribution.support, distribution.mean

    def _root(self, rising: Callable[[Array, Array], Array], level: ArrayLike) -> Array:
        """Solve rising(x, level) = 0 for x at every level at once. `rising` increases with x."""
        low, high = self.standard.support()
        start = (max(low, -1.0), min(high, max(low, 0.0) + 1))
        bracket = bracket_root(rising, *start, args=(level,)).bracket
        return find_root(rising, bracket, args=(level,), tolerances={"xrtol": 1e-13}).x

    def _quantiles(self, level: ArrayLike, *, from_above: bool) -> Array:
        """Return the x that has probability `level` below it, or above it if `from_above`."""
        level = np.asarray(level)
        low, high = self.standard.support()
        x = np.full(level.shape, high if from_above else low)
        if from_above:
            x[level > 0] = self._root(lambda x, q: q - self.standard.sf(x), level[level > 0])
        else:
            x[level > 0] = self._root(lambda x, q: self.standard.cdf(x) - q, level[level > 0])
        return self.loc + self.scale * x

    def ppf(self, level: ArrayLike) -> Array:
        return self._quantiles(level, from_above=False)

    def isf(self, level: ArrayLike) -> Array:
        return self._quantiles(level, from_above=True)

    def median(self) -> float:
        return float(self.ppf(0.5))

    def rvs(self, size: int, random_state: np.random.Generator) -> Array:
        """Draw random values. A family without a sampler is drawn through its quantiles."""
        if _lacks(self.family, "_rvs"):
            return self.ppf(random_state.uniform(size=size))
        return self.loc + self.scale * self.standard.rvs(size, random_state=random_state)
