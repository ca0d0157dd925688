"""The mean regret of all tied optima, exactly, for a few classes and many trials at once."""

from functools import cache
from itertools import permutations

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.mixtures.base import TIE_TOLERANCE
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.solvers.subsets import StepWeight, count_optima

TILE_BYTES = 1 << 20  # the largest array of one step, sized to stay in the cache


def equal_but_for_rounding(score: Array, best: Array) -> Array:
    return score >= best - TIE_TOLERANCE * (1 + np.abs(best))


def mean_outcome(
    scores: Array, regret: Array, *, rounded_ties: bool = False, mismatch: bool = False
) -> Outcome:
    """scores is [class, component, trial], and regret [class, component, trial or 1].

    rounded_ties says that scores which should tie may differ in their last digits.
    """
    K, _, trials = scores.shape
    is_best = equal_but_for_rounding if rounded_ties else np.equal
    if K <= 3 and regret.shape[-1] == 1:
        return _by_enumeration(scores, regret[..., 0], is_best, mismatch)
    tile = max(256, TILE_BYTES // (K * 2 ** (K - 2) * scores.itemsize))
    regret = np.broadcast_to(regret, scores.shape)
    excess, wrong = np.empty((2, trials))
    for start in range(0, trials, tile):
        part = np.s_[..., start : start + tile]
        pairs = count_optima(np.ascontiguousarray(scores[part]), is_best)
        optima = pairs[0].sum(axis=0, dtype=np.uint32)
        excess[part] = np.einsum("cjt,cjt->t", pairs.astype(float), regret[part]) / optima
        if mismatch:
            # An assignment made of pairs that are each in some optimum is itself an optimum.
            wrong[part] = 1 - pairs.diagonal().all(axis=1) / optima
    return Outcome(excess, wrong if mismatch else None)


@cache
def _optimal_sets(K: int) -> tuple[Indices, Array]:
    """All assignments, and [set, assignment]: the weights that average over each set of them."""
    assignments = np.array(list(permutations(range(K))))
    member = np.arange(2 ** len(assignments))[:, None] >> np.arange(len(assignments)) & 1
    return assignments, member / np.maximum(member.sum(axis=1, keepdims=True), 1)


def _by_enumeration(scores: Array, regret: Array, is_best: StepWeight, mismatch: bool) -> Outcome:
    """Six assignments fit in a byte, so the set of optima indexes a table of mean regrets."""
    K = len(scores)
    assignments, weights = _optimal_sets(K)
    totals = np.empty((len(assignments), scores.shape[-1]), scores.dtype)
    for total, assignment in zip(totals, assignments, strict=True):
        np.add(scores[0, assignment[0]], scores[1, assignment[1]], out=total)
        if K == 3:
            total += scores[2, assignment[2]]
    optimal = is_best(totals, totals.max(axis=0)).view(np.uint8)
    optimal *= (1 << np.arange(len(assignments), dtype=np.uint8))[:, None]
    by_set = (weights * regret[np.arange(K), assignments].sum(axis=1)).sum(axis=1)
    sets = optimal.sum(axis=0, dtype=np.uint8)
    return Outcome(by_set.take(sets), (1 - weights[:, 0]).take(sets) if mismatch else None)
