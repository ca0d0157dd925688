"""A mixture's weighted densities on a grid, in one or two dimensions."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.spec import MixtureSpec, build

POINTS = 401  # along each axis
QUANTILES = (0.0005, 0.25, 0.75, 0.9995)


def dimension(spec: MixtureSpec) -> int:
    return (*build(spec).point_shape, 1)[0] if spec.components else 1


def _grid(mixture: Any) -> Array:
    """[point] or [point, axis], over nearly all of the mass."""
    if mixture.point_shape:
        means = np.array([d.mean for d in mixture.distributions])
        margin = 3 * np.sqrt([np.diag(d.cov) for d in mixture.distributions])
        sides = np.linspace((means - margin).min(axis=0), (means + margin).max(axis=0), POINTS).T
        return np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, len(sides))
    if hasattr(mixture, "values"):
        return mixture.values[np.exp(mixture.log_density(mixture.values)).max(axis=0) > 1e-4]
    return _line_grid(np.array([d.ppf(QUANTILES) for d in mixture.distributions]))


def _line_grid(ends: Array) -> Array:
    """Space points over the line, from each component's QUANTILES."""
    spread = 4 * (ends[:, 2] - ends[:, 1])  # keeps heavy tails from filling the picture
    low = np.maximum(ends[:, 0], ends[:, 1] - spread)
    high = np.minimum(ends[:, 3], ends[:, 2] + spread)
    return np.linspace(low.min(), high.max(), POINTS)


def densities(spec: MixtureSpec) -> tuple[Array, Array]:
    """The grid, in the config's units, and η_j f_j on it, [component, point]."""
    if spec.separation is not None:  # the paper's Gaussians do without scipy.stats, a slow import
        means = np.arange(len(spec.priors))[:, None] * spec.separation * spec.unit
        x = _line_grid(means + spec.unit * ndtri(QUANTILES))
        density = np.exp(-(((x - means) / spec.unit) ** 2) / 2) / (spec.unit * np.sqrt(2 * np.pi))
        return x, np.array(spec.priors)[:, None] * density
    mixture: Any = build(spec)
    with np.errstate(all="ignore"):
        x = _grid(mixture)
        return x, mixture.priors[:, None] * np.exp(mixture.log_density(x))
