"""`ties: average` for K > 3: count the best assignments in K·2^(K−1) steps, on 64 trials at a time.

An assignment is a path through the subsets of components, as in posterior.py. One pass finds the
best scores, and two more count, in integers, the best paths through each step.
"""

from functools import cache, lru_cache
from itertools import combinations
from math import factorial
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.solvers.compiler import aligned_zeros, argument, kernel, part_of_kernel
from sslmc_cli.solvers.posterior import steps
from sslmc_cli.solvers.simd import as_floats, load, maximum, packed, store, unpacked, where

WIDTH = 64  # trials in one SIMD vector


class Steps(NamedTuple):
    """The steps between subsets of components. Each step gives the next class a component.

    Subsets are numbered by size, and the steps into subset s are first[s − 1] to first[s].
    """

    first: Indices
    source: Indices  # [step]: the subset that it leaves
    pair: Indices  # [step]: the class × K + component that it pairs


@cache
def _steps(K: int) -> Steps:
    """List every step that adds one of K components to a subset of them."""
    subsets = [subset for size in range(K + 1) for subset in combinations(range(K), size)]
    number = {subset: n for n, subset in enumerate(subsets)}
    first = np.cumsum([len(subset) for subset in subsets])
    source = [
        number[subset[:i] + subset[i + 1 :]] for subset in subsets for i in range(len(subset))
    ]
    pair = [(len(subset) - 1) * K + j for subset in subsets for j in subset]
    return Steps(*(np.array(indices, np.uint32) for indices in (first, source, pair)))


class Tile(NamedTuple):
    """The working arrays for WIDTH trials, each in one lane of a SIMD vector."""

    scores: Array  # [class × component, lane]
    pairs: Array  # [class × component, lane]: how many optima pair them
    best: Array  # [subset, lane]: the best score of the first classes on these components
    into: Array  # [subset, lane]: how many assignments of those classes reach that score
    onward: Array  # [subset, lane]: in how many ways the other classes complete an optimum
    is_best: Indices  # [step]: a bit for each lane in which it is a best step into its subset


@lru_cache(maxsize=8)
def _tile(K: int, score_type: np.dtype, thread: int) -> Tile:
    """Allocate the working arrays for K classes, once for each thread.

    `thread` is only a key of the cache. The kernel leaves the arrays ready for its next call.
    """
    count_type = np.promote_types(np.min_scalar_type(factorial(K - 1)), np.uint16)
    by_pair = (aligned_zeros((K * K, WIDTH), dtype) for dtype in (score_type, count_type))
    by_subset = (
        aligned_zeros((2**K, WIDTH), dtype) for dtype in (score_type, count_type, count_type)
    )
    return Tile._make([*by_pair, *by_subset, np.zeros(steps(K), np.uint64)])


def follow_labels(
    before: Array,  # [class, component, trial or 1]: the scores so far
    classes: Indices,  # [label, trial]
    evidence: Array,  # [component, label, trial], in the scores' type
    wanted: Array,
    regret: Array,  # [class, component, trial or 1]
    tolerance: float,
    wants_mismatch: bool,
) -> tuple[Array, Outcome]:
    """Add labels to the scores, and average over the best assignments after each wanted label.

    Return the new scores[class, component, trial], and the outcome as [wanted label, trial].
    """
    (K, _, trials), score_type = evidence.shape, evidence.dtype
    if before.shape[-1] < trials:
        before = before.repeat(trials, axis=-1)
    if trials < WIDTH:  # the last trial fills the tile
        lanes = np.arange(WIDTH).clip(max=trials - 1)
        before, classes, evidence = (array[..., lanes] for array in (before, classes, evidence))
        regret = regret[..., lanes] if regret.shape[-1] > 1 else regret
    after, excess = np.empty(before.shape, score_type), np.empty((wanted.sum(), before.shape[-1]))
    mismatch = np.empty_like(excess if wants_mismatch else excess[:0])
    labels = argument(classes, np.uint8), argument(evidence, score_type), argument(wanted, bool)
    before, regret = argument(before, score_type), argument(regret, float)
    typed_tolerance, tile = score_type.type(tolerance), _tile(K, score_type, get_ident())
    _follow(before, *labels, regret, typed_tolerance, _steps(K), tile, after, excess, mismatch)
    wrong_match = mismatch[:, :trials] if wants_mismatch else None
    return after[..., :trials], Outcome(excess[:, :trials], wrong_match)


