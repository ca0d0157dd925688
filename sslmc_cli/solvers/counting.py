"""`ties: average`, compiled with numba: the passes of subsets.py, on 64 trials at a time.

Scores are added in the same order as there, optima are counted in integers, and regrets are summed
in the order of averaging.py. So every result has the same bits as NumPy's.
"""

from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.base import Outcome, Problem
from sslmc_cli.solvers.compiler import aligned_zeros, argument, kernel
from sslmc_cli.solvers.lanes import converted, load, maximum, packed, store, unpacked, where
from sslmc_cli.solvers.subsets import count_types, steps

WIDTH = 64


@cache
def _steps(K: int) -> tuple[Indices, Indices, Indices]:
    """The steps into subset s are first[s − 1] to first[s], with the subsets numbered by size.

    Each has the subset that it leaves, and the class × K + component that it pairs.
    """
    subsets = [own for size in range(K + 1) for own in combinations(range(K), size)]
    number = {own: n for n, own in enumerate(subsets)}
    source = [number[own[:i] + own[i + 1 :]] for own in subsets for i in range(len(own))]
    pair = [(len(own) - 1) * K + j for own in subsets for j in own]
    first = np.cumsum([len(own) for own in subsets])
    return first.astype(np.uint32), np.array(source, np.uint32), np.array(pair, np.uint32)


def follow_labels(
    problem: Problem,  # with at least WIDTH trials
    before: Array,  # [class, component, trial or 1]: the scores so far
    classes: Indices,  # [label, trial]
    evidence: Array,  # [component, label, trial], in the scores' type
    wanted: Array,
    tolerance: float,
) -> tuple[Array, Outcome]:
    """The new scores, and the mean outcome of the best assignments after each wanted label."""
    K, _, trials = evidence.shape
    score, count = evidence.dtype, np.promote_types(count_types(K)[0], np.uint16)
    scores, best = aligned_zeros((K * K, WIDTH), score), aligned_zeros((2**K, WIDTH), score)
    pairs, (into, onward) = (
        aligned_zeros((K * K, WIDTH), count),
        aligned_zeros((2, 2**K, WIDTH), count),
    )
    into[0] = 1
    scratch = (
        scores,
        best,
        into,
        onward,
        pairs,
        np.empty(steps(K), np.uint64),
        np.empty(2**K, np.uint32),
    )
    after, excess = np.empty((K, K, trials), score), np.empty((wanted.sum(), trials))
    mismatch = np.empty_like(excess if problem.mismatch else excess[:0])
    if before.shape != after.shape:
        before = np.broadcast_to(before, after.shape)
    before, regret = argument(before, score), argument(problem.regret, float)
    labels = argument(classes, np.uint8), argument(evidence, score), argument(wanted, bool)
    margin = score.type(tolerance)
    _follow(before, *labels, regret, margin, _steps(K), scratch, after, excess, mismatch)
    return after, Outcome(excess, mismatch if problem.mismatch else None)


@kernel
def _follow(
    before: Array,
    classes: Indices,
    evidence: Array,
    wanted: Array,
    regret: Array,
    tolerance: Any,
    paths: tuple[Indices, ...],
    scratch: tuple[Array, ...],
    after: Array,
    excess: Array,
    mismatch: Array,
) -> None:
    K, labels, trials = evidence.shape
    scores, best, into, onward, pairs, is_best, used = scratch
    for tile in range(0, trials, WIDTH):
        t = min(tile, trials - WIDTH)  # the last tile repeats some trials of the one before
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
                _mark_best_steps(scores, tolerance, paths, best, is_best)
                _count_pairs(paths, is_best, used, into, onward, pairs)
                _average(pairs, regret, t, report, excess, mismatch)
                report += 1
        for c in range(K):
            for j in range(K):
                store(after, (c, j, t), load(scores, c * K + j, WIDTH))


@kernel
def _mark_best_steps(
    scores: Array,
    tolerance: Any,
    paths: tuple[Indices, ...],
    best: Array,  # is given [subset, lane]: the best score with which the first classes take it
    is_best: Indices,  # is given [step]: a bit for each lane in which the step reaches that score
) -> None:
    first, source, pair = paths
    for subset in range(1, len(first)):
        start, stop = first[subset - 1], first[subset]
        top = load(best, source[start], WIDTH) + load(scores, pair[start], WIDTH)
        for step in range(start + 1, stop):
            top = maximum(top, load(best, source[step], WIDTH) + load(scores, pair[step], WIDTH))
        least = top - (maximum(top, top * -1) + 1) * tolerance if tolerance else top
        for step in range(start, stop):
            reached = load(best, source[step], WIDTH) + load(scores, pair[step], WIDTH)
            is_best[step] = packed(reached >= least)
        store(best, subset, top)


@kernel
def _count_pairs(
    paths: tuple[Indices, ...],
    is_best: Indices,
    used: Indices,  # the subsets that an optimum passes in some lane; most are passed in none
    into: Array,  # [subset, lane]: in how many ways the first classes reach its best score
    onward: Array,  # [subset, lane]: in how many ways the others then finish an optimum; left 0
    pairs: Array,  # is given [class × component, lane]: how many optima pair them
) -> None:
    first, source, pair = paths
    none, count = load(into, 0, WIDTH) * 0, 0
    store(onward, len(first) - 1, none + 1)
    for subset in range(len(first) - 1, 0, -1):
        ways = load(onward, subset, WIDTH)
        if packed(ways > 0):
            used[count], count = subset, count + 1
            for step in range(first[subset - 1], first[subset]):
                leaving = where(unpacked(is_best[step], WIDTH), ways, 0)
                store(onward, source[step], load(onward, source[step], WIDTH) + leaving)
    for own in range(len(pairs)):
        store(pairs, own, none)
    for n in range(count - 1, -1, -1):
        subset, ways = used[n], none
        finishing = load(onward, subset, WIDTH)
        for step in range(first[subset - 1], first[subset]):
            arriving = where(unpacked(is_best[step], WIDTH), load(into, source[step], WIDTH), 0)
            store(pairs, pair[step], load(pairs, pair[step], WIDTH) + arriving * finishing)
            ways = ways + arriving
        store(into, subset, ways)
        store(onward, subset, none)


@kernel
def _average(
    pairs: Array, regret: Array, t: int, report: int, excess: Array, mismatch: Array
) -> None:
    K = len(regret)
    total = optima = converted(load(pairs, 0, WIDTH) * 0, excess)
    for c in range(K):
        optima = optima + converted(load(pairs, c, WIDTH), excess)
        for j in range(K):
            count = converted(load(pairs, c * K + j, WIDTH), excess)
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
