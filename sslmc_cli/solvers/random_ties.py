"""`ties: random`: keep one best assignment in each trial, and repair it as labels arrive.

Each column (a component) has a price, and every class holds a column that maximises its score minus
the price. That proves the assignment optimal. A label changes one class's scores, so at most that
class must move, and one shortest path finds its way: one step of the Hungarian method, not K.

The classes without a label share one row of zeros. They start on random columns, and no search asks
which of them is where, so their ties are broken uniformly. Votes get a little noise to that end.

The trials of a tile take each step together. The bits of an integer say which of them need the next
step. They are set without a branch, since the processor could not foresee one.
"""

from math import ceil
from typing import Any, NamedTuple

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.base import (
    SINGLE_PRECISION_LABELS,
    TOLERANCE,
    Evidence,
    Outcome,
    Problem,
    Votes,
    Weights,
)
from sslmc_cli.solvers.compiler import CACHE_LINE, aligned_zeros, argument, kernel, part_of_kernel
from sslmc_cli.solvers.simd import (
    lanes,
    least_tag,
    load,
    lowest_bit,
    minimum,
    repeated,
    store,
    tagged,
    where,
)
from sslmc_cli.solvers.tied_optima import UNLABELLED, Chain, list_movers, reshuffle

TILE = 60  # trials
SHORT_ROW = 32  # columns
TILE_BYTES = 1 << 18  # of their scores, at most
SINGLE_PRECISION_VOTERS = 128  # classes; with more, the noise would be lost beside a vote
NOISE_POOL = 4096  # numbers for every 64 classes; each class takes a stretch of them
MOST_NOISE = 0.5  # votes, in a whole assignment
LARGEST_EXPONENTIAL = 10
CLASS_BITS = UNLABELLED - 1

at = np.uint64  # an index that is unsigned saves numba's test for a negative one


class Assignments(NamedTuple):
    """All arrays are flat. Columns beyond K pad a row, at the price `far`, so nobody wants them."""

    scores: Array  # [trial, class, column]; row K is that of the classes without a label
    prices: Array  # [trial, column]
    holder: Indices  # [trial, column]: its class, plus UNLABELLED if that has no label
    column_of: Indices  # [trial, class], padded as the columns are
    noise_start: Indices  # the same: where in noise a class's first scores are
    noise: Array
    regret: Array  # [trial or 1, class, column], not padded
    regret_stride: int  # from one trial to the next
    excess: Array  # [trial]: the regret of its assignment
    K: int
    short_row: tuple[int, ...]  # as long as a short row, for whose length numba then compiles
    columns: int
    far: Any
    least_gain: Any  # for which a class moves; less is rounding


class Search(NamedTuple):
    """Room for Dijkstra's search in each trial of a tile."""

    distance: Array  # [trial, column]
    open_price: Array  # [trial, column]: `far` once the column's distance is final
    came_from: Indices  # [trial, column]: the column whose class would move here
    home: Indices  # [trial]: the column that the class with the new label leaves
    end: Indices  # [trial]: the nearest open column
    mover: Indices  # [trial]: the holder of home, before the label
    numbers: Indices  # [column]: 0, 1, 2, …
    tag_mask: int  # the bits of a distance that give way to its column's number


def _score_type(problem: Problem, evidence: Evidence) -> type[np.floating]:
    if problem.l_max > SINGLE_PRECISION_LABELS:
        return np.float64
    if isinstance(evidence, Votes):
        return np.float32 if len(problem.regret) <= SINGLE_PRECISION_VOTERS else np.float64
    return np.float64 if evidence.can_tie else evidence.values.dtype.type


