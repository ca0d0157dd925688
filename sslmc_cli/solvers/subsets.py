"""Sums over all K! assignments in K·2^(K−1) steps, for many trials at once.

An assignment is a path through the subsets of components: class 0 takes a component, class 1
takes another, and so on. A forward and a backward pass over the subsets give, for every class
and component, the total weight of the assignments that pair them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import factorial

import numpy as np

from sslmc_cli.arrays import Array, Indices

MAX_CLASSES = 12

# (score of a step, best score into the same subset) -> the step's weight, 1 for a best step.
StepWeight = Callable[[Array, Array], Array]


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


def pair_weights(scores: Array, step_weight: StepWeight, dtype: np.dtype) -> Array:
    """[class, component, trial]: total weight of the assignments that pair them."""
    K, _, trials = scores.shape
    best, into = scores[0], np.ones((K, trials), dtype)
    passed = []
    for row, layer in zip(scores[1:], layers(K), strict=True):
        steps = best.take(layer.source, axis=0)
        steps += row.take(layer.component, axis=0)
        best = steps.max(axis=0)
        weight = step_weight(steps, best)
        arriving = into.take(layer.source, axis=0)
        arriving *= weight
        into = arriving.sum(axis=0, dtype=dtype)
        passed.append((layer, weight, arriving))

    pairs = np.empty(scores.shape, dtype)
    onward = np.ones((1, trials), dtype)
    for klass, (layer, weight, arriving) in zip(range(K - 1, 0, -1), passed[::-1], strict=True):
        arriving *= onward
        through = arriving.reshape(-1, trials).take(layer.by_component, axis=0)
        through.sum(axis=0, dtype=dtype, out=pairs[klass])
        leaving = (weight * onward).reshape(-1, trials).take(layer.by_source, axis=0)
        onward = leaving.sum(axis=0, dtype=dtype)
    pairs[0] = onward
    return pairs


def count_optima(scores: Array, is_best: StepWeight) -> Array:
    """[class, component, trial]: how many of the best assignments pair them."""
    # No pair is in more than (K − 1)! assignments. Only the grand total can wrap, and it is unused.
    dtype = np.min_scalar_type(factorial(len(scores) - 1))
    return pair_weights(scores, lambda step, best: is_best(step, best).view(np.uint8), dtype)


def relative_weights(log_likelihood: Array) -> Array:
    """Pair weights by likelihood. The best assignment weighs 1, so nothing overflows."""
    return pair_weights(log_likelihood, lambda step, best: np.exp(step - best), np.dtype(float))


def posterior(log_likelihood: Array) -> Array:
    """[class, component, trial]: the probability that they are paired, under a uniform prior."""
    pairs = relative_weights(log_likelihood)
    return pairs / pairs[0].sum(axis=0)
