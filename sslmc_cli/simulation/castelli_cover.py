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
CELLS = 200  # the grid loses under 0.1% of I_u, an unlabelled point's information on w
NEGLIGIBLE_SWAPS = 1e-5  # as a share of what misjudging η can cost
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(128)


def _cell_masses(delta: float) -> Array:
    """Return each density's probability in each cell of a grid on x, as [density, cell].

    The cells are fine only where the ratio of the two densities still varies.
    """
    radius = min(delta / 2 + 5, 20 / delta)
    edges = np.concatenate(
        [[-np.inf], delta / 2 + np.linspace(-radius, radius, CELLS - 1), [np.inf]]
    )
    second = np.maximum(np.diff(ndtr(edges - delta)), 1e-300)
    return np.array([second[::-1], second])  # the grid is symmetric


def _quadrature(model: TwoGaussians, l: int, u: int) -> Array:
    """Return Gauss–Legendre nodes in the weight w that cover nearly all of any posterior."""
    information = float(model.information(l, u)) + 1
    radius = 16 / np.sqrt(information) + 20 * model.labelled_information / information
    low, high = max(model.eta - radius, 0), min(model.eta + radius, 1)
    return low + (high - low) * (NODES + 1) / 2


def _excess(model: TwoGaussians, a: Array, b: Array) -> Array:
    """Return the excess risk of deciding class 1 where a·f₁ > b·f₂, for each pair of a and b.

    f₁ and f₂ are the two densities. If a and b are both positive, class 1 lies left of a threshold.
    If both are negative it lies to the right. Otherwise one class gets every point.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        leftward = model.excess(model.threshold(np.log(np.abs(a)) - np.log(np.abs(b))))
    worst = 1 - 2 * model.bayes_error
    return np.select(
        [(a > 0) & (b > 0), (a < 0) & (b < 0), a > b, a < b],
        [leftward, worst - leftward, model.excess(np.inf), model.excess(-np.inf)],
        default=worst / 2,
    )


def excess_limits(
    model: TwoGaussians, is_match_known: bool, ls: Sequence[int], u: int
) -> TrialBounds:
    """Bound a trial's excess risk at each l, for the interval of the mean.

    A rare trial, which the simulation may have missed, could misjudge the weight η by far. Unless
    it is known which density is class 1, that trial could also swap the classes.
    """
    l, worst = np.asarray(ls), 1 - 2 * model.bayes_error
    information = model.information(l, u) + 1
    largest_miss = 4.5 / np.sqrt(information) + 6 * model.labelled_information / information
    edge = 1 / (l + u + 2)  # no posterior mean of η comes closer to 0 or 1
    believed_eta = np.clip(model.eta + np.array([-largest_miss, largest_miss]), edge, 1 - edge)
    farthest = model.excess(model.threshold(logit(believed_eta))).max(axis=0)
    if not is_match_known:
        # With η unknown, swaps are at most as common as they are for equal weights.
        swap_excess = worst * ndtr(-model.delta * np.sqrt(l) / 2)
        farthest = np.where(swap_excess > NEGLIGIBLE_SWAPS * farthest, worst, farthest)
    is_exact = (l == 0) & (u == 0 or not is_match_known)
    return TrialBounds(worst, np.where(is_exact, 0, farthest))


def excess_curve(
    model: TwoGaussians,
    is_match_known: bool,
    ls: Sequence[int],
    u: int,
    rng: np.random.Generator,
    trials: int,
) -> Estimates:
    """Simulate the Bayes rule's excess risk at each number of labels, with u unlabelled points.

    is_match_known says whether the rule is told which density is class 1.
    """
    unlabelled_rng, label_rng = rng.spawn(2)
    first, second = _cell_masses(model.delta)
    mixture_mass = model.eta * first + (1 - model.eta) * second
    counts = unlabelled_rng.multinomial(u, mixture_mass / mixture_mass.sum(), size=trials).astype(
        float
    )
    k = np.zeros((trials, 1))  # the labels of class 1
    swap_evidence = np.zeros((trials, 1))  # the log-likelihood ratio for swapped classes
    by_l = []
    for l, new_labels in zip(ls, np.diff(ls, prepend=0), strict=True):
        k += label_rng.binomial(new_labels, model.eta, k.shape)
        swap_evidence += label_rng.normal(
            -new_labels * model.delta**2 / 2, model.delta * new_labels**0.5, k.shape
        )
        w = _quadrature(model, l, u)
        # Log-likelihoods, as [trial, node].
        unlabelled = (
            counts @ np.log((np.outer(w, first) + np.outer(1 - w, second)) / mixture_mass).T
        )
        right = unlabelled + k * np.log(w) + (l - k) * np.log1p(-w)
        swapped = unlabelled + k * np.log1p(-w) + (l - k) * np.log(w) + swap_evidence
        if is_match_known:
            lead = np.exp(right - right.max(axis=1, keepdims=True))
        else:
            peak = np.maximum(right, swapped).max(axis=1, keepdims=True)
            lead = np.exp(right - peak) - np.exp(swapped - peak)
        excess = _excess(model, lead @ (NODE_WEIGHTS * w), lead @ (NODE_WEIGHTS * (1 - w)))
        by_l.append(Estimates.of({EXCESS: excess[None]}))
    return Estimates.side_by_side(by_l)
