"""Gaussians with one σ on every axis, as a layout gives them.

Their scores are linear in x, and depend only on its place in the span of the means. So their
regions are integrated in at most K − 1 dimensions, however many the points have.
"""

from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy import stats

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Cells
from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.general import IMPOSSIBLE, GeneralMixture
from sslmc_cli.models.multivariate import MultivariateMixture
from sslmc_cli.models.quadrature import quadrature_for


class SphericalMixture(MultivariateMixture):
    """A mixture of Gaussians at means[class, axis], each with the covariance σ²I."""

    def __init__(self, means: Array, sigma: float, priors: Array) -> None:
        covariance = stats.Covariance.from_cholesky(sigma * np.eye(means.shape[1]))
        super().__init__([stats.multivariate_normal(mean, covariance) for mean in means], priors)
        self.means, self.sigma = means, sigma
        self.centre = means.mean(axis=0)
        # log(η_j f_j(x)) is linear in x once the term in |x|², common to all j, is dropped.
        offsets = (means - self.centre) / sigma
        self.slopes = offsets / sigma
        self.intercepts = np.log(priors) - np.vecdot(offsets, offsets) / 2

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        x = rng.standard_normal(classes.shape + self.point_shape)
        x *= self.sigma
        x += self.means[classes]
        return x

    def log_joint(self, x: Array) -> Array:
        scores = self.slopes @ (x.reshape(-1, x.shape[-1]) - self.centre).T
        scores += self.intercepts[:, None]
        scores -= scores.max(axis=0)
        return np.maximum(scores, IMPOSSIBLE, out=scores).reshape(-1, *x.shape[:-1])


Coordinates = tuple[tuple[float, ...], ...]  # [class][axis], in a form that can be hashed


@lru_cache(maxsize=2)
def _in_span(coordinates: Coordinates, priors: tuple[float, ...]) -> GeneralMixture:
    """Build the mixture with σ = 1 whose means have these coordinates. A line is exact."""
    if len(coordinates[0]) == 1:
        return ContinuousMixture([stats.norm(mean) for (mean,) in coordinates], np.array(priors))
    return SphericalMixture(np.array(coordinates), 1.0, np.array(priors))


@lru_cache(maxsize=512)
def _measured_regions(coordinates: Coordinates, priors: tuple[float, ...]) -> tuple[Array, float]:
    """Return that mixture's mass[class, region] and its standard error.

    A run needs them for a case's trials and again for its rows.
    """
    mixture = _in_span(coordinates, priors)
    if not isinstance(mixture, SphericalMixture):
        return mixture.region_mass(mixture), mixture.region_mass_stderr(mixture)
    with np.errstate(all="ignore"):
        nodes = quadrature_for(mixture, mixture)  # not cached, since they take 100 MB
    return nodes.summed_masses.sum(axis=0), nodes.stderr


class LaidOutMixture(SphericalMixture):
    """A spherical mixture that integrates its regions in the span of its means.

    The regions of any other learnt model are integrated in all dimensions.
    """

    def __init__(self, means: Array, sigma: float, priors: Array) -> None:
        super().__init__(means, sigma, priors)
        basis, steps = np.linalg.qr((means[1:] - means[0]).T)
        self.basis = basis[:, steps.any(axis=1)]  # [axis, axis of the span]; a line's has one

    @cached_property
    def _span_key(self) -> tuple[Coordinates, tuple[float, ...]]:
        """The means' coordinates in their span, in units of σ, and the priors."""
        coordinates = (self.means - self.centre) / self.sigma @ self.basis
        return tuple(map(tuple, coordinates.tolist())), tuple(self.priors.tolist())

    @property
    def in_span(self) -> GeneralMixture:
        """The same mixture without the directions that hold only noise, in units of σ."""
        return _in_span(*self._span_key)

    def cells(self, learnt: Self) -> Cells:
        return self.in_span.cells(self.in_span) if learnt is self else super().cells(learnt)

    def region_mass(self, learnt: Self) -> Array:
        if learnt is not self:
            return super().region_mass(learnt)
        return _measured_regions(*self._span_key)[0]

    def region_mass_stderr(self, learnt: Self) -> float:
        if learnt is not self:
            return super().region_mass_stderr(learnt)
        return _measured_regions(*self._span_key)[1]

    def expected_log_joint(self, learnt: Self) -> Array | None:
        if learnt is not self:
            return super().expected_log_joint(learnt)
        # The scores are linear in x, so their mean is their value at the class's mean.
        return self.priors[:, None] * self.log_joint(self.means).T

    def _points_in_cells(
        self, learnt: Self, classes: Indices, cells: Indices, rng: np.random.Generator
    ) -> Array:
        """Draw a point in each cell of the span, with fresh noise in all other directions."""
        if learnt is not self:
            return super()._points_in_cells(learnt, classes, cells, rng)
        in_span = self.in_span._points_in_cells(self.in_span, classes, cells, rng)
        noise = rng.standard_normal(cells.shape + self.point_shape)
        z = noise + (in_span.reshape(*cells.shape, -1) - noise @ self.basis) @ self.basis.T
        return self.centre + self.sigma * z
