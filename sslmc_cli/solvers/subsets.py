"""Sums over all K! assignments in K·2^(K−1) steps, for many trials at once.

An assignment is a path through the subsets of components: class 0 takes a component, class 1
takes another, and so on. A forward and a backward pass over the subsets give, for every class
and component, the total weight of the assignments that pair them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import factorial

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.rounding import least_tie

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


def pair_weights(scores: Array, step_weight: StepWeight, types: Sequence[np.dtype]) -> Array:
    """[class, component, trial]: total weight of the assignments that pair them.

    types[c] can hold the weight of all assignments through one step of class c.
    """
    K, _, trials = scores.shape
    best, arriving = scores[0], np.ones((1, K, trials), types[0])
    passed = []
    for row, layer, dtype in zip(scores[1:], layers(K), types[1:], strict=True):
        steps = best.take(layer.source, axis=0)
        steps += row.take(layer.component, axis=0)
        best = steps.max(axis=0)
        weight = step_weight(steps, best).astype(dtype, copy=False)
        arriving = arriving.sum(axis=0, dtype=dtype).take(layer.source, axis=0)
        arriving *= weight
        passed.append((layer, weight, arriving))

    pairs = np.empty(scores.shape, types[0])
    leaving = np.ones((1, 1, trials), types[0])
    for klass, (layer, weight, arriving) in zip(range(K - 1, 0, -1), passed[::-1], strict=True):
        onward = leaving.sum(axis=0, dtype=weight.dtype)
        arriving *= onward
        through = arriving.reshape(-1, trials).take(layer.by_component, axis=0)
        through.sum(axis=0, dtype=pairs.dtype, out=pairs[klass])
        weight *= onward
        leaving = weight.reshape(-1, trials).take(layer.by_source, axis=0)
    leaving.sum(axis=0, dtype=pairs.dtype, out=pairs[0])
    return pairs


@cache
def count_types(K: int) -> list[np.dtype]:
    """A step of class c is in at most c!(K − 1 − c)! assignments, so most steps need one byte."""
    return [np.min_scalar_type(factorial(c) * factorial(K - 1 - c)) for c in range(K)]


def count_optima(scores: Array, tolerance: float) -> Array:
    """[class, component, trial]: how many of the best assignments pair them."""

    def is_best(step: Array, best: Array) -> Array:
        return (step >= least_tie(best, tolerance)).view(np.uint8)

    return pair_weights(scores, is_best, count_types(len(scores)))


def relative_weights(log_likelihood: Array) -> Array:
    """Pair weights by likelihood. The best assignment weighs 1, so nothing overflows."""
    types = [np.dtype(float)] * len(log_likelihood)
    return pair_weights(log_likelihood, lambda step, best: np.exp(step - best), types)


def posterior(log_likelihood: Array) -> Array:
    """[class, component, trial]: the probability that they are paired, under a uniform prior."""
    pairs = relative_weights(log_likelihood)
    return pairs / pairs[0].sum(axis=0)
