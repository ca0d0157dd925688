"""Keep a best assignment while labels arrive, compiled with numba (the [fast] extra).

Each column has a price, and every row holds a column that maximises its score minus the price.
That proves the assignment optimal. A label changes one row, so at most that row must move, along
one shortest augmenting path: one step of the Hungarian method instead of K.
"""

import numpy as np
from numba import njit

from sslmc_cli.arrays import Array, Indices


@njit(cache=True, nogil=True)
def follow_labels(
    classes: Indices,  # [trial, label]
    evidence: Array,  # [component, trial, label]: what the label adds to its class's row
    wanted: Array,  # [label]: whether to report after this label
    regret: Array,  # [class, component, trial or 1]
    component_of: Indices,  # [trial, column]: columns are shuffled, to hide the truth from ties
    scores: Array,  # [trial, class, column], updated
    prices: Array,  # [trial, column], updated
    column_of: Indices,  # [trial, class], updated
) -> Array:
    """[wanted label, trial]: the regret of the best assignment."""
    trials, K = prices.shape
    result = np.empty((wanted.sum(), trials))
    row_of, reached_from, order = np.empty((3, K), np.int64)
    distance, barrier = np.empty((2, K))
    for t in range(trials):
        score, price, column, component = scores[t], prices[t], column_of[t], component_of[t]
        regret_t = t if regret.shape[2] > 1 else 0
        for row in range(K):
            row_of[column[row]] = row
        total, stale, reported = 0.0, True, 0
        for n in range(len(wanted)):
            row = classes[t, n]
            best = -np.inf
            for j in range(K):
                score[row, j] += evidence[component[j], t, n]
                best = max(best, score[row, j] - price[j])
            if score[row, column[row]] - price[column[row]] < best:
                _augment(row, score, price, column, row_of, reached_from, order, distance, barrier)
                stale = True
            if wanted[n]:
                if stale:
                    total, stale = 0.0, False
                    for c in range(K):
                        total += regret[c, component[column[c]], regret_t]
                result[reported, t] = total
                reported += 1
    return result


@njit(cache=True, nogil=True, inline="always")
def _augment(
    start: int,
    score: Array,
    price: Array,
    column: Indices,
    row_of: Indices,
    reached_from: Indices,
    order: Indices,
    distance: Array,
    barrier: Array,
) -> None:
    """Dijkstra's search from the changed row to the column that it gives up."""
    K, free = len(price), column[start]
    for j in range(K):
        distance[j], barrier[j] = np.inf, 0.0
    row, base, settled = np.int64(start), 0.0, 0
    while True:
        nearest, least = free, np.inf
        for j in range(K):
            # An infinite barrier keeps settled columns out, without a branch.
            through_row = base + price[j] - score[row, j] + barrier[j]
            shorter = through_row < distance[j]
            reached_from[j] = row if shorter else reached_from[j]
            distance[j] = through_row if shorter else distance[j]
        for j in range(K):
            candidate = distance[j] + barrier[j]
            nearest = j if candidate < least else nearest
            least = min(candidate, least)
        if distance[free] <= least:
            break
        barrier[nearest], order[settled] = np.inf, nearest
        settled += 1
        row = row_of[nearest]
        base = least + score[row, nearest] - price[nearest]

    for n in range(settled):
        price[order[n]] += distance[free] - distance[order[n]]
    j = free
    while True:
        row = reached_from[j]
        row_of[j] = row
        column[row], j = j, column[row]
        if row == start:
            break
