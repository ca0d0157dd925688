"""Castelli and Cover's Bayes rules, when the two densities are known but their weights are not.

The first density's weight w has a uniform prior. In Theorem 2 it is also unknown, with prior ½,
which density is class 1. Unlabelled points are counted on a grid, so the cost does not grow with u.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit, ndtr

from sslmc_cli.models.arrays import Array
from sslmc_cli.simulation.moments import Estimates, TrialBounds
from sslmc_cli.theory.castelli_cover import TwoGaussians

EXCESS = "excess", "bayes"
BLOCK_SIZE = 1000
CELLS = 200  # the grid loses under 0.1% of I_u
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(128)


def _cell_masses(delta: float) -> Array:
    """[density, cell]. Cells are spent where the ratio of the densities still varies."""
    radius = min(delta / 2 + 5, 20 / delta)
    edges = np.concatenate(
        [[-np.inf], delta / 2 + np.linspace(-radius, radius, CELLS - 1), [np.inf]]
    )
    second = np.maximum(np.diff(ndtr(edges - delta)), 1e-300)
    return np.array([second[::-1], second])  # the grid is symmetric


def _quadrature(model: TwoGaussians, l: int, u: int) -> Array:
    """Nodes in w, over all but a negligible part of any trial's posterior."""
    information = float(model.information(l, u)) + 1
    radius = 16 / np.sqrt(information) + 20 * model.labelled_information / information
    low, high = max(model.eta - radius, 0), min(model.eta + radius, 1)
    return low + (high - low) * (NODES + 1) / 2


def _excess(model: TwoGaussians, a: Array, b: Array) -> Array:
    """Of deciding class 1 where a·f₁ > b·f₂. With both negative, that is right of a threshold."""
    with np.errstate(divide="ignore", invalid="ignore"):
        leftward = model.excess(model.threshold(np.log(np.abs(a)) - np.log(np.abs(b))))
    worst = 1 - 2 * model.bayes_error
    return np.select(
        [(a > 0) & (b > 0), (a < 0) & (b < 0), a > b, a < b],
        [leftward, worst - leftward, model.excess(np.inf), model.excess(-np.inf)],
        default=worst / 2,
    )


def excess_limits(model: TwoGaussians, known: bool, ls: Sequence[int], u: int) -> TrialBounds:
    """A trial that was not seen could misjudge η by far, or else swap the classes."""
    l, worst = np.asarray(ls), 1 - 2 * model.bayes_error
    information = model.information(l, u) + 1
    miss = 4.5 / np.sqrt(information) + 6 * model.labelled_information / information
    least = 1 / (l + u + 2)  # no posterior mean of η comes closer to 0 or 1
    believed = np.clip(model.eta + np.array([-miss, miss]), least, 1 - least)
    farthest = model.excess(model.threshold(logit(believed))).max(axis=0)
    if not known:
        # With η unknown, swaps are at most as common as they are for equal weights.
        swaps = worst * ndtr(-model.delta * np.sqrt(l) / 2)
        farthest = np.where(swaps > 1e-5 * farthest, worst, farthest)
    is_exact = (l == 0) & (u == 0 or not known)
    return TrialBounds(worst, np.where(is_exact, 0, farthest))


def excess_curve(
    model: TwoGaussians,
    known: bool,
    ls: Sequence[int],
    u: int,
    rng: np.random.Generator,
    trials: int,
) -> Estimates:
    """The excess risk at each l. known says whether the correspondence is."""
    unlabelled_rng, label_rng = rng.spawn(2)
    first, second = _cell_masses(model.delta)
    mixed = model.eta * first + (1 - model.eta) * second
    counts = unlabelled_rng.multinomial(u, mixed / mixed.sum(), size=trials).astype(float)
    k, swap_evidence = np.zeros(
        (2, trials, 1)
    )  # labels of class 1; log-likelihood ratio of the swap
    parts = []
    for l, step in zip(ls, np.diff(ls, prepend=0), strict=True):
        k += label_rng.binomial(step, model.eta, k.shape)
        swap_evidence += label_rng.normal(
            -step * model.delta**2 / 2, model.delta * step**0.5, k.shape
        )
        w = _quadrature(model, l, u)
        unlabelled = counts @ np.log((np.outer(w, first) + np.outer(1 - w, second)) / mixed).T
        right = unlabelled + k * np.log(w) + (l - k) * np.log1p(-w)
        swapped = unlabelled + k * np.log1p(-w) + (l - k) * np.log(w) + swap_evidence
        if known:
            lead = np.exp(right - right.max(axis=1, keepdims=True))
        else:
            top = np.maximum(right, swapped).max(axis=1, keepdims=True)
            lead = np.exp(right - top) - np.exp(swapped - top)
        excess = _excess(model, lead @ (NODE_WEIGHTS * w), lead @ (NODE_WEIGHTS * (1 - w)))
        parts.append(Estimates.of({EXCESS: excess[None]}))
    return Estimates.side_by_side(parts)
