"""The posterior over all K! matches of classes with components, under a uniform prior."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.solvers import subsets

TILE_STEPS = 1 << 17  # steps × trials in one pass, so that it stays in the cache
LEAST_TILE = 32  # trials


def doubted(responsibility: Array, noise: float, classes: int) -> Array:
    """The chance of a label, if its class is a component with this responsibility for its point.

    With probability noise, a label is replaced by one of the other classes.
    """
    return (1 - noise) * responsibility + noise * (1 - responsibility) / (classes - 1)


class Posterior:
    """From finite log_likelihood[class, component, trial], for K up to subsets.MAX_CLASSES."""

    def __init__(self, log_likelihood: Array) -> None:
        self._log_likelihood = log_likelihood.astype(float)  # a copy: the caller's scores grow

    @cached_property
    def pairs(self) -> Array:
        """[class, component, trial]: the probability that this class is this component."""
        weights = self._in_tiles(subsets.relative_weights)
        return weights / weights[0].sum(axis=0)

    @cached_property
    def best(self) -> Array:
        """[trial]: the probability of the likeliest match."""
        return 1 / self._in_tiles(subsets.total_relative_weight)

    def _in_tiles(self, summed: Callable[[Array], Array]) -> Array:
        K, _, trials = self._log_likelihood.shape
        size = max(LEAST_TILE, TILE_STEPS // subsets.steps(K))
        tiles = (
            self._log_likelihood[..., start : start + size] for start in range(0, trials, size)
        )
        return np.concatenate([summed(tile) for tile in tiles], axis=-1)
