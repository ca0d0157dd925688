"""`ties: random`: keep one best assignment in each trial, and repair it as labels arrive.

Each column (a component) has a price, and every class holds a column that maximises its score minus
the price. That proves the assignment optimal. A label changes one class's scores, so at most that
class must move, and one shortest path finds its way: one step of the Hungarian method, not K.

The classes without a label share one row of zeros. They start on random columns, and no search asks
which of them is where, so their ties are broken uniformly. Votes get a little noise to that end.

The trials of a tile take each step together. The bits of an integer say which of them need the next
step. They are set without a branch, since the processor could not foresee one. A trial's
`slot` is its place in the tile.
"""

from math import ceil
from typing import Any, NamedTuple

import numpy as np

from sslmc_cli.arrays import Array, Indices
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

LEAST_TILE, TILE = 4, 60  # the fewest and the most trials in a tile; each takes a bit of an int64
TILE_BYTES = 1 << 18  # the most that a tile's scores should take
SHORT_ROW = 32  # up to this many columns, the kernel is compiled for the row's exact length
LEAST_WIDTH = 8  # columns in a SIMD vector
SINGLE_PRECISION_VOTERS = 128  # classes; with more, the noise would be lost beside a vote
NOISE_POOL = 4096  # random numbers, of which each class takes a stretch
CLASSES_PER_POOL = 64
MOST_NOISE = 0.5  # votes, in a whole assignment
LARGEST_EXPONENTIAL = 10  # exponential draws of noise are clipped here
LEAST_GAIN = 1 / 256  # as a share of the mean noise
FAR_HEADROOM = 1e6  # the price `far` is the largest float over this, so that sums stay finite
CLASS_BITS = UNLABELLED - 1  # masks a holder, to leave its class

at = np.uint64  # an index that is unsigned saves numba's test for a negative one


class Assignments(NamedTuple):
    """One best assignment for each trial, with the scores and prices that prove it best.

    All arrays are flat. Columns beyond K pad a row, at the price `far`, so that no class takes
    them.
    """

    scores: Array  # [trial, class, column]; row K is that of the classes without a label
    prices: Array  # [trial, column]
    holder: Indices  # [trial, column]: its class, plus UNLABELLED if that has no label
    column_of: Indices  # [trial, class], padded as the columns are
    noise_start: Indices  # [trial, class], padded: where the class's stretch of noise starts
    noise: Array
    regret: Array  # [trial or 1, class, column], not padded
    regret_stride: int  # from one trial to the next
    excess: Array  # [trial]: the regret of its assignment
    K: int
    short_row: tuple[int, ...]  # its length tells numba a short row's length; empty for long rows
    columns: int
    far: Any  # a price or a distance that stands for infinity
    least_gain: Any  # a class moves only for a larger gain; a smaller one is rounding


class Search(NamedTuple):
    """The working arrays of Dijkstra's search, for each trial of a tile."""

    distance: Array  # [trial, column]
    open_price: Array  # [trial, column]: `far` once the column's distance is final
    came_from: Indices  # [trial, column]: the column whose class would move here
    home: Indices  # [trial]: the column that the class with the new label leaves
    end: Indices  # [trial]: the nearest open column
    mover: Indices  # [trial]: the holder of home, before the label
    numbers: Indices  # [column]: 0, 1, 2, …
    tag_mask: int  # the bits of a distance that give way to its column's number


def _score_type(problem: Problem, evidence: Evidence) -> type[np.floating]:
    """Return float32 where it is precise enough for this problem's scores, and else float64."""
    if problem.l_max > SINGLE_PRECISION_LABELS:
        return np.float64
    if isinstance(evidence, Votes):
        return np.float32 if len(problem.regret) <= SINGLE_PRECISION_VOTERS else np.float64
    return np.float64 if evidence.can_tie else evidence.values.dtype.type


