"""Gaussians with full covariances. Their regions are weighed by quasi-Monte Carlo."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.linalg import eigvalsh
from scipy.special import softmax

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Cells
from sslmc_cli.models.general import GeneralMixture
from sslmc_cli.models.quadrature import Quadrature, quadrature_for
from sslmc_cli.models.tilting import Gaussian


@lru_cache(maxsize=2)
def _quadrature(true: "MultivariateMixture", learnt: "MultivariateMixture") -> Quadrature:
    with np.errstate(all="ignore"):
        return quadrature_for(true, learnt)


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
    def gaussians(self) -> list[Gaussian]:
        return [Gaussian(d.mean, np.linalg.cholesky(d.cov)) for d in self.distributions]

    def _cut(self, learnt: Self) -> Cells:
        quadrature = _quadrature(self, learnt)
        believed = quadrature.mass.sum(axis=0) * softmax(quadrature.believed, axis=0)
        return Cells(quadrature.mass, believed, quadrature.share)

    def region_mass_stderr(self, learnt: Self) -> float:
        # A wrong model's error is a difference of masses near 1, which rounding limits.
        return _quadrature(self, learnt).stderr + (0 if learnt is self else 2.0**-53)

    def _cell_points(self, learnt: Self) -> Array:
        return _quadrature(self, learnt).x

    def _log_overlaps(self) -> Array:
        result = np.zeros((len(self.priors), len(self.priors)))
        for (i, f), (j, g) in combinations(enumerate(self.distributions), 2):
            result[i, j] = result[j, i] = _log_overlap(f, g)
        return result
