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

from sslmc_cli.arrays import Array, Indices

MAX_CLASSES = 12

TILE_STEPS = 1 << 17  # steps × trials in one pass, so that it stays in the cache
LEAST_TILE = 32  # trials


def steps(K: int) -> int:
    """Count the steps that add one component to a subset of K components."""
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
    """List the steps by which each of the classes 1..K−1 takes a component, one layer a class.

    Class 0 needs no layer: its subsets are the single components.
    """
    all_layers = []
    for size in range(2, K + 1):
        source_number = {subset: n for n, subset in enumerate(combinations(range(K), size - 1))}
        subsets = list(combinations(range(K), size))
        component = np.array(subsets).T.copy()
        source = np.array(
            [
                [source_number[subset[:i] + subset[i + 1 :]] for subset in subsets]
                for i in range(size)
            ]
        )
        by_source = np.argsort(source, axis=None).reshape(len(source_number), -1).T.copy()
        by_component = np.argsort(component, axis=None).reshape(K, -1).T.copy()
        all_layers.append(Layer(source, component, by_source, by_component))
    return all_layers


def step_weights(scores: Array) -> Iterator[Array]:
    """Yield the weights of each layer's steps, as [step into a subset, subset, trial].

    scores[class, component, trial] are log likelihoods. A best step into its subset weighs 1. So
    does the likeliest assignment, and nothing overflows.
    """
    best = scores[0]
    for class_scores, layer in zip(scores[1:], layers(len(scores)), strict=True):
        step_scores = best.take(layer.source, axis=0)
        step_scores += class_scores.take(layer.component, axis=0)
        best = step_scores.max(axis=0)
        step_scores -= best
        yield np.exp(step_scores, out=step_scores)


def relative_weights(log_likelihood: Array) -> Array:
    """Sum the likelihoods of the assignments that pair each class with each component.

    The argument and the result are [class, component, trial]. The likeliest assignment weighs 1.
    """
    K, _, trials = log_likelihood.shape
    weights = list(step_weights(log_likelihood))
    # The forward pass gives the weight of all paths that end in each step.
    arriving = [weight.copy() for weight in weights[:1]]
    for layer, weight in zip(layers(K)[1:], weights[1:], strict=True):
        arriving.append(arriving[-1].sum(axis=0).take(layer.source, axis=0))
        arriving[-1] *= weight

    # The backward pass multiplies it by the weight of all paths onward from that step.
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
    """Sum the likelihoods of all assignments in each trial, where the likeliest weighs 1.

    log_likelihood is [class, component, trial]. The forward pass is enough for this sum.
    """
    into = np.ones(log_likelihood.shape[1:])
    weights = step_weights(log_likelihood)
    for layer, weight in zip(layers(len(log_likelihood)), weights, strict=True):
        into = (weight * into.take(layer.source, axis=0)).sum(axis=0)
    return into[0]


def with_label_noise(responsibility: Array, noise: float, classes: int) -> Array:
    """Return the chance that a point gets a class's label, when labels can be wrong.

    responsibility is the chance that the point is of that class. With probability noise, a label is
    replaced by one of the other classes.
    """
    return (1 - noise) * responsibility + noise * (1 - responsibility) / (classes - 1)


class Posterior:
    """The posterior over the assignments of classes to components, in each trial.

    log_likelihood[class, component, trial] must be finite, and K at most MAX_CLASSES.
    """

    def __init__(self, log_likelihood: Array) -> None:
        self._log_likelihood = log_likelihood.astype(float)  # a copy: the caller's scores grow

    @cached_property
    def pairs(self) -> Array:
        """The probability that each class is each component, as [class, component, trial]."""
        weights = self._in_tiles(relative_weights)
        return weights / weights[0].sum(axis=0)

    @cached_property
    def best(self) -> Array:
        """The probability of the likeliest match in each trial."""
        return 1 / self._in_tiles(total_relative_weight)

    def _in_tiles(self, sum_weights: Callable[[Array], Array]) -> Array:
        """Apply sum_weights to the log likelihoods, in tiles of trials that fit in the cache."""
        K, _, trials = self._log_likelihood.shape
        size = max(LEAST_TILE, TILE_STEPS // steps(K))
        tiles = (
            self._log_likelihood[..., start : start + size] for start in range(0, trials, size)
        )
        return np.concatenate([sum_weights(tile) for tile in tiles], axis=-1)
