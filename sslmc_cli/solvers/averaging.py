"""The mean regret of all tied optima, exactly, for a few classes and many trials at once."""

from functools import cache
from itertools import permutations
from math import ceil

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.solvers.rounding import least_tie
from sslmc_cli.solvers.subsets import count_optima, count_rarely_tied_optima, count_types

TILE_SUBSETS = 1 << 18  # subsets × trials in one pass, so that it stays in the cache
MANY_SUBSETS_FROM = 7  # classes; with fewer, counting costs no more than avoiding it
MOST_LISTED = 3  # classes


def is_listed(regret: Array) -> bool:
    return len(regret) <= MOST_LISTED and regret.shape[-1] == 1


def mean_outcome(
    scores: Array, regret: Array, *, tolerance: float = 0, mismatch: bool = False
) -> Outcome:
    """scores is [class, component, trial], and regret [class, component, trial or 1]."""
    if is_listed(regret):
        return _by_enumeration(scores, regret[..., 0], tolerance, mismatch)
    K, _, trials = scores.shape
    pairs = np.empty(scores.shape, count_types(K)[0])
    rarely_tied = K >= MANY_SUBSETS_FROM and scores.dtype.kind == "f" and not tolerance
    tiles = ceil(trials / max(256, TILE_SUBSETS >> K))
    for tile in range(tiles):
        part = np.s_[..., tile * trials // tiles : (tile + 1) * trials // tiles]
        own = np.ascontiguousarray(scores[part])
        pairs[part] = count_rarely_tied_optima(own) if rarely_tied else count_optima(own, tolerance)
    # One term after another, as in counting.py: a library's sum may take any order.
    total, term = np.zeros((2, trials))
    for c, j in np.argwhere(regret.any(axis=-1) & (pairs.max(axis=-1, initial=0) > 0)).tolist():
        term[:] = pairs[c, j]
        term *= regret[c, j]
        total += term
    optima = pairs[0].sum(axis=0, dtype=np.uint32)
    # An assignment made of pairs that are each in some optimum is itself an optimum.
    return Outcome(total / optima, 1 - pairs.diagonal().all(axis=1) / optima if mismatch else None)


@cache
def _optimal_sets(K: int) -> tuple[Indices, Array]:
    """All assignments, and [set, assignment]: the weights that average over each set of them."""
    assignments = np.array(list(permutations(range(K))))
    member = np.arange(2 ** len(assignments))[:, None] >> np.arange(len(assignments)) & 1
    return assignments, member / np.maximum(member.sum(axis=1, keepdims=True), 1)


def _by_enumeration(scores: Array, regret: Array, tolerance: float, mismatch: bool) -> Outcome:
    """Six assignments fit in a byte, so the set of optima indexes a table of mean regrets."""
    K = len(scores)
    assignments, weights = _optimal_sets(K)
    totals = np.empty((len(assignments), scores.shape[-1]), scores.dtype)
    for total, assignment in zip(totals, assignments, strict=True):
        np.add(scores[0, assignment[0]], scores[1, assignment[1]], out=total)
        if K == 3:
            total += scores[2, assignment[2]]
    optimal = (totals >= least_tie(totals.max(axis=0), tolerance)).view(np.uint8)
    optimal *= (1 << np.arange(len(assignments), dtype=np.uint8))[:, None]
    by_set = (weights * regret[np.arange(K), assignments].sum(axis=1)).sum(axis=1)
    sets = optimal.sum(axis=0, dtype=np.uint8)
    return Outcome(by_set.take(sets), (1 - weights[:, 0]).take(sets) if mismatch else None)
