"""Gaussians with full covariances. Their regions are weighed by quasi-Monte Carlo."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.linalg import eigvalsh
from scipy.special import ndtri, softmax
from scipy.stats.qmc import Sobol

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.mixtures.base import Cells
from sslmc_cli.mixtures.general import GeneralMixture, shares

REPLICATES = 16  # independent scramblings, whose spread gives the standard error


def _log_overlap(f: Any, g: Any) -> float:
    pooled, gap = (f.cov + g.cov) / 2, f.mean - g.mean
    shapes = 0.0
    if not np.array_equal(f.cov, g.cov):
        own_f, own_g, both = np.linalg.slogdet([f.cov, g.cov, pooled])[1]
        shapes = (own_f + own_g) / 4 - both / 2
        if shapes > -1e-4:  # the determinants have cancelled
            contrasts = eigvalsh((f.cov - g.cov) / 2, pooled)
            shapes = np.log1p(-(contrasts**2)).sum() / 4
    return shapes - gap @ np.linalg.solve(pooled, gap) / 8


class MultivariateMixture(GeneralMixture):
    def __init__(self, distributions: Sequence[Any], priors: Array) -> None:
        super().__init__(distributions, priors)
        self.point_shape = (distributions[0].dim,)

    def log_density(self, x: Array) -> Array:
        points = x.reshape(-1, x.shape[-1])
        return np.array([np.reshape(d.logpdf(points), x.shape[:-1]) for d in self.distributions])

    @cached_property
    def centres(self) -> Array:
        return np.array([d.mean for d in self.distributions])

    @cached_property
    def _nodes(self) -> Array:
        """[replicate, component, point, axis]: the same for every run of one model."""
        K, (dimension,) = len(self.priors), self.point_shape
        power = int(np.clip(np.log2(2**18 / (K * max(K, dimension))), 2, 13))
        rng = np.random.default_rng(0)
        unit = np.array([Sobol(dimension, rng=rng).random_base2(power) for _ in range(REPLICATES)])
        z = ndtri(unit + 2.0**-31)
        return np.stack([d.mean + z @ np.linalg.cholesky(d.cov).T for d in self.distributions], 1)

    def _cut(self, learnt: Self) -> Cells:
        points = self._nodes
        weight = np.broadcast_to(self.priors[:, None], points.shape[:-1]).ravel()
        x = points.reshape(-1, *self.point_shape)
        # A point counts for every class by its posterior, which is smoother than its own class.
        mass = weight * softmax(self.log_joint(x), axis=0)
        mass *= (self.priors / mass.sum(axis=1))[:, None]
        believed = learnt.log_joint(x)
        return Cells(mass, mass.sum(axis=0) * softmax(believed, axis=0), shares(believed))

    def region_mass_stderr(self, learnt: Self) -> float:
        cells, shape = self.cells(learnt), (len(self.priors), REPLICATES, -1)
        mass = np.einsum("crg,jrg->rcj", cells.true_mass.reshape(shape), cells.share.reshape(shape))
        mass *= self.priors[:, None] / mass.sum(axis=2, keepdims=True)
        return float((mass.std(axis=0, ddof=1) / np.sqrt(REPLICATES)).max(axis=1).sum())

    def _points_in_cells(
        self, learnt: Self, classes: Indices, cells: Indices, rng: np.random.Generator
    ) -> Array:
        return self._nodes.reshape(-1, *self.point_shape)[cells]

    def _log_overlaps(self) -> Array:
        result = np.zeros((len(self.priors), len(self.priors)))
        for (i, f), (j, g) in combinations(enumerate(self.distributions), 2):
            result[i, j] = result[j, i] = _log_overlap(f, g)
        return result
