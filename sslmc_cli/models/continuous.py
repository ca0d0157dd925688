"""Densities on the line. A region may be several intervals, or empty."""

from functools import cached_property, lru_cache
from typing import Self
from warnings import catch_warnings

import numpy as np
from scipy.special import logsumexp

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Cells
from sslmc_cli.models.general import GeneralMixture, shares, winners
from sslmc_cli.models.overlap import log_overlaps, refined_atoms

SPLIT = np.linspace(0, 1, 17)[1:-1]
ROUNDS = 10  # each narrows a boundary sixteenfold
MAX_EDGES = 200_000


@lru_cache(maxsize=2)
def _edges(true: "ContinuousMixture", learnt: "ContinuousMixture") -> Array:
    return learnt._with_boundaries(np.union1d(true.quantiles, learnt.quantiles))


@lru_cache(maxsize=1)
def _levels(true: "ContinuousMixture", learnt: "ContinuousMixture") -> tuple[Array, Array]:
    return true._tails(_edges(true, learnt))


class ContinuousMixture(GeneralMixture):
    is_continuous_line = True

    def log_density(self, x: Array) -> Array:
        return np.array([distribution.logpdf(x) for distribution in self.distributions])

    @cached_property
    def quantiles(self) -> Array:
        """Points that leave little of any component's mass between neighbours."""
        count = int(np.clip(8192 // len(self.priors), 32, 512))
        tail = np.concatenate([[0], np.geomspace(1e-16, 0.02, count // 2)])
        levels = np.concatenate([tail, np.linspace(0.02, 0.5, count)[1:]])
        # They only cut the line, so SciPy's complaints about their precision do not matter.
        with np.errstate(all="ignore"), catch_warnings(action="ignore", category=RuntimeWarning):
            points = np.concatenate([[*d.ppf(levels), *d.isf(levels)] for d in self.distributions])
        return np.unique(points[np.abs(points) < 1e300])

    def _unresolved(self, edges: Array) -> Array:
        """[cell]: whether a boundary between regions lies in it, or could hide there."""
        log_joint = self.log_joint(edges)
        best = winners(log_joint)
        crossed = (best[:, 1:] != best[:, :-1]).any(axis=0)
        # A narrow region shows as a component that comes close to winning, and falls back.
        left, middle, right = log_joint[:, :-2], log_joint[:, 1:-1], log_joint[:, 2:]
        peaks = (middle >= np.maximum(left, right)) & (3 * middle > 2 * np.minimum(left, right))
        grazed = (peaks & ~best[:, 1:-1]).any(axis=0)
        return crossed | np.append(grazed, False) | np.append(False, grazed)

    def _with_boundaries(self, edges: Array) -> Array:
        for _ in range(ROUNDS):
            split = np.flatnonzero(self._unresolved(edges))
            if len(edges) + len(split) * len(SPLIT) > MAX_EDGES:
                break
            edges = np.union1d(edges, edges[split, None] + np.diff(edges)[split, None] * SPLIT)
        return edges

    def _tails(self, edges: Array) -> tuple[Array, Array]:
        """[component, edge]: the probability below and above each, with −∞ and ∞ at the ends."""
        below = np.array([np.r_[0, d.cdf(edges), 1] for d in self.distributions])
        above = np.array([np.r_[1, d.sf(edges), 0] for d in self.distributions])
        return below, above

    def _mass(self, edges: Array) -> Array:
        """[component, cell], with a cell beyond each end. Each tail is taken from its own side."""
        below, above = self._tails(edges)
        mass = np.where(below[:, 1:] < 0.5, np.diff(below), -np.diff(above))
        return self.priors[:, None] * np.maximum(np.nan_to_num(mass), 0)

    def _cell_points(self, learnt: Self) -> Array:
        edges = _edges(self, learnt)
        return np.concatenate([edges[:1], edges[:-1] / 2 + edges[1:] / 2, edges[-1:]])

    def _cut(self, learnt: Self) -> Cells:
        edges, inside = _edges(self, learnt), self._cell_points(learnt)
        mass = self._mass(edges)
        learnt_mass = mass if learnt is self else learnt._mass(edges)
        return Cells(mass, learnt_mass, shares(learnt.log_joint(inside)))

    def _points_in_cells(
        self, learnt: Self, classes: Indices, cells: Indices, rng: np.random.Generator
    ) -> Array:
        below, above = _levels(self, learnt)
        is_left = below[classes, cells + 1] < 0.5
        start = np.where(is_left, below[classes, cells], above[classes, cells])
        stop = np.where(is_left, below[classes, cells + 1], above[classes, cells + 1])
        level = start + rng.random(cells.shape) * (stop - start)
        x = np.empty(cells.shape)
        for klass, distribution in enumerate(self.distributions):
            own = classes == klass
            x[own & is_left] = distribution.ppf(level[own & is_left])
            x[own & ~is_left] = distribution.isf(level[own & ~is_left])
        # Far in a tail SciPy's quantiles can be imprecise, or NaN. The point stays in its cell.
        edges = np.r_[-1e300, _edges(self, learnt), 1e300]
        return np.fmin(np.fmax(x, edges[cells]), edges[cells + 1])

    def mass_outside(self, lower: Array, upper: Array) -> Array:
        bounds = zip(self.priors, self.distributions, lower, upper, strict=True)
        with np.errstate(all="ignore"):
            return np.array([prior * (d.cdf(low) + d.sf(high)) for prior, d, low, high in bounds])

    def _log_overlaps(self) -> Array:
        edges, atoms = refined_atoms(self.log_density, self.quantiles)
        mass = self._mass(edges) / self.priors[:, None]
        # Beside a pole the quadrature fails, and the distribution function says what it missed.
        inner, summed = mass[:, 1:-1], logsumexp(atoms, axis=1)
        missed = (np.abs(np.exp(summed) - inner) > 1e-12) & np.isfinite(summed)
        atoms += np.where(missed, np.log(inner) - summed, 0)[:, None]
        return log_overlaps(np.hstack([atoms.reshape(len(atoms), -1), np.log(mass[:, [0, -1]])]))
