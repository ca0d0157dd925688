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

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.solvers.compiler import aligned_zeros, argument, kernel, part_of_kernel
from sslmc_cli.solvers.posterior import steps
from sslmc_cli.solvers.simd import as_floats, load, maximum, packed, store, unpacked, where

WIDTH = 64


class Steps(NamedTuple):
    """Subsets are numbered by size, and the steps into subset s are first[s − 1] to first[s]."""

    first: Indices
    source: Indices  # [step]: the subset that it leaves
    pair: Indices  # [step]: the class × K + component that it pairs


@cache
def _steps(K: int) -> Steps:
    subsets = [own for size in range(K + 1) for own in combinations(range(K), size)]
    number = {own: n for n, own in enumerate(subsets)}
    first = np.cumsum([len(own) for own in subsets])
    source = [number[own[:i] + own[i + 1 :]] for own in subsets for i in range(len(own))]
    pair = [(len(own) - 1) * K + j for own in subsets for j in own]
    return Steps(*(np.array(own, np.uint32) for own in (first, source, pair)))


class Tile(NamedTuple):
    """Room for the work on WIDTH trials, each in its lane."""

    scores: Array  # [class × component, lane]
    pairs: Array  # [class × component, lane]: how many optima pair them
    best: Array  # [subset, lane]: the best score with which the first classes take it
    into: Array  # [subset, lane]: in how many ways they do so
    onward: Array  # [subset, lane]: in how many ways the others then finish an optimum
    is_best: Indices  # [step]: a bit for each lane in which it is a best step into its subset


@lru_cache(maxsize=8)
def _tile(K: int, score: np.dtype, thread: int) -> Tile:
    """The kernel leaves it ready for its next call, so each thread keeps one."""
    count = np.promote_types(np.min_scalar_type(factorial(K - 1)), np.uint16)
    by_pair = (aligned_zeros((K * K, WIDTH), dtype) for dtype in (score, count))
    by_subset = (aligned_zeros((2**K, WIDTH), dtype) for dtype in (score, count, count))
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
    """The new scores, and the mean outcome of the best assignments after each wanted label."""
    (K, _, trials), score = evidence.shape, evidence.dtype
    if before.shape[-1] < trials:
        before = before.repeat(trials, axis=-1)
    if trials < WIDTH:  # the last trial fills the tile
        lanes = np.arange(WIDTH).clip(max=trials - 1)
        before, classes, evidence = (own[..., lanes] for own in (before, classes, evidence))
        regret = regret[..., lanes] if regret.shape[-1] > 1 else regret
    after, excess = np.empty(before.shape, score), np.empty((wanted.sum(), before.shape[-1]))
    mismatch = np.empty_like(excess if wants_mismatch else excess[:0])
    labels = argument(classes, np.uint8), argument(evidence, score), argument(wanted, bool)
    before, regret = argument(before, score), argument(regret, float)
    margin, tile = score.type(tolerance), _tile(K, score, get_ident())
    _follow(before, *labels, regret, margin, _steps(K), tile, after, excess, mismatch)
    wrong = mismatch[:, :trials] if wants_mismatch else None
    return after[..., :trials], Outcome(excess[:, :trials], wrong)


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
    (K, labels, trials), scores = evidence.shape, tile.scores
    for start in range(0, trials, WIDTH):
        t = min(start, trials - WIDTH)  # the last tile repeats some trials of the one before
        for c in range(K):
            for j in range(K):
                store(scores, c * K + j, load(before, (c, j, t), WIDTH))
        report = 0
        for n in range(labels):
            for c in range(K):
                is_class = load(classes, (n, t), WIDTH) == c
                for j in range(K):
                    added = where(is_class, load(evidence, (j, n, t), WIDTH), 0)
                    store(scores, c * K + j, load(scores, c * K + j, WIDTH) + added)
            if wanted[n]:
                _find_best(paths, tile)
                _count_onward(paths, tile, tolerance)
                _count_pairs(paths, tile)
                _average(tile.pairs, regret, t, report, excess, mismatch)
                report += 1
        for c in range(K):
            for j in range(K):
                store(after, (c, j, t), load(scores, c * K + j, WIDTH))


@part_of_kernel
def _reached(paths: Steps, tile: Tile, step: int) -> Any:
    """The best score of the paths that end in this step. Unsigned, it needs no test for < 0."""
    source, pair = paths.source[np.uint64(step)], paths.pair[np.uint64(step)]
    return load(tile.best, source, WIDTH) + load(tile.scores, pair, WIDTH)


@part_of_kernel
def _find_best(paths: Steps, tile: Tile) -> None:
    """The forward pass, and the only one that must visit every step."""
    for subset in range(1, len(paths.first)):
        start, stop = paths.first[subset - 1], paths.first[subset]
        top = _reached(paths, tile, start)
        for step in range(start + 1, stop):
            top = maximum(top, _reached(paths, tile, step))
        store(tile.best, subset, top)


@part_of_kernel
def _count_onward(paths: Steps, tile: Tile, tolerance: Any) -> None:
    """Trace the optima back from their end. A subset that none passes needs no work."""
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
    """A step is in as many optima as there are ways into it, times ways onward."""
    into, onward, pairs = tile.into, tile.onward, tile.pairs
    none = load(into, 0, WIDTH) * 0
    store(into, 0, none + 1)
    for pair in range(len(pairs)):
        store(pairs, pair, none)
    for subset in range(1, len(paths.first)):
        ways = load(onward, subset, WIDTH)
        if packed(ways > 0):
            total = none
            for step in range(paths.first[subset - 1], paths.first[subset]):
                source, pair = paths.source[step], paths.pair[step]
                arriving = where(unpacked(tile.is_best[step], WIDTH), load(into, source, WIDTH), 0)
                total = total + arriving
                store(pairs, pair, load(pairs, pair, WIDTH) + arriving * ways)
            store(into, subset, total)
            store(onward, subset, none)  # for the next label


@part_of_kernel
def _average(
    pairs: Array, regret: Array, t: int, report: int, excess: Array, mismatch: Array
) -> None:
    K = len(regret)
    total = optima = as_floats(load(pairs, 0, WIDTH) * 0)
    for c in range(K):
        optima = optima + as_floats(load(pairs, c, WIDTH))
        for j in range(K):
            count = as_floats(load(pairs, c * K + j, WIDTH))
            if regret.shape[2] == 1:
                total = total + count * regret[c, j, 0]
            else:
                total = total + count * load(regret, (c, j, t), WIDTH)
    store(excess, (report, t), total / optima)
    if len(mismatch):
        is_right = optima / optima
        for c in range(K):
            is_right = where(load(pairs, c * K + c, WIDTH) > 0, is_right, 0)
        store(mismatch, (report, t), is_right / optima * -1 + 1)