def _without_labels(problem: Problem, evidence: Evidence, rng: np.random.Generator) -> Assignments:
    K, trials, score = len(problem.regret), problem.trials, _score_type(problem, evidence)
    width = 8 if K <= 8 else CACHE_LINE // np.dtype(score).itemsize
    columns, unit = ceil(K / width) * width, 0.0
    prices, far = aligned_zeros((trials, columns), score), score(np.finfo(score).max / 1e6)
    prices[:, K:] = far
    holder, column_of, noise_start = aligned_zeros((3, trials, columns), np.uint32)
    noise = np.zeros(columns)
    if isinstance(evidence, Votes):
        unit, pool = MOST_NOISE / (LARGEST_EXPONENTIAL * K), NOISE_POOL * ceil(K / 64)
        noise = unit * rng.standard_exponential(pool + columns).clip(max=LARGEST_EXPONENTIAL)
        noise_start[:, :K] = rng.integers(pool, size=(trials, K), dtype=np.uint32)
    matches = Assignments(
        scores=aligned_zeros((trials * (K + 1) * columns,), score),
        prices=prices.ravel(),
        holder=holder.ravel(),
        column_of=column_of.ravel(),
        noise_start=noise_start.ravel(),
        noise=noise.astype(score),
        regret=argument(np.moveaxis(problem.regret, -1, 0), float).ravel(),
        regret_stride=K * K if problem.regret.shape[-1] > 1 else 0,
        excess=np.empty(trials),
        K=K,
        short_row=(0,) * columns if score is np.float32 and columns <= SHORT_ROW else (),
        columns=columns,
        far=far,
        least_gain=score(unit / 256),
    )
    _shuffle(matches, rng.random((trials, K)))
    return matches


