"""Keep a best assignment while labels arrive, compiled with numba (the [fast] extra).

Each column has a price, and every row holds a column that maximises its score minus the price.
That proves the assignment optimal. A label changes one row, so at most that row must give up its
column, and one shortest augmenting path finds it another: one step of the Hungarian method, not K.

Columns are taken WIDTH at a time. Those that pad a row have the price FAR, so nobody wants them.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.assignments import Assignments
from sslmc_cli.solvers.base import Evidence, Outcome, Problem, Votes, tolerance_for
from sslmc_cli.solvers.compiler import aligned_zeros
from sslmc_cli.solvers.kernels import argument, kernel, part_of_kernel
from sslmc_cli.solvers.simd import (
    least,
    load,
    minimum,
    packed,
    prefetch,
    repeated,
    store,
    tagged,
    where,
)
from sslmc_cli.solvers.tied_optima_kernel import WIDTH, Chain, reshuffle

FREE = -1
FAR = 1e300


class Repairs(NamedTuple):
    """What each trial keeps beside its Matches."""

    prices: Array  # [trial, column]
    column_of: Indices  # [trial, row], or FREE
    waiting: Indices  # [trial, n]: the rows that have no column, until the next wanted label
    queued: Indices  # [trial]: how many they are
    surplus: Indices  # [trial]: spare columns, beyond one for each class without a label


class AugmentingPaths:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        K, trials = len(problem.regret), problem.trials
        columns = ceil(K / WIDTH) * WIDTH
        self.problem, self.rng = problem, rng
        self.regret = argument(np.moveaxis(problem.regret, -1, 0), float)
        self.matches = Assignments.without_labels(problem, columns, rng)
        prices = aligned_zeros((trials, columns))
        prices[:, K:] = FAR
        lists = np.full((2, trials, self.matches.spare + 1), FREE)
        self.repairs = Repairs(prices, *lists, *np.zeros((2, trials), np.int64))
        self.search = *aligned_zeros((2, columns), np.int64), *aligned_zeros((2, columns))
        self.search[0][:] = np.arange(columns)

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem, matches, chain = self.problem, self.matches, None
        if tolerance := tolerance_for(problem, evidence):
            chain = Chain.of(matches.K, matches.spare + 1, tolerance, self.rng)
        votes = classes = argument(classes, np.uint16)
        if isinstance(evidence, Votes):
            rows, votes = np.empty(0), argument(evidence.component, np.uint16)
        else:
            rows = argument(evidence.values.T, float).ravel()
        excess = np.empty((wanted.sum(), problem.trials))
        mismatch = np.empty_like(excess if problem.mismatch else excess[:0])
        state = matches, self.repairs, self.search, chain
        _follow(classes, rows, votes, argument(wanted, bool), self.regret, *state, excess, mismatch)
        return Outcome(excess, mismatch if problem.mismatch else None)


@kernel
def _follow(
    classes: Indices,  # [label, trial]
    evidence: Array,  # [trial, label, column], flat; empty for votes
    votes: Indices,  # [label, trial]: or else the one column to which a label adds 1
    wanted: Array,  # [label]: whether to report after this label
    regret: Array,  # [trial or 1, class, column]
    matches: Assignments,
    repairs: Repairs,
    search: tuple[Array, ...],  # room for _augment
    chain: Chain | None,  # numba compiles its code only for a problem that has one
    excess: Array,  # is given [wanted label, trial]
    mismatch: Array,  # the same, unless it is empty
) -> None:
    trials, K = matches.class_at.shape
    for t in range(trials):
        score, holder, price = matches.scores[t], matches.holder[t], repairs.prices[t]
        class_at, place_of, labelled = matches.class_at[t], matches.place_of[t], matches.labelled[t]
        column_of, waiting = repairs.column_of[t], repairs.waiting[t]
        queued, surplus = repairs.queued[t], repairs.surplus[t]
        own_regret, spare = regret[t if len(regret) > 1 else 0], len(score) - 1
        if K <= 2 * WIDTH:  # a batch then holds few labels, and waiting for memory would show
            for row in range(spare):
                for j in range(0, K, WIDTH):
                    prefetch(matches.scores, (t + 1, row, j))
        total, wrong, reported = 0.0, False, 0
        for n in range(len(wanted)):
            klass = classes[n, t]
            row = place_of[klass]
            if row >= labelled:  # its first label
                other = class_at[labelled]
                class_at[row], place_of[other] = other, row
                class_at[labelled], place_of[klass] = klass, labelled
                row = waiting[queued] = labelled
                labelled, queued, surplus = labelled + 1, queued + 1, surplus + 1
            held = column_of[row]
            if len(evidence):
                start = (t * len(wanted) + n) * K
                added = evidence[start:]
                if len(added) < len(price):  # whole vectors would reach past the end
                    added = search[2]
                    for j in range(len(price)):
                        added[j] = evidence[start + j] if j < K else 0
                better = _add(score, row, max(held, 0), price, added)
            else:
                vote = votes[n, t]
                score[row, vote] += 1
                better = score[row, vote] - price[vote] > score[row, held] - price[held]
            if better & (held != FREE):
                column_of[row] = holder[held] = FREE
                waiting[queued] = row
                queued += 1
            if wanted[n]:
                is_stale = queued > 0 or reported == 0
                for row in waiting[:queued]:
                    surplus -= _augment(row, score, price, holder, column_of, surplus, search)
                queued = 0
                if chain is not None:
                    is_stale |= reshuffle(chain, score, price, holder, column_of, labelled)
                if is_stale:
                    total, wrong = _outcome(holder, class_at, labelled, spare, own_regret)
                excess[reported, t] = total
                if len(mismatch):
                    mismatch[reported, t] = wrong
                reported += 1
        matches.labelled[t], repairs.queued[t], repairs.surplus[t] = labelled, queued, surplus


@part_of_kernel
def _outcome(
    holder: Indices, class_at: Indices, labelled: int, spare: int, regret: Array
) -> tuple[float, bool]:
    """As Matches.report. Unsigned indices save numba's test for negative ones."""
    total, wrong, place = 0.0, False, labelled
    for j in range(len(class_at)):
        is_spare = holder[j] == spare
        klass = class_at[np.uint64(place if is_spare else holder[j])]
        total += regret[np.uint64(klass), j]
        wrong |= klass != j
        place += is_spare
    return total, wrong


