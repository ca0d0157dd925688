"""Families of mixtures: where a layout puts the Gaussians' means, and priors drawn at random.

A draw depends only on the seed, the mixture's number, K and d. Stored manifests rely on that.
"""

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.models.base import Component
from sslmc_cli.streams import block_stream

LAYOUTS = ("line", "simplex", "random")


def default_dimensions(layout: str, K: int) -> int:
    """Return the number of dimensions that a layout has unless the config gives one."""
    return {"line": 1, "simplex": K - 1, "random": 2}[layout]


def unit_means(layout: str, K: int, dimensions: int, seed: int, number: int) -> Array:
    """Return a layout's means for δ = 1, as [class, axis]. number counts the random mixtures."""
    from scipy.linalg import helmert  # slow to import, for each worker

    if layout == "random":
        rng = block_stream(seed, f"means(K={K}, d={dimensions})", number)
        return rng.standard_normal((K, dimensions)) / np.sqrt(2 * dimensions)
    means = np.zeros((K, dimensions))
    if layout == "line":
        means[:, 0] = np.arange(K)
    else:  # the columns of Helmert's matrix are the corners of a simplex with sides of √2
        means[:, : K - 1] = helmert(K).T / np.sqrt(2)
    return means


def least_distance(means: Array) -> float:
    """Return the distance between the closest two of means[class, axis]."""
    distances = (np.linalg.norm(means[:i] - means[i], axis=1) for i in range(1, len(means)))
    return float(min(map(min, distances)))


def random_priors(K: int, seed: int, number: int) -> tuple[float, ...]:
    """Draw one mixture's priors uniformly from all priors, as in Figure 2b."""
    return tuple(block_stream(seed, f"priors(K={K})", number).dirichlet(np.ones(K)).tolist())


def gaussians_at(means: Array, sigma: float) -> tuple[Component, ...]:
    """Return a Gaussian component at each of means[class, axis], with this σ on every axis."""
    if means.shape[1] == 1:
        return tuple(Component("norm", (("loc", x), ("scale", sigma))) for (x,) in means.tolist())
    return tuple(
        Component("multivariate_normal", (("cov", sigma**2), ("mean", tuple(mean))))
        for mean in means.tolist()
    )