def _room_for_search(matches: Assignments) -> Search:
    columns, score = matches.columns, matches.scores.dtype
    tile = int(np.clip(TILE_BYTES // (matches.K * columns * score.itemsize), 4, TILE))
    rows = [aligned_zeros((tile * columns,), own) for own in (score, score, np.uint32)]
    numbers, tag_mask = np.arange(columns, dtype=np.uint32), 2 ** (columns - 1).bit_length() - 1
    return Search._make([*rows, *np.zeros((3, tile), np.uint32), numbers, tag_mask])


class RandomTies:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.state: tuple[Assignments, Search, Chain | None] | None = None

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem = self.problem
        if self.state is None:  # the evidence decides the type of the scores
            matches, chain = _without_labels(problem, evidence, self.rng), None
            if isinstance(evidence, Weights) and evidence.can_tie:
                chain = Chain.of(matches, TOLERANCE[evidence.values.itemsize], self.rng)
            self.state = matches, _room_for_search(matches), chain
        score = self.state[0].scores.dtype
        votes = classes = argument(classes, np.uint16)
        if isinstance(evidence, Votes):
            rows, votes = np.empty(0, score), argument(evidence.component, np.uint16)
        else:
            rows = argument(evidence.values.T, score).ravel()
        excess = np.empty((wanted.sum(), problem.trials))
        mismatch = np.empty_like(excess if problem.mismatch else excess[:0])
        _follow(classes, rows, votes, argument(wanted, bool), *self.state, excess, mismatch)
        return Outcome(excess, mismatch if problem.mismatch else None)


@kernel
def _shuffle(matches: Assignments, uniform: Array) -> None:
    """Give every class a random column, by Fisher and Yates's method."""
    for t in range(len(uniform)):
        row = t * matches.columns
        for klass in range(matches.K):
            other = int(uniform[t, klass] * (klass + 1))
            matches.holder[at(row + klass)] = matches.holder[at(row + other)]
            matches.holder[at(row + other)] = klass + UNLABELLED
        for j in range(matches.K):
            matches.column_of[at(row + (matches.holder[at(row + j)] & CLASS_BITS))] = j
        _sum_regret(matches, t)


@kernel
def _follow(
    classes: Indices,  # [label, trial]
    evidence: Array,  # [trial, label, column], flat and not padded; empty for votes
    votes: Indices,  # [label, trial]: or else the one column to which a label adds 1
    wanted: Array,  # [label]: whether to report after this label
    matches: Assignments,
    search: Search,
    chain: Chain | None,  # numba compiles its code only for a problem that has one
    excess: Array,  # is given [wanted label, trial]
    mismatch: Array,  # the same, unless it is empty
) -> None:
    trials, tile = len(matches.excess), len(search.home)
    for first in range(0, trials, tile):
        size, reported = min(tile, trials - first), 0
        for n in range(len(wanted)):
            moving = 0
            for i in range(size):
                t = first + i
                klass, vote = classes[at(n), at(t)], votes[at(n), at(t)]
                start = (t * len(wanted) + n) * matches.K
                moving |= _add_label(matches, search, t, i, klass, evidence, start, vote) << i
            _repair(matches, search, first, moving)
            if not wanted[n]:
                continue
            if chain is not None:
                for t in range(first, first + size):
                    movers = list_movers(chain, t)
                    if movers:
                        reshuffle(chain, t, movers)
                        _sum_regret(matches, t)
            for t in range(first, first + size):
                excess[at(reported), at(t)] = matches.excess[at(t)]
            for t in range(first, first + size if len(mismatch) else 0):
                mismatch[reported, t] = _is_wrong(matches, t)
            reported += 1


@part_of_kernel
def _columns(matches: Assignments) -> int:
    """For a short row it is a constant, so that the loops over its vectors vanish."""
    return len(matches.short_row) or matches.columns


@part_of_kernel
def _sum_regret(matches: Assignments, t: int) -> None:
    """Eq. 11."""
    total, row, start = 0.0, t * _columns(matches), t * matches.regret_stride
    for klass in range(matches.K):
        total += matches.regret[at(start + matches.column_of[at(row + klass)])]
        start += matches.K
    matches.excess[at(t)] = total


@part_of_kernel
def _is_wrong(matches: Assignments, t: int) -> bool:
    wrong = False
    for klass in range(matches.K):
        wrong |= matches.column_of[at(t * matches.columns + klass)] != klass
    return wrong


@part_of_kernel
def _add_label(
    matches: Assignments,
    search: Search,
    t: int,
    i: int,
    klass: int,
    evidence: Array,
    start: int,
    vote: int,
) -> int:
    """And begin a search from its class. Returns 1 if that now prefers another column."""
    columns, width = _columns(matches), lanes(matches.prices, matches.short_row)
    row, room, scored = t * columns, i * columns, (t * (matches.K + 1) + klass) * columns
    home, noise_start = matches.column_of[at(row + klass)], matches.noise_start[at(row + klass)]
    mover = search.mover[at(i)] = matches.holder[at(row + home)]
    search.home[at(i)], matches.holder[at(row + home)] = home, klass
    is_new, nearest = repeated(mover, width) >= UNLABELLED, repeated(matches.far, width)
    for j in range(0, columns, width):
        numbers, price = load(search.numbers, (j,), width), load(matches.prices, (row + j,), width)
        own = load(matches.scores, (scored + j,), width)
        if not len(evidence):
            own = where(is_new, load(matches.noise, (noise_start + j,), width), own)
            own = where(numbers == vote, own + 1, own)
        elif start + j + width <= len(evidence):
            own = own + load(evidence, (start + j,), width)
        else:  # a whole vector would reach past the end
            for k in range(j, j + width):
                search.distance[room + k] = evidence[min(start + k, len(evidence) - 1)]
            own = own + load(search.distance, (room + j,), width)
        store(matches.scores, (scored + j,), own)
        store(search.distance, (room + j,), price - own)
        store(search.open_price, (room + j,), price)
        store(search.came_from, (room + j,), repeated(home, width))
        nearest = minimum(nearest, tagged(price - own, numbers, search.tag_mask))
    end = search.end[at(i)] = least_tag(nearest, search.tag_mask)
    to_end, to_home = search.distance[at(room + end)], search.distance[at(room + home)]
    return int(to_end + matches.least_gain < to_home)


@part_of_kernel
def _repair(matches: Assignments, search: Search, first: int, moving: int) -> None:
    """Finish the searches that have begun, and move the classes along their paths."""
    left, going = moving, 0
    while left:
        i, left = lowest_bit(left), left & (left - 1)
        going |= _must_go_on(matches, search, first + i, i, search.end[at(i)]) << i
    while going:
        left, going = going, 0
        while left:
            i, left = lowest_bit(left), left & (left - 1)
            end = search.end[at(i)] = _search_on(matches, search, first + i, i)
            going |= _must_go_on(matches, search, first + i, i, end) << i
    left = going = moving
    while left:
        i, left = lowest_bit(left), left & (left - 1)
        _raise_prices(matches, search, first + i, i)
    while going:
        left, going = going, 0
        while left:
            i, left = lowest_bit(left), left & (left - 1)
            going |= _move_one(matches, search, first + i, i) << i
    while moving:
        i, moving = lowest_bit(moving), moving & (moving - 1)
        _sum_regret(matches, first + i)


@part_of_kernel
def _must_go_on(matches: Assignments, search: Search, t: int, i: int, end: int) -> int:
    """A search ends at home. With a class's first label, it ends at any class without one."""
    both = matches.holder[at(t * _columns(matches) + end)] & search.mover[at(i)]
    return int((end != search.home[at(i)]) & (both < UNLABELLED))


@part_of_kernel
def _search_on(matches: Assignments, search: Search, t: int, i: int) -> Any:
    """One step of Dijkstra's: close the nearest column, and return the next nearest."""
    columns, K = _columns(matches), np.uint32(matches.K)
    width = lanes(matches.prices, matches.short_row)
    row, room, end = t * columns, i * columns, search.end[at(i)]
    klass: Any = min(matches.holder[at(row + end)], K)
    scored = (t * (matches.K + 1) + klass) * columns
    length = repeated(search.distance[at(room + end)], width)
    base = length + (matches.scores[at(scored + end)] - matches.prices[at(row + end)])
    nearest = far = repeated(matches.far, width)
    for j in range(0, columns, width):
        # The columns of all the classes without a label close at once.
        closes = minimum(load(matches.holder, (row + j,), width), repeated(K, width)) == klass
        price = where(closes, far, load(search.open_price, (room + j,), width))
        through = price - load(matches.scores, (scored + j,), width) + base
        known = where(closes, length, load(search.distance, (room + j,), width))
        before = load(search.came_from, (room + j,), width)
        store(search.came_from, (room + j,), where(known > through, repeated(end, width), before))
        known = minimum(known, through)
        store(search.open_price, (room + j,), price)
        store(search.distance, (room + j,), known)
        numbers = load(search.numbers, (j,), width)
        unsettled = where(price == far, far, known)
        nearest = minimum(nearest, tagged(unsettled, numbers, search.tag_mask))
    return least_tag(nearest, search.tag_mask)


@part_of_kernel
def _raise_prices(matches: Assignments, search: Search, t: int, i: int) -> None:
    """So that they prove the new assignment. The class at the path's end takes home."""
    columns, width = _columns(matches), lanes(matches.prices, matches.short_row)
    row, room, end, home = t * columns, i * columns, search.end[at(i)], search.home[at(i)]
    length = repeated(search.distance[at(room + end)], width)
    for j in range(0, columns, width):
        rise = length - minimum(load(search.distance, (room + j,), width), length)
        store(matches.prices, (row + j,), load(matches.prices, (row + j,), width) + rise)
    displaced = matches.holder[at(row + home)] = matches.holder[at(row + end)]
    matches.column_of[at(row + (displaced & CLASS_BITS))] = home


@part_of_kernel
def _move_one(matches: Assignments, search: Search, t: int, i: int) -> int:
    """Move the last class of the path to its end. Returns 1 if there are more to move."""
    row, end, home = t * _columns(matches), search.end[at(i)], search.home[at(i)]
    previous = search.end[at(i)] = search.came_from[at(i * _columns(matches) + end)]
    labelled, other = search.mover[at(i)] & CLASS_BITS, matches.holder[at(row + previous)]
    klass = matches.holder[at(row + end)] = labelled if previous == home else other
    matches.column_of[at(row + (klass & CLASS_BITS))] = end
    return int(previous != home)
