"""A mixture's weighted densities on a grid, in one or two dimensions."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from sslmc_cli.arrays import Array
from sslmc_cli.models.spec import MixtureSpec, build

POINTS = 401  # along each axis
QUANTILES = (0.0005, 0.25, 0.75, 0.9995)
MIN_PROBABILITY = 1e-4  # a discrete value is drawn if some component gives it more than this


def dimension(spec: MixtureSpec) -> int:
    """Return the number of features that a point of this mixture has."""
    return (*build(spec).point_shape, 1)[0] if spec.components else 1


def _grid(mixture: Any) -> Array:
    """Return points that cover nearly all of a mixture's mass, as [point] or [point, axis]."""
    if mixture.point_shape:
        means = np.array([dist.mean for dist in mixture.distributions])
        margin = 3 * np.sqrt([np.diag(dist.cov) for dist in mixture.distributions])
        sides = np.linspace((means - margin).min(axis=0), (means + margin).max(axis=0), POINTS).T
        return np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, len(sides))
    if hasattr(mixture, "values"):
        highest_probability = np.exp(mixture.log_density(mixture.values)).max(axis=0)
        return mixture.values[highest_probability > MIN_PROBABILITY]
    return _line_grid(np.array([dist.ppf(QUANTILES) for dist in mixture.distributions]))


def _line_grid(quantiles: Array) -> Array:
    """Space points evenly over the line, given each component's QUANTILES as [component, 4]."""
    left_tail, lower_quartile, upper_quartile, right_tail = quantiles.T
    margin = 4 * (upper_quartile - lower_quartile)  # keeps heavy tails from filling the picture
    low = np.maximum(left_tail, lower_quartile - margin)
    high = np.minimum(right_tail, upper_quartile + margin)
    return np.linspace(low.min(), high.max(), POINTS)


def densities(spec: MixtureSpec) -> tuple[Array, Array]:
    """Return a grid in the config's units, and the densities η_j f_j on it, [component, point]."""
    if spec.separation is not None:  # the paper's Gaussians do without scipy.stats, a slow import
        means = np.arange(len(spec.priors))[:, None] * spec.separation * spec.unit
        x = _line_grid(means + spec.unit * ndtri(QUANTILES))
        density = np.exp(-(((x - means) / spec.unit) ** 2) / 2) / (spec.unit * np.sqrt(2 * np.pi))
        return x, np.array(spec.priors)[:, None] * density
    mixture: Any = build(spec)
    with np.errstate(all="ignore"):
        x = _grid(mixture)
        return x, mixture.priors[:, None] * np.exp(mixture.log_density(x))
