"""Keep a best assignment while labels arrive, compiled with numba (the [fast] extra).

Each column has a price, and every row holds a column that maximises its score minus the price.
That proves the assignment optimal. A label changes one row, so at most that row must give up its
column, and one shortest augmenting path finds it another: one step of the Hungarian method, not K.
"""

import numpy as np
from numba import njit

from sslmc_cli.arrays import Array, Indices

FREE = -1
FAR = 1e300
# A search key is a distance whose last digits are replaced by a flag and the column's number.
HELD = 1 << 13
NUMBER, LAST_DIGITS = HELD - 1, 2 * HELD - 1


@njit(cache=True, nogil=True)
def follow_labels(
    classes: Indices,  # [label, trial]
    evidence: Array,  # [label, trial, column]: what a label adds to its row; empty for votes
    votes: Indices,  # [label, trial]: or else the one column to which it adds 1
    wanted: Array,  # [label]: whether to report after this label
    regret: Array,  # [trial or 1, class, column]
    scores: Array,  # [trial, class, column], updated
    seen: Array,  # [trial, class], updated: until it is 1, a row's scores count as 0
    prices: Array,  # [trial, column], updated
    column_of: Indices,  # [trial, class], or FREE; updated
) -> tuple[Array, Array]:
    """[wanted label, trial]: the best assignment's regret, and whether it is not the identity."""
    trials, K = prices.shape
    result, mismatch = np.empty((wanted.sum(), trials)), np.empty((wanted.sum(), trials))
    row_of, rows, columns = np.empty(K, np.int64), np.empty(K, np.int64), np.empty(K, np.int64)
    distance, open_price, bases, settled_at = np.empty(K), np.empty(K), np.empty(K), np.empty(K)
    scratch = distance, distance.view(np.int64), open_price, rows, bases, columns, settled_at
    for t in range(trials):
        score, price, column, weight = scores[t], prices[t], column_of[t], seen[t]
        row_of[:] = FREE
        for row in range(K):
            if column[row] != FREE:
                row_of[column[row]] = row
        total, wrong, stale, reported = 0.0, False, True, 0
        for n in range(len(wanted)):
            row = classes[n, t]
            held, better = column[row], np.int64(weight[row] == 0)
            weight[row] = 1
            if len(evidence):
                own = score[row, held] + evidence[n, t, held] - price[held]
                for j in range(K):
                    score[row, j] += evidence[n, t, j]
                    better += score[row, j] - price[j] > own
            else:
                vote = votes[n, t]
                score[row, vote] += 1
                better += score[row, vote] - price[vote] > score[row, held] - price[held]
            if better and held != FREE:
                column[row], row_of[held], stale = FREE, FREE, True
            if wanted[n]:
                if stale:
                    for c in range(K):
                        if column[c] == FREE:
                            _augment(c, score, weight, price, column, row_of, scratch)
                    total, wrong, stale = 0.0, False, False
                    for c in range(K):
                        total += regret[t if len(regret) > 1 else 0, c, column[c]]
                        wrong |= column[c] != c
                result[reported, t], mismatch[reported, t] = total, wrong
                reported += 1
    return result, mismatch


@njit(cache=True, nogil=True, inline="always")
def _augment(
    start: int,
    score: Array,
    weight: Array,
    price: Array,
    column: Indices,
    row_of: Indices,
    scratch: tuple[Array, ...],
) -> None:
    """Dijkstra's search from a free row to the nearest free column."""
    K = len(price)
    distance, bits, open_price, rows, bases, columns, settled_at = scratch
    base = -FAR
    for j in range(K):
        distance[j], open_price[j] = FAR, price[j]
        base = max(base, score[start, j] - price[j])
    base += abs(base) / 256  # distances start above 0, so that the keys absorb their rounding
    row, last = np.int64(start), 0
    while True:
        rows[last], bases[last], own_weight = row, base, weight[row]
        # Positive floats sort as their bits do, and a minimum of integers compiles to vector code.
        least = np.iinfo(np.int64).max
        for j in range(K):
            through_row = base + open_price[j] - own_weight * score[row, j]
            distance[j] = through_row if through_row < distance[j] else distance[j]
        for j in range(K):
            key = bits[j] & ~LAST_DIGITS | (HELD if row_of[j] != FREE else 0) | j
            least = key if key < least else least
        nearest = least & NUMBER
        columns[last], settled_at[last] = nearest, distance[nearest]
        row = row_of[nearest]
        if row == FREE:
            break
        base = distance[nearest] + weight[row] * score[row, nearest] - price[nearest]
        distance[nearest] = open_price[nearest] = FAR
        last += 1

    # Walk back. Finding each step again is cheaper than recording all the steps not taken.
    step = last
    while step >= 0:
        j, via, via_length = columns[step], 0, FAR
        for earlier in range(step + 1):
            length = bases[earlier] - weight[rows[earlier]] * score[rows[earlier], j]
            if length < via_length:
                via, via_length = earlier, length
        row_of[j], column[rows[via]], step = rows[via], j, via - 1
    for step in range(last):
        price[columns[step]] += settled_at[last] - settled_at[step]
