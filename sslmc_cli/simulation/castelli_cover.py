"""Castelli and Cover's Bayes rules, when the two densities are known but their weights are not.

Class 1's weight η has a Beta prior. In Theorem 2 it is also unknown, with prior ½, which density is
class 1; in truth it is the first. Points are counted in cells, so the cost does not grow with u.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import logit, roots_jacobi

from sslmc_cli.arrays import Array
from sslmc_cli.simulation.moments import Estimates, TrialBounds
from sslmc_cli.theory.castelli_cover import BetaPrior, TwoClasses

EXCESS = "excess", "bayes"
BLOCK_SIZE = 1000
NEGLIGIBLE_SWAPS = 1e-5  # as a share of what misjudging η can cost
NODES = 128


@lru_cache(maxsize=16)
def _gauss_nodes(left_power: float, right_power: float) -> tuple[Array, Array]:
    """Return nodes z in (−1, 1) and weights, for an integrand with these powers at its two ends."""
    if left_power == right_power == 0:
        return np.polynomial.legendre.leggauss(NODES)
    z, weights = roots_jacobi(NODES, right_power, left_power)
    return z, weights / ((1 + z) ** left_power * (1 - z) ** right_power)


def _quadrature(model: TwoClasses, prior: BetaPrior, l: int, u: int) -> tuple[Array, Array, Array]:
    """Return nodes in the first density's weight w that cover nearly all of any posterior.

    Also return each node's weight in an integral, and the prior's log density there.
    """
    information = float(model.information(l, u)) + 1
    radius = (16 + np.sqrt(prior.strength)) / np.sqrt(information)
    radius += (20 + 1.5 * prior.strength) * model.labelled_information / information
    low, high = max(model.eta - radius, 0), min(model.eta + radius, 1)
    # With a or b below 2 the prior has a pole or a cusp at that end, which needs Jacobi's nodes.
    z, weights = _gauss_nodes(
        prior.a - 1 if low == 0 and prior.a < 2 else 0,
        prior.b - 1 if high == 1 and prior.b < 2 else 0,
    )
    w = low + (high - low) * (z + 1) / 2
    return w, weights, (prior.a - 1) * np.log(w) + (prior.b - 1) * np.log1p(-w)


def _excess(model: TwoClasses, a: Array, b: Array) -> Array:
    """Return the excess risk of deciding class 1 where a·f₁ > b·f₂, for each pair of a and b.

    f₁ and f₂ are the two densities. If a and b are both positive, class 1 lies where f₁/f₂ is high.
    If both are negative it lies where f₁/f₂ is low. Otherwise one class gets every point.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        unswapped = model.excess_at(np.log(np.abs(a)) - np.log(np.abs(b)))
    worst = 1 - 2 * model.bayes_error
    return np.select(
        [(a > 0) & (b > 0), (a < 0) & (b < 0), a > b, a < b],
        [unswapped, worst - unswapped, model.excess_at(np.inf), model.excess_at(-np.inf)],
        default=worst / 2,
    )


def excess_limits(
    model: TwoClasses, prior: BetaPrior, is_match_known: bool, ls: Sequence[int], u: int
) -> TrialBounds:
    """Bound a trial's excess risk at each l, for the interval of the mean.

    A rare trial, which the simulation may have missed, could misjudge the weight η by far. Unless
    it is known which density is class 1, that trial could also swap the classes.
    """
    l, worst = np.asarray(ls), 1 - 2 * model.bayes_error
    information = model.information(l, u) + 1
    largest_miss = 4.5 / np.sqrt(information)
    largest_miss += (6 + prior.strength) * model.labelled_information / information
    # No posterior mean of η comes closer to 0 or 1 than this.
    edge = min(prior.a, prior.b) / (l + u + prior.a + prior.b)
    believed_eta = np.clip(model.eta + np.array([-largest_miss, largest_miss]), edge, 1 - edge)
    farthest = model.excess_at(logit(believed_eta)).max(axis=0)
    if not is_match_known:
        # With η unknown, swaps are at most as common as they are for equal weights, unless the
        # prior favours them. Chernoff's bound grows with the square root of its odds.
        prior_factor = np.exp(max(-prior.log_odds(model.eta), 0) / 2)
        swap_excess = worst * model.max_swap_probability(l) * prior_factor
        farthest = np.where(swap_excess > NEGLIGIBLE_SWAPS * farthest, worst, farthest)
    # Without labels, only a lopsided prior tells the classes apart.
    is_exact = (l == 0) & (u == 0 or (not is_match_known and prior.a == prior.b))
    return TrialBounds(worst, np.where(is_exact, 0, farthest))


def excess_curve(
    model: TwoClasses,
    prior: BetaPrior,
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
    first, second = model.cell_masses
    mixture_mass = model.eta * first + (1 - model.eta) * second
    counts = unlabelled_rng.multinomial(u, mixture_mass / mixture_mass.sum(), size=trials).astype(
        float
    )

    def given_unlabelled(w_prior: BetaPrior, l: int) -> tuple[Array, Array, Array]:
        """Return nodes w, their weights, and the log posterior before labels, [trial, node]."""
        w, weights, log_prior = _quadrature(model, w_prior, l, u)
        ratios = (np.outer(w, first) + np.outer(1 - w, second)) / mixture_mass
        return w, weights, counts @ np.log(ratios).T + log_prior

    k = np.zeros((trials, 1))  # the labels of class 1
    swap_evidence = np.zeros((trials, 1))  # the log-likelihood ratio for swapped classes
    by_l = []
    for l, new_labels in zip(ls, np.diff(ls, prepend=0).tolist(), strict=True):
        new_class_1_labels = label_rng.binomial(new_labels, model.eta, k.shape)
        k += new_class_1_labels
        swap_evidence += model.draw_swap_evidence(new_labels, new_class_1_labels, label_rng)
        w, weights, unlabelled = given_unlabelled(prior, l)
        right = unlabelled + k * np.log(w) + (l - k) * np.log1p(-w)
        if is_match_known:
            lead = np.exp(right - right.max(axis=1, keepdims=True))
        else:
            # If the classes are swapped, η is 1 − w, so w has the mirrored prior.
            is_lopsided = prior.a != prior.b
            swapped_w, swapped_weights = w, weights
            if is_lopsided:
                mirrored = BetaPrior(prior.b, prior.a)
                swapped_w, swapped_weights, unlabelled = given_unlabelled(mirrored, l)
            swapped = unlabelled + k * np.log1p(-swapped_w) + (l - k) * np.log(swapped_w)
            swapped += swap_evidence
            peak = np.maximum(right, swapped).max(axis=1, keepdims=True)
            right, swapped = np.exp(right - peak), np.exp(swapped - peak)
            if is_lopsided:
                lead = np.hstack([right, -swapped])
                w, weights = np.r_[w, swapped_w], np.r_[weights, swapped_weights]
            else:
                lead = right - swapped  # on the same nodes, a tie is exact
        excess = _excess(model, lead @ (weights * w), lead @ (weights * (1 - w)))
        by_l.append(Estimates.of({EXCESS: excess[None]}))
    return Estimates.side_by_side(by_l)
