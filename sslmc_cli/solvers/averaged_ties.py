"""`ties: average`: the mean over all best assignments.

For K ≤ 3 they are listed, here. For more classes a compiled kernel counts them by subsets.
"""

from functools import cache
from itertools import permutations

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


def mean_outcome(
    scores: Array, regret: Array, *, tolerance: float = 0, mismatch: bool = False
) -> Outcome:
    """[trial], from scores[class, component, trial] and regret[class, component, trial or 1]."""
    if _is_listed(regret):
        return _by_enumeration(scores, regret[..., 0], tolerance, mismatch)
    from sslmc_cli.solvers.counted_optima import follow_labels  # it loads numba

    nothing = np.zeros((len(scores), 1, scores.shape[-1]), scores.dtype)  # one label that adds 0
    _, own = follow_labels(
        scores, nothing[0], nothing, np.ones(1, bool), regret, tolerance, mismatch
    )
    return Outcome(own.loss[0], None if own.mismatch is None else own.mismatch[0])


def _is_listed(regret: Array) -> bool:
    return len(regret) <= MOST_LISTED and regret.shape[-1] == 1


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
    best = totals.max(axis=0)
    least = best - tolerance * (1 + np.abs(best)) if tolerance else best
    optimal = (totals >= least).view(np.uint8)
    optimal *= (1 << np.arange(len(assignments), dtype=np.uint8))[:, None]
    by_set = (weights * regret[np.arange(K), assignments].sum(axis=1)).sum(axis=1)
    sets = optimal.sum(axis=0, dtype=np.uint8)
    return Outcome(by_set.take(sets), (1 - weights[:, 0]).take(sets) if mismatch else None)


class AveragedTies:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.scores = problem, RunningScores(len(problem.regret), problem.l_max)

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem, scores, shape = self.problem, self.scores, (wanted.sum(), self.problem.trials)
        tolerance = 0.0
        if isinstance(evidence, Weights) and evidence.can_tie:
            tolerance = TOLERANCE[evidence.values.itemsize]
        if _is_listed(problem.regret):
            totals = scores.add(classes, evidence, wanted)
            flat = _by_enumeration(totals, problem.regret[..., 0], tolerance, problem.mismatch)
            mismatch = None if flat.mismatch is None else flat.mismatch.reshape(shape)
            return Outcome(flat.loss.reshape(shape), mismatch)
        from sslmc_cli.solvers.counted_optima import follow_labels

        rows, regret = scores.rows(evidence), problem.regret
        scores.total, outcome = follow_labels(
            scores.total, classes, rows, wanted, regret, tolerance, problem.mismatch
        )
        return outcome
