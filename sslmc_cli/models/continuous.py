"""Mixtures of continuous densities on the line. A region may be several intervals, or empty."""

from functools import cached_property, lru_cache
from typing import Self
from warnings import catch_warnings

import numpy as np
from scipy.special import logsumexp

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Cells
from sslmc_cli.models.general import GeneralMixture, shares, winners
from sslmc_cli.models.overlap import log_overlaps, refined_atoms

SPLIT = np.linspace(0, 1, 17)[1:-1]  # where a cell is cut, as fractions of its width
ROUNDS = 10  # each narrows a boundary sixteenfold
MAX_EDGES = 200_000
QUANTILE_BUDGET = 8192  # divided by K, this is the number of levels in each half of a component
TAIL_LEVEL = 0.02  # below this probability, the levels are spaced geometrically
FARTHEST = 1e300  # stands in for an infinite edge


@lru_cache(maxsize=2)
def _edges(true: "ContinuousMixture", learnt: "ContinuousMixture") -> Array:
    """Return the cells' edges: both models' quantiles, refined at the learnt regions' borders."""
    return learnt._with_boundaries(np.union1d(true.quantiles, learnt.quantiles))


@lru_cache(maxsize=1)
def _tails_at_edges(true: "ContinuousMixture", learnt: "ContinuousMixture") -> tuple[Array, Array]:
    """Return each true component's probability below and above each edge of the cells."""
    return true._tails(_edges(true, learnt))


class ContinuousMixture(GeneralMixture):
    """A mixture of continuous SciPy distributions on the line. Its cells are intervals."""

    is_continuous_line = True

    def log_density(self, x: Array) -> Array:
        return np.array([distribution.logpdf(x) for distribution in self.distributions])

    @cached_property
    def quantiles(self) -> Array:
        """Sorted points that leave little of any component's mass between neighbours."""
        count = int(np.clip(QUANTILE_BUDGET // len(self.priors), 32, 512))
        tail_levels = np.concatenate([[0], np.geomspace(1e-16, TAIL_LEVEL, count // 2)])
        levels = np.concatenate([tail_levels, np.linspace(TAIL_LEVEL, 0.5, count)[1:]])
        # They only cut the line, so SciPy's complaints about their precision do not matter.
        with np.errstate(all="ignore"), catch_warnings(action="ignore", category=RuntimeWarning):
            points = np.concatenate(
                [[*dist.ppf(levels), *dist.isf(levels)] for dist in self.distributions]
            )
        return np.unique(points[np.abs(points) < FARTHEST])

    def _unresolved(self, edges: Array) -> Array:
        """Return, for each cell, whether a boundary between regions lies or could hide in it."""
        log_joint = self.log_joint(edges)
        is_best = winners(log_joint)
        winner_changes = (is_best[:, 1:] != is_best[:, :-1]).any(axis=0)
        # A narrow region shows as a component that comes close to winning, and falls back.
        left, middle, right = log_joint[:, :-2], log_joint[:, 1:-1], log_joint[:, 2:]
        peaks = (middle >= np.maximum(left, right)) & (3 * middle > 2 * np.minimum(left, right))
        nearly_wins = (peaks & ~is_best[:, 1:-1]).any(axis=0)
        return winner_changes | np.append(nearly_wins, False) | np.append(False, nearly_wins)

    def _with_boundaries(self, edges: Array) -> Array:
        """Add edges, round by round, until they pin down the boundaries between regions."""
        for _ in range(ROUNDS):
            to_split = np.flatnonzero(self._unresolved(edges))
            if len(edges) + len(to_split) * len(SPLIT) > MAX_EDGES:
                break
            edges = np.union1d(
                edges, edges[to_split, None] + np.diff(edges)[to_split, None] * SPLIT
            )
        return edges

    def _tails(self, edges: Array) -> tuple[Array, Array]:
        """Return the probability below each edge and above it, both as [component, edge].

        The edges −∞ and ∞ are added at the ends.
        """
        below = np.array([np.r_[0, dist.cdf(edges), 1] for dist in self.distributions])
        above = np.array([np.r_[1, dist.sf(edges), 0] for dist in self.distributions])
        return below, above

    def interval_mass(self, edges: Array) -> Array:
        """Return P(component, x in cell) as [component, cell], with a cell beyond each end.

        The right half is computed from the survival function, which keeps its precision there.
        """
        below, above = self._tails(edges)
        mass = np.where(below[:, 1:] < 0.5, np.diff(below), -np.diff(above))
        return self.priors[:, None] * np.maximum(np.nan_to_num(mass), 0)

    def _cell_points(self, learnt: Self) -> Array:
        """Return each cell's midpoint. The two unbounded cells get their finite edge."""
        edges = _edges(self, learnt)
        return np.concatenate([edges[:1], edges[:-1] / 2 + edges[1:] / 2, edges[-1:]])

    def _cut(self, learnt: Self) -> Cells:
        """Cut the line into intervals, each inside one region of the learnt model."""
        edges, cell_points = _edges(self, learnt), self._cell_points(learnt)
        mass = self.interval_mass(edges)
        learnt_mass = mass if learnt is self else learnt.interval_mass(edges)
        return Cells(mass, learnt_mass, shares(learnt.log_joint(cell_points)))

    def _points_in_cells(
        self, learnt: Self, classes: Indices, cells: Indices, rng: np.random.Generator
    ) -> Array:
        """Draw a point of each given class inside each given cell, by inverting its CDF."""
        below, above = _tails_at_edges(self, learnt)
        is_left = below[classes, cells + 1] < 0.5
        start = np.where(is_left, below[classes, cells], above[classes, cells])
        stop = np.where(is_left, below[classes, cells + 1], above[classes, cells + 1])
        level = start + rng.random(cells.shape) * (stop - start)
        x = np.empty(cells.shape)
        for klass, distribution in enumerate(self.distributions):
            in_class = classes == klass
            x[in_class & is_left] = distribution.ppf(level[in_class & is_left])
            x[in_class & ~is_left] = distribution.isf(level[in_class & ~is_left])
        # Far in a tail SciPy's quantiles can be imprecise, or NaN. The point stays in its cell.
        edges = np.r_[-FARTHEST, _edges(self, learnt), FARTHEST]
        return np.fmin(np.fmax(x, edges[cells]), edges[cells + 1])

    def mass_outside(self, lower: Array, upper: Array) -> Array:
        """Return P(class c, x < lower[c] or x > upper[c]), as [class, ...]."""
        bounds = zip(self.priors, self.distributions, lower, upper, strict=True)
        with np.errstate(all="ignore"):
            return np.array(
                [prior * (dist.cdf(low) + dist.sf(high)) for prior, dist, low, high in bounds]
            )

    def _log_overlaps(self) -> Array:
        """Compute each pair of components' log Bhattacharyya coefficient, by quadrature."""
        edges, atoms = refined_atoms(self.log_density, self.quantiles)
        mass = self.interval_mass(edges) / self.priors[:, None]
        # Beside a pole the quadrature fails, and the distribution function says what it missed.
        inner_mass, log_summed = mass[:, 1:-1], logsumexp(atoms, axis=1)
        is_off = (np.abs(np.exp(log_summed) - inner_mass) > 1e-12) & np.isfinite(log_summed)
        atoms += np.where(is_off, np.log(inner_mass) - log_summed, 0)[:, None]
        outer_atoms = np.log(mass[:, [0, -1]])  # the two cells beyond the ends
        return log_overlaps(np.hstack([atoms.reshape(len(atoms), -1), outer_atoms]))
