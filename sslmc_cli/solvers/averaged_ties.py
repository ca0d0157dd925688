"""`ties: average`: the mean over all best assignments, by listing them or by subsets."""

from functools import cache
from itertools import permutations
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers import compiler, subsets
from sslmc_cli.solvers.base import (
    Evidence,
    Outcome,
    Problem,
    Solver,
    SolverState,
    Votes,
    Weights,
    least_tie,
    tolerance_for,
)
from sslmc_cli.solvers.subsets import count_optima, count_rarely_tied_optima, count_types

if TYPE_CHECKING:
    from sslmc_cli.solvers.averaged_ties_kernel import Tile

SINGLE_PRECISION_LABELS = 2000

TILE_SUBSETS = 1 << 18  # subsets × trials in one pass, so that it stays in the cache
MANY_SUBSETS_FROM = 7  # classes; with fewer, counting costs no more than avoiding it
MOST_LISTED = 3  # classes


class RunningScores:
    def __init__(self, K: int, l_max: int) -> None:
        self.K, self.l_max = K, l_max
        self.total: Array = np.zeros((K, K, 1), np.uint8)

    def _type(self, evidence: Evidence) -> np.dtype:
        """The narrowest in which l_max labels neither overflow nor lose their digits."""
        if isinstance(evidence, Votes):
            return np.min_scalar_type(self.l_max)
        return evidence.values.dtype if self.l_max <= SINGLE_PRECISION_LABELS else np.dtype(float)

    def rows(self, evidence: Evidence) -> Array:
        """[component, label, trial]: what each label adds to its class's scores."""
        if isinstance(evidence, Votes):
            return _indicators(evidence.component, self.K).astype(self._type(evidence), copy=False)
        return np.ascontiguousarray(evidence.values, self._type(evidence))

    def _additions(self, classes: Indices, evidence: Evidence) -> Array:
        K, dtype = self.K, self._type(evidence)
        if isinstance(evidence, Votes):
            cells = classes * np.min_scalar_type(K * K).type(K) + evidence.component
            return _indicators(cells, K * K).astype(dtype, copy=False).reshape(K, K, *cells.shape)
        return _indicators(classes, K).astype(dtype)[:, None] * self.rows(evidence)

    def add(self, classes: Indices, evidence: Evidence, wanted: Array) -> Array:
        """[class, component, wanted label × trial]: the scores after each label that is wanted."""
        scores = self._additions(classes, evidence)
        total = np.broadcast_to(self.total, (self.K, self.K, classes.shape[1]))
        if wanted.all():
            for n in range(len(classes)):
                total = np.add(scores[:, :, n], total, out=scores[:, :, n])
        else:  # a total of its own stays in the cache
            total = total.astype(scores.dtype, order="C")
            for n in range(len(classes)):
                total += scores[:, :, n]
                if wanted[n]:
                    scores[:, :, n] = total
            scores = scores[:, :, wanted]
        self.total = total
        return scores.reshape(self.K, self.K, -1)


def _indicators(values: Indices, count: int) -> Array:
    """[number, label, trial]: 1 where the value is that number."""
    return (values == np.arange(count, dtype=values.dtype)[:, None, None]).view(np.uint8)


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
    # One term after another, as in the kernel: a library's sum may take any order.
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


class _AveragingState:
    """Works in NumPy until the compiled kernel, which gives the same bits, is worth starting."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.scores = problem, RunningScores(len(problem.regret), problem.l_max)
        self.tile: Tile | None = None

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem = self.problem
        tolerance = tolerance_for(problem, evidence) if isinstance(evidence, Weights) else 0.0
        if not is_listed(problem.regret) and compiler.is_worth_starting(self._additions(wanted)):
            from sslmc_cli.solvers import averaged_ties_kernel

            if problem.trials >= averaged_ties_kernel.WIDTH:
                rows, before = self.scores.rows(evidence), self.scores.total
                self.tile = self.tile or averaged_ties_kernel.Tile.of(self.scores.K, rows.dtype)
                self.scores.total, outcome = averaged_ties_kernel.follow_labels(
                    problem, before, classes, rows, wanted, tolerance, self.tile
                )
                return outcome
        return self._in_numpy(classes, evidence, wanted, tolerance)

    def _additions(self, wanted: Array) -> int:
        K = self.scores.K
        return self.problem.trials * (len(wanted) * K * K + int(wanted.sum()) * subsets.steps(K))

    def _in_numpy(
        self, classes: Indices, evidence: Evidence, wanted: Array, tolerance: float
    ) -> Outcome:
        problem, scores = self.problem, self.scores.add(classes, evidence, wanted)
        if not wanted.any():
            nothing = np.empty((0, problem.trials))
            return Outcome(nothing, nothing if problem.mismatch else None)
        regret, shape = problem.regret, (-1, problem.trials)
        if regret.shape[-1] > 1:  # the same trials recur for each l
            regret = np.tile(regret, int(wanted.sum()))
        flat = mean_outcome(scores, regret, tolerance=tolerance, mismatch=problem.mismatch)
        mismatch = None if flat.mismatch is None else flat.mismatch.reshape(shape)
        return Outcome(flat.excess.reshape(shape), mismatch)


class AveragedTies(Solver):
    name = "average"
    setting = "ties: average"
    max_classes = subsets.MAX_CLASSES

    def start(self, problem: Problem, rng: np.random.Generator) -> SolverState:
        return _AveragingState(problem)