@part_of_kernel
def _add(score: Array, row: int, held: int, price: Array, added: Array) -> bool:
    """Add a label to its row. Does the row now prefer another column to the one that it holds?"""
    own, better = score[row, held] + added[held] - price[held], np.uint64(0)
    for j in range(0, len(price), WIDTH):
        new = load(score, (row, j), WIDTH) + load(added, (j,), WIDTH)
        store(score, (row, j), new)
        better |= packed(new - load(price, (j,), WIDTH) > own)
    return bool(better)


@part_of_kernel
def _augment(
    start: int,
    score: Array,
    price: Array,
    holder: Indices,
    column_of: Indices,
    surplus: int,
    search: tuple[Array, ...],
) -> bool:
    """Dijkstra's search from a row to the nearest column to be had. Was that a spare one?"""
    numbers, came_from, distance, open_price = search
    spare, parts = len(score) - 1, len(price) // WIDTH
    # A distance's last digits give way to its column's number, so that one minimum finds both.
    digits = 1
    while digits < len(price) - 1:
        digits = 2 * digits + 1
    nearest = far = repeated(FAR, WIDTH)
    for part in range(parts):
        direct = load(price, part, WIDTH) - load(score, (start, part * WIDTH), WIDTH)
        store(open_price, part, load(price, part, WIDTH))
        store(distance, part, direct)
        store(came_from, part, repeated(FREE, WIDTH))
        nearest = minimum(nearest, tagged(direct, load(numbers, part, WIDTH), digits))
    while True:
        end = np.float64(least(nearest)).view(np.int64) & digits
        row, length = holder[end], repeated(distance[np.uint64(end)], WIDTH)
        if row == FREE or (row == spare and surplus):
            break
        base, nearest = length + (score[np.uint64(row), end] - price[end]), far
        for part in range(parts):
            closes = load(holder, part, WIDTH) == row  # all spare columns at once
            own = where(closes, far, load(open_price, part, WIDTH))
            through = own - load(score, (row, part * WIDTH), WIDTH) + base
            known = where(closes, length, load(distance, part, WIDTH))
            before = where(known > through, repeated(end, WIDTH), load(came_from, part, WIDTH))
            known = minimum(known, through)
            store(open_price, part, own)
            store(distance, part, known)
            store(came_from, part, before)
            key = tagged(where(own == far, far, known), load(numbers, part, WIDTH), digits)
            nearest = minimum(nearest, key)
    for part in range(parts):
        rise = length - minimum(load(distance, part, WIDTH), length)
        store(price, part, load(price, part, WIDTH) + rise)
    while end != FREE:
        previous = came_from[end]
        holder[end] = start if previous == FREE else holder[previous]
        column_of[holder[end]], end = end, previous
    return bool(row == spare)