def _initial_assignments(
    problem: Problem, evidence: Evidence, rng: np.random.Generator
) -> Assignments:
    """Build each trial's state before any label: zero scores, and a random assignment."""
    K, trials, score_type = len(problem.regret), problem.trials, _score_type(problem, evidence)
    width = LEAST_WIDTH if K <= LEAST_WIDTH else CACHE_LINE // np.dtype(score_type).itemsize
    columns, mean_noise = ceil(K / width) * width, 0.0
    prices = aligned_zeros((trials, columns), score_type)
    far = score_type(np.finfo(score_type).max / FAR_HEADROOM)
    prices[:, K:] = far
    holder, column_of, noise_start = aligned_zeros((3, trials, columns), np.uint32)
    noise = np.zeros(columns)
    if isinstance(evidence, Votes):
        mean_noise = MOST_NOISE / (LARGEST_EXPONENTIAL * K)
        pool_size = NOISE_POOL * ceil(K / CLASSES_PER_POOL)
        draws = rng.standard_exponential(pool_size + columns)
        noise = mean_noise * draws.clip(max=LARGEST_EXPONENTIAL)
        noise_start[:, :K] = rng.integers(pool_size, size=(trials, K), dtype=np.uint32)
    matches = Assignments(
        scores=aligned_zeros((trials * (K + 1) * columns,), score_type),
        prices=prices.ravel(),
        holder=holder.ravel(),
        column_of=column_of.ravel(),
        noise_start=noise_start.ravel(),
        noise=noise.astype(score_type),
        regret=argument(np.moveaxis(problem.regret, -1, 0), float).ravel(),
        regret_stride=K * K if problem.regret.shape[-1] > 1 else 0,
        excess=np.empty(trials),
        K=K,
        short_row=(0,) * columns if score_type is np.float32 and columns <= SHORT_ROW else (),
        columns=columns,
        far=far,
        least_gain=score_type(mean_noise * LEAST_GAIN),
    )
    _shuffle(matches, rng.random((trials, K)))
    return matches


