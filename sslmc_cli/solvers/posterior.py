"""The posterior over all K! assignments, in K·2^(K−1) steps, for many trials at once.

An assignment is a path through the subsets of components: class 0 takes a component, class 1
takes another, and so on. A forward and a backward pass over the subsets give, for every class
and component, the total weight of the assignments that pair them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from sslmc_cli.models.arrays import Array, Indices

MAX_CLASSES = 12

TILE_STEPS = 1 << 17  # steps × trials in one pass, so that it stays in the cache
LEAST_TILE = 32  # trials


def steps(K: int) -> int:
    return int(K * 2 ** (K - 1))


@dataclass(frozen=True)
class Layer:
    """The steps by which one class takes a component, as [step into a subset, subset]."""

    source: Indices  # the subset, in the layer before, that the step leaves
    component: Indices  # the component that it takes
    by_source: Indices  # flat step numbers, one column for each source
    by_component: Indices  # flat step numbers, one column for each component


@cache
def layers(K: int) -> list[Layer]:
    """One layer for each of the classes 1..K−1. Class 0 needs none: its subsets are components."""
    result = []
    for size in range(2, K + 1):
        before = {subset: n for n, subset in enumerate(combinations(range(K), size - 1))}
        subsets = list(combinations(range(K), size))
        component = np.array(subsets).T.copy()
        source = np.array([[before[s[:i] + s[i + 1 :]] for s in subsets] for i in range(size)])
        by_source = np.argsort(source, axis=None).reshape(len(before), -1).T.copy()
        by_component = np.argsort(component, axis=None).reshape(K, -1).T.copy()
        result.append(Layer(source, component, by_source, by_component))
    return result


def step_weights(scores: Array) -> Iterator[Array]:
    """For each layer in turn, [step into a subset, subset, trial].

    A best step into its subset weighs 1. So does the likeliest assignment, and nothing overflows.
    """
    best = scores[0]
    for row, layer in zip(scores[1:], layers(len(scores)), strict=True):
        steps = best.take(layer.source, axis=0)
        steps += row.take(layer.component, axis=0)
        best = steps.max(axis=0)
        steps -= best
        yield np.exp(steps, out=steps)


def relative_weights(log_likelihood: Array) -> Array:
    """[class, component, trial]: total relative likelihood of the assignments that pair them."""
    (K, _, trials), weights = log_likelihood.shape, list(step_weights(log_likelihood))
    arriving = [own.copy() for own in weights[:1]]  # the weight of all paths that end in each step
    for layer, weight in zip(layers(K)[1:], weights[1:], strict=True):
        arriving.append(arriving[-1].sum(axis=0).take(layer.source, axis=0))
        arriving[-1] *= weight

    pairs, leaving = np.empty(log_likelihood.shape), np.ones((1, 1, trials))
    for klass, layer in zip(range(K - 1, 0, -1), layers(K)[::-1], strict=True):
        weight, through = weights.pop(), arriving.pop()
        if klass < K - 1:
            onward = leaving.sum(axis=0)
            through *= onward
            weight *= onward
        through = through.reshape(-1, trials).take(layer.by_component, axis=0)
        through.sum(axis=0, out=pairs[klass])
        leaving = weight.reshape(-1, trials).take(layer.by_source, axis=0)
    leaving.sum(axis=0, out=pairs[0])
    return pairs


def total_relative_weight(log_likelihood: Array) -> Array:
    """[trial]: that of all assignments, for which the forward pass is enough."""
    into = np.ones(log_likelihood.shape[1:])
    weights = step_weights(log_likelihood)
    for layer, weight in zip(layers(len(log_likelihood)), weights, strict=True):
        into = (weight * into.take(layer.source, axis=0)).sum(axis=0)
    return into[0]


def with_label_noise(responsibility: Array, noise: float, classes: int) -> Array:
    """The chance of a label, if its class is a component with this responsibility for its point.

    With probability noise, a label is replaced by one of the other classes.
    """
    return (1 - noise) * responsibility + noise * (1 - responsibility) / (classes - 1)


class Posterior:
    """From finite log_likelihood[class, component, trial], for K up to MAX_CLASSES."""

    def __init__(self, log_likelihood: Array) -> None:
        self._log_likelihood = log_likelihood.astype(float)  # a copy: the caller's scores grow

    @cached_property
    def pairs(self) -> Array:
        """[class, component, trial]: the probability that this class is this component."""
        weights = self._in_tiles(relative_weights)
        return weights / weights[0].sum(axis=0)

    @cached_property
    def best(self) -> Array:
        """[trial]: the probability of the likeliest match."""
        return 1 / self._in_tiles(total_relative_weight)

    def _in_tiles(self, summed: Callable[[Array], Array]) -> Array:
        K, _, trials = self._log_likelihood.shape
        size = max(LEAST_TILE, TILE_STEPS // steps(K))
        tiles = (
            self._log_likelihood[..., start : start + size] for start in range(0, trials, size)
        )
        return np.concatenate([summed(tile) for tile in tiles], axis=-1)
