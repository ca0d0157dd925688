"""Densities on the line. A region may be several intervals, or empty."""

from functools import cached_property
from typing import Self

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.mixtures.base import Cells
from sslmc_cli.mixtures.general import GeneralMixture, shares, winners

SPLIT = np.linspace(0, 1, 17)[1:-1]
ROUNDS = 10  # each narrows a boundary sixteenfold
MAX_EDGES = 200_000


class ContinuousMixture(GeneralMixture):
    def log_density(self, x: Array) -> Array:
        return np.array([distribution.logpdf(x) for distribution in self.distributions])

    @cached_property
    def quantiles(self) -> Array:
        """Points that leave little of any component's mass between neighbours."""
        count = int(np.clip(8192 // len(self.priors), 32, 512))
        tail = np.concatenate([[0], np.geomspace(1e-16, 0.02, count // 2)])
        levels = np.concatenate([tail, np.linspace(0.02, 0.5, count)[1:]])
        with np.errstate(all="ignore"):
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

    def _mass(self, edges: Array) -> Array:
        """[component, cell], with a cell beyond each end. Each tail is taken from its own side."""
        below = np.array([[0, *d.cdf(edges), 1] for d in self.distributions])
        above = np.array([[1, *d.sf(edges), 0] for d in self.distributions])
        mass = np.where(below[:, 1:] < 0.5, np.diff(below), -np.diff(above))
        return self.priors[:, None] * np.maximum(np.nan_to_num(mass), 0)

    def _cut(self, learnt: Self) -> Cells:
        edges = learnt._with_boundaries(np.union1d(self.quantiles, learnt.quantiles))
        inside = np.concatenate([edges[:1], edges[:-1] / 2 + edges[1:] / 2, edges[-1:]])
        mass = self._mass(edges)
        learnt_mass = mass if learnt is self else learnt._mass(edges)
        return Cells(mass, learnt_mass, shares(learnt.log_joint(inside)))
