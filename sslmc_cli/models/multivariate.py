"""Gaussians with full covariances. The mass of their regions comes from quasi-Monte Carlo."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.linalg import eigvalsh
from scipy.special import softmax

from sslmc_cli.arrays import Array
from sslmc_cli.models.base import Cells
from sslmc_cli.models.general import GeneralMixture
from sslmc_cli.models.quadrature import Quadrature, quadrature_for
from sslmc_cli.models.tilting import Gaussian


@lru_cache(maxsize=2)
def _quadrature(true: "MultivariateMixture", learnt: "MultivariateMixture") -> Quadrature:
    """Build and cache the weighted points that measure the learnt model's regions."""
    with np.errstate(all="ignore"):
        return quadrature_for(true, learnt)


def _log_overlap(f: Any, g: Any) -> float:
    """Return the log Bhattacharyya coefficient of two multivariate Gaussians, in closed form."""
    pooled_cov, mean_gap = (f.cov + g.cov) / 2, f.mean - g.mean
    covariance_term = 0.0
    if not np.array_equal(f.cov, g.cov):
        log_det_f, log_det_g, log_det_pooled = np.linalg.slogdet([f.cov, g.cov, pooled_cov])[1]
        covariance_term = (log_det_f + log_det_g) / 4 - log_det_pooled / 2
        if covariance_term > -1e-4:  # the determinants nearly cancel, so use a precise form
            contrasts = eigvalsh((f.cov - g.cov) / 2, pooled_cov)
            covariance_term = np.log1p(-(contrasts**2)).sum() / 4
    return covariance_term - mean_gap @ np.linalg.solve(pooled_cov, mean_gap) / 8


class MultivariateMixture(GeneralMixture):
    """A mixture of multivariate Gaussians. Each node of its quadrature is a cell."""

    def __init__(self, distributions: Sequence[Any], priors: Array) -> None:
        super().__init__(distributions, priors)
        self.point_shape = (distributions[0].dim,)

    def log_density(self, x: Array) -> Array:
        points = x.reshape(-1, x.shape[-1])
        return np.array(
            [np.reshape(dist.logpdf(points), x.shape[:-1]) for dist in self.distributions]
        )

    @cached_property
    def centres(self) -> Array:
        return np.array([dist.mean for dist in self.distributions])

    @cached_property
    def gaussians(self) -> list[Gaussian]:
        return [Gaussian(dist.mean, np.linalg.cholesky(dist.cov)) for dist in self.distributions]

    @property
    def quadrature(self) -> Quadrature:
        """The weighted points that measure this model's regions."""
        return _quadrature(self, self)

    def _cut(self, learnt: Self) -> Cells:
        """Make a cell of each node of the quadrature."""
        quadrature = _quadrature(self, learnt)
        learnt_mass = quadrature.mass.sum(axis=0) * softmax(quadrature.learnt_log_joint, axis=0)
        return Cells(quadrature.mass, learnt_mass, quadrature.share)

    def region_mass_stderr(self, learnt: Self) -> float:
        # A wrong model's error is a difference of masses near 1, which rounding limits.
        return _quadrature(self, learnt).stderr + (0 if learnt is self else 2.0**-53)

    def _cell_points(self, learnt: Self) -> Array:
        """Return the quadrature's nodes, as [node, axis]."""
        return _quadrature(self, learnt).x

    def _log_overlaps(self) -> Array:
        """Compute the log Bhattacharyya coefficient of each pair of components."""
        overlaps = np.zeros((len(self.priors), len(self.priors)))
        for (i, f), (j, g) in combinations(enumerate(self.distributions), 2):
            overlaps[i, j] = overlaps[j, i] = _log_overlap(f, g)
        return overlaps