@kernel
def _follow(
    before: Array,
    classes: Indices,
    evidence: Array,
    wanted: Array,
    regret: Array,
    tolerance: Any,
    paths: Steps,
    tile: Tile,
    after: Array,
    excess: Array,
    mismatch: Array,
) -> None:
    """Add each label to the scores, and count the best assignments, WIDTH trials at a time.

    The final scores go to `after`. The mean outcome after each wanted label goes to excess[wanted
    label, trial], and to mismatch unless that is empty.
    """
    (K, labels, trials), scores = evidence.shape, tile.scores
    for start in range(0, trials, WIDTH):
        # The last tile repeats some trials of the one before.
        first_trial = min(start, trials - WIDTH)
        for klass in range(K):
            for j in range(K):
                store(scores, klass * K + j, load(before, (klass, j, first_trial), WIDTH))
        reported = 0
        for label in range(labels):
            for klass in range(K):
                is_class = load(classes, (label, first_trial), WIDTH) == klass
                for j in range(K):
                    added = where(is_class, load(evidence, (j, label, first_trial), WIDTH), 0)
                    store(scores, klass * K + j, load(scores, klass * K + j, WIDTH) + added)
            if wanted[label]:
                _find_best(paths, tile)
                _count_onward(paths, tile, tolerance)
                _count_pairs(paths, tile)
                _average(tile.pairs, regret, first_trial, reported, excess, mismatch)
                reported += 1
        for klass in range(K):
            for j in range(K):
                store(after, (klass, j, first_trial), load(scores, klass * K + j, WIDTH))


@part_of_kernel
def _reached(paths: Steps, tile: Tile, step: int) -> Any:
    """Return, for each trial, the best score of the partial assignments that end in this step.

    The index is unsigned, which saves numba's test for a negative one.
    """
    source, pair = paths.source[np.uint64(step)], paths.pair[np.uint64(step)]
    return load(tile.best, source, WIDTH) + load(tile.scores, pair, WIDTH)


@part_of_kernel
def _find_best(paths: Steps, tile: Tile) -> None:
    """Fill tile.best with the best score into each subset of components.

    This forward pass is the only one that must visit every step.
    """
    for subset in range(1, len(paths.first)):
        start, stop = paths.first[subset - 1], paths.first[subset]
        top = _reached(paths, tile, start)
        for step in range(start + 1, stop):
            top = maximum(top, _reached(paths, tile, step))
        store(tile.best, subset, top)


@part_of_kernel
def _count_onward(paths: Steps, tile: Tile, tolerance: Any) -> None:
    """Count the ways to complete a best assignment from each subset, into tile.onward.

    The pass runs backward, marks the best steps in tile.is_best, and skips the subsets that no
    optimum passes through.
    """
    onward, last = tile.onward, len(paths.first) - 1
    store(onward, last, load(onward, last, WIDTH) * 0 + 1)
    for subset in range(last, 0, -1):
        ways = load(onward, subset, WIDTH)
        if packed(ways > 0):
            top = load(tile.best, subset, WIDTH)
            least = top - (maximum(top, top * -1) + 1) * tolerance if tolerance else top
            for step in range(paths.first[subset - 1], paths.first[subset]):
                is_best, source = _reached(paths, tile, step) >= least, paths.source[step]
                tile.is_best[step] = packed(is_best)
                store(onward, source, load(onward, source, WIDTH) + where(is_best, ways, 0))


@part_of_kernel
def _count_pairs(paths: Steps, tile: Tile) -> None:
    """Count the best assignments that pair each class with each component, into tile.pairs.

    A step is in as many optima as there are ways into it, times ways onward.
    """
    into, onward, pairs = tile.into, tile.onward, tile.pairs
    zeros = load(into, 0, WIDTH) * 0
    store(into, 0, zeros + 1)
    for pair in range(len(pairs)):
        store(pairs, pair, zeros)
    for subset in range(1, len(paths.first)):
        ways = load(onward, subset, WIDTH)
        if packed(ways > 0):
            total = zeros
            for step in range(paths.first[subset - 1], paths.first[subset]):
                source, pair = paths.source[step], paths.pair[step]
                arriving = where(unpacked(tile.is_best[step], WIDTH), load(into, source, WIDTH), 0)
                total = total + arriving
                store(pairs, pair, load(pairs, pair, WIDTH) + arriving * ways)
            store(into, subset, total)
            store(onward, subset, zeros)  # for the next label


@part_of_kernel
def _average(
    pairs: Array, regret: Array, first_trial: int, reported: int, excess: Array, mismatch: Array
) -> None:
    """Write the mean regret of the best assignments to excess[reported], for WIDTH trials.

    pairs counts the optima that pair each class and component. Unless mismatch is empty, it gets
    the share of the optima that are not the true assignment.
    """
    K = len(regret)
    total = optima = as_floats(load(pairs, 0, WIDTH) * 0)
    for klass in range(K):
        optima = optima + as_floats(load(pairs, klass, WIDTH))
        for j in range(K):
            count = as_floats(load(pairs, klass * K + j, WIDTH))
            if regret.shape[2] == 1:
                total = total + count * regret[klass, j, 0]
            else:
                total = total + count * load(regret, (klass, j, first_trial), WIDTH)
    store(excess, (reported, first_trial), total / optima)
    if len(mismatch):
        is_right = optima / optima
        for klass in range(K):
            is_right = where(load(pairs, klass * K + klass, WIDTH) > 0, is_right, 0)
        store(mismatch, (reported, first_trial), is_right / optima * -1 + 1)