def _allocate_search(matches: Assignments) -> Search:
    """Allocate the arrays of Dijkstra's search, for as many trials as fit in the cache."""
    columns, score_type = matches.columns, matches.scores.dtype
    bytes_per_trial = matches.K * columns * score_type.itemsize
    tile = int(np.clip(TILE_BYTES // bytes_per_trial, LEAST_TILE, TILE))
    rows = [
        aligned_zeros((tile * columns,), dtype) for dtype in (score_type, score_type, np.uint32)
    ]
    numbers = np.arange(columns, dtype=np.uint32)
    tag_mask = 2 ** (columns - 1).bit_length() - 1
    return Search._make([*rows, *np.zeros((3, tile), np.uint32), numbers, tag_mask])


class RandomTies:
    """The solver that keeps one best assignment in each trial, and breaks ties at random."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.state: tuple[Assignments, Search, Chain | None] | None = None

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        """Add the labels classes[label, trial], and return the outcome after each wanted one."""
        problem = self.problem
        if self.state is None:  # the evidence decides the type of the scores
            matches, chain = _initial_assignments(problem, evidence, self.rng), None
            if isinstance(evidence, Weights) and evidence.can_tie:
                chain = Chain.of(matches, TOLERANCE[evidence.values.itemsize], self.rng)
            self.state = matches, _allocate_search(matches), chain
        score_type = self.state[0].scores.dtype
        votes = classes = argument(classes, np.uint16)
        if isinstance(evidence, Votes):
            rows, votes = np.empty(0, score_type), argument(evidence.component, np.uint16)
        else:
            rows = argument(evidence.values.T, score_type).ravel()
        excess = np.empty((wanted.sum(), problem.trials))
        mismatch = np.empty_like(excess if problem.mismatch else excess[:0])
        _follow(classes, rows, votes, argument(wanted, bool), *self.state, excess, mismatch)
        return Outcome(excess, mismatch if problem.mismatch else None)


@kernel
def _shuffle(matches: Assignments, uniform: Array) -> None:
    """Give every class a random column, by Fisher and Yates's method."""
    for trial in range(len(uniform)):
        row = trial * matches.columns
        for klass in range(matches.K):
            other = int(uniform[trial, klass] * (klass + 1))
            matches.holder[at(row + klass)] = matches.holder[at(row + other)]
            matches.holder[at(row + other)] = klass + UNLABELLED
        for j in range(matches.K):
            matches.column_of[at(row + (matches.holder[at(row + j)] & CLASS_BITS))] = j
        _sum_regret(matches, trial)


@kernel
def _follow(
    classes: Indices,  # [label, trial]
    evidence: Array,  # [trial, label, column], flat and not padded; empty for votes
    votes: Indices,  # [label, trial]: the column to which a label adds 1, if evidence is empty
    wanted: Array,  # [label]: whether to report after this label
    matches: Assignments,
    search: Search,
    chain: Chain | None,  # numba compiles its code only for a problem that has one
    excess: Array,  # output: [wanted label, trial]
    mismatch: Array,  # output: [wanted label, trial], or empty if it is not wanted
) -> None:
    """Add each label, repair each trial's best assignment, and report after the wanted labels."""
    trials, tile = len(matches.excess), len(search.home)
    for first in range(0, trials, tile):
        size, reported = min(tile, trials - first), 0
        for n in range(len(wanted)):
            moving = 0
            for slot in range(size):
                trial = first + slot
                klass, vote = classes[at(n), at(trial)], votes[at(n), at(trial)]
                start = (trial * len(wanted) + n) * matches.K
                must_move = _add_label(matches, search, trial, slot, klass, evidence, start, vote)
                moving |= must_move << slot
            _repair(matches, search, first, moving)
            if not wanted[n]:
                continue
            if chain is not None:
                for trial in range(first, first + size):
                    movers = list_movers(chain, trial)
                    if movers:
                        reshuffle(chain, trial, movers)
                        _sum_regret(matches, trial)
            for trial in range(first, first + size):
                excess[at(reported), at(trial)] = matches.excess[at(trial)]
            if len(mismatch):
                for trial in range(first, first + size):
                    mismatch[reported, trial] = _is_wrong(matches, trial)
            reported += 1


@part_of_kernel
def _columns(matches: Assignments) -> int:
    """Return the padded length of a row.

    For a short row it is a compile-time constant, so that the loops over its vectors vanish.
    """
    return len(matches.short_row) or matches.columns


@part_of_kernel
def _sum_regret(matches: Assignments, trial: int) -> None:
    """Set a trial's excess error to the sum of the regrets of its assignment's pairs (eq. 11)."""
    total, row, start = 0.0, trial * _columns(matches), trial * matches.regret_stride
    for klass in range(matches.K):
        total += matches.regret[at(start + matches.column_of[at(row + klass)])]
        start += matches.K
    matches.excess[at(trial)] = total


@part_of_kernel
def _is_wrong(matches: Assignments, trial: int) -> bool:
    """Return whether a trial's assignment differs from the true one, which is the identity."""
    wrong = False
    for klass in range(matches.K):
        wrong |= matches.column_of[at(trial * matches.columns + klass)] != klass
    return wrong


@part_of_kernel
def _add_label(
    matches: Assignments,
    search: Search,
    trial: int,
    slot: int,
    klass: int,
    evidence: Array,
    start: int,
    vote: int,
) -> int:
    """Add a label to its class's scores, and begin a shortest-path search from that class.

    The label adds evidence[start:] or, if evidence is empty, 1 in column `vote`. Return 1 if the
    class now prefers another column, and else 0.
    """
    columns, width = _columns(matches), lanes(matches.prices, matches.short_row)
    row, search_row = trial * columns, slot * columns
    score_row = (trial * (matches.K + 1) + klass) * columns
    home, noise_start = matches.column_of[at(row + klass)], matches.noise_start[at(row + klass)]
    mover = search.mover[at(slot)] = matches.holder[at(row + home)]
    search.home[at(slot)], matches.holder[at(row + home)] = home, klass
    is_new, nearest = repeated(mover, width) >= UNLABELLED, repeated(matches.far, width)
    for j in range(0, columns, width):
        numbers, price = load(search.numbers, (j,), width), load(matches.prices, (row + j,), width)
        scores = load(matches.scores, (score_row + j,), width)
        if not len(evidence):
            scores = where(is_new, load(matches.noise, (noise_start + j,), width), scores)
            scores = where(numbers == vote, scores + 1, scores)
        elif start + j + width <= len(evidence):
            scores = scores + load(evidence, (start + j,), width)
        else:  # a whole vector would reach past the end
            for k in range(j, j + width):
                search.distance[search_row + k] = evidence[min(start + k, len(evidence) - 1)]
            scores = scores + load(search.distance, (search_row + j,), width)
        store(matches.scores, (score_row + j,), scores)
        store(search.distance, (search_row + j,), price - scores)
        store(search.open_price, (search_row + j,), price)
        store(search.came_from, (search_row + j,), repeated(home, width))
        nearest = minimum(nearest, tagged(price - scores, numbers, search.tag_mask))
    end = search.end[at(slot)] = least_tag(nearest, search.tag_mask)
    to_end, to_home = search.distance[at(search_row + end)], search.distance[at(search_row + home)]
    return int(to_end + matches.least_gain < to_home)


@part_of_kernel
def _repair(matches: Assignments, search: Search, first: int, moving: int) -> None:
    """Make the assignments best again: finish each search, and move the classes along its path.

    `moving` has a bit for each trial that needs it, in the tile that starts at trial `first`.
    """
    pending, unfinished = moving, 0
    while pending:
        slot, pending = lowest_bit(pending), pending & (pending - 1)
        unfinished |= _must_go_on(matches, search, first + slot, slot, search.end[at(slot)]) << slot
    while unfinished:
        pending, unfinished = unfinished, 0
        while pending:
            slot, pending = lowest_bit(pending), pending & (pending - 1)
            end = search.end[at(slot)] = _search_on(matches, search, first + slot, slot)
            unfinished |= _must_go_on(matches, search, first + slot, slot, end) << slot
    pending = unfinished = moving
    while pending:
        slot, pending = lowest_bit(pending), pending & (pending - 1)
        _raise_prices(matches, search, first + slot, slot)
    while unfinished:
        pending, unfinished = unfinished, 0
        while pending:
            slot, pending = lowest_bit(pending), pending & (pending - 1)
            unfinished |= _move_one(matches, search, first + slot, slot) << slot
    while moving:
        slot, moving = lowest_bit(moving), moving & (moving - 1)
        _sum_regret(matches, first + slot)


@part_of_kernel
def _must_go_on(matches: Assignments, search: Search, trial: int, slot: int, end: int) -> int:
    """Return 1 if a trial's search must continue past the column `end`, and else 0.

    A search ends at home, the column that the newly labelled class leaves. After a class's first
    label, it also ends at the column of any class without a label.
    """
    shared_bits = matches.holder[at(trial * _columns(matches) + end)] & search.mover[at(slot)]
    return int((end != search.home[at(slot)]) & (shared_bits < UNLABELLED))


@part_of_kernel
def _search_on(matches: Assignments, search: Search, trial: int, slot: int) -> Any:
    """Take one step of Dijkstra's search: close the nearest column, and return the next nearest."""
    columns, K = _columns(matches), np.uint32(matches.K)
    width = lanes(matches.prices, matches.short_row)
    row, search_row, end = trial * columns, slot * columns, search.end[at(slot)]
    klass: Any = min(matches.holder[at(row + end)], K)
    score_row = (trial * (matches.K + 1) + klass) * columns
    length = repeated(search.distance[at(search_row + end)], width)
    base = length + (matches.scores[at(score_row + end)] - matches.prices[at(row + end)])
    nearest = far = repeated(matches.far, width)
    for j in range(0, columns, width):
        # The columns of all the classes without a label close at once.
        closes = minimum(load(matches.holder, (row + j,), width), repeated(K, width)) == klass
        price = where(closes, far, load(search.open_price, (search_row + j,), width))
        through = price - load(matches.scores, (score_row + j,), width) + base
        known = where(closes, length, load(search.distance, (search_row + j,), width))
        before = load(search.came_from, (search_row + j,), width)
        came_from = where(known > through, repeated(end, width), before)
        store(search.came_from, (search_row + j,), came_from)
        known = minimum(known, through)
        store(search.open_price, (search_row + j,), price)
        store(search.distance, (search_row + j,), known)
        numbers = load(search.numbers, (j,), width)
        unsettled = where(price == far, far, known)
        nearest = minimum(nearest, tagged(unsettled, numbers, search.tag_mask))
    return least_tag(nearest, search.tag_mask)


@part_of_kernel
def _raise_prices(matches: Assignments, search: Search, trial: int, slot: int) -> None:
    """Raise the columns' prices after a search, so that they prove the new assignment best.

    Also move the class at the path's end to home, the column that the newly labelled class leaves.
    """
    columns, width = _columns(matches), lanes(matches.prices, matches.short_row)
    row, search_row = trial * columns, slot * columns
    end, home = search.end[at(slot)], search.home[at(slot)]
    length = repeated(search.distance[at(search_row + end)], width)
    for j in range(0, columns, width):
        rise = length - minimum(load(search.distance, (search_row + j,), width), length)
        store(matches.prices, (row + j,), load(matches.prices, (row + j,), width) + rise)
    displaced = matches.holder[at(row + home)] = matches.holder[at(row + end)]
    matches.column_of[at(row + (displaced & CLASS_BITS))] = home


@part_of_kernel
def _move_one(matches: Assignments, search: Search, trial: int, slot: int) -> int:
    """Move one class to the end of a search's path, and shorten the path by that step.

    Return 1 if there are more classes to move, and else 0.
    """
    row, end, home = trial * _columns(matches), search.end[at(slot)], search.home[at(slot)]
    previous = search.end[at(slot)] = search.came_from[at(slot * _columns(matches) + end)]
    labelled, other = search.mover[at(slot)] & CLASS_BITS, matches.holder[at(row + previous)]
    klass = matches.holder[at(row + end)] = labelled if previous == home else other
    matches.column_of[at(row + (klass & CLASS_BITS))] = end
    return int(previous != home)
