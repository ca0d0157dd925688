"""`ties: average`: the mean over all best assignments.

For K ≤ 3 this module lists all assignments. For more classes counted_optima.py counts the best.
"""

from functools import cache
from itertools import permutations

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

MAX_ENUMERATED_CLASSES = 3


class RunningScores:
    """The score of each class with each component in each trial, summed over the labels so far."""

    def __init__(self, K: int, l_max: int) -> None:
        self.K, self.l_max = K, l_max
        self.total: Array = np.zeros((K, K, 1), np.uint8)

    def _score_type(self, evidence: Evidence) -> np.dtype:
        """Return the narrowest dtype that sums l_max labels without overflow or lost digits."""
        if isinstance(evidence, Votes):
            return np.min_scalar_type(self.l_max)
        if self.l_max <= SINGLE_PRECISION_LABELS:
            return evidence.values.dtype
        return np.dtype(float)

    def rows(self, evidence: Evidence) -> Array:
        """Return what each label adds to its class's scores, as [component, label, trial]."""
        if isinstance(evidence, Votes):
            return _indicators(evidence.component, self.K).astype(
                self._score_type(evidence), copy=False
            )
        return np.ascontiguousarray(evidence.values, self._score_type(evidence))

    def _additions(self, classes: Indices, evidence: Evidence) -> Array:
        """Return what each label adds to all the scores, as [class, component, label, trial]."""
        K, dtype = self.K, self._score_type(evidence)
        if isinstance(evidence, Votes):
            cells = classes * np.min_scalar_type(K * K).type(K) + evidence.component
            return _indicators(cells, K * K).astype(dtype, copy=False).reshape(K, K, *cells.shape)
        return _indicators(classes, K).astype(dtype)[:, None] * self.rows(evidence)

    def add(self, classes: Indices, evidence: Evidence, wanted: Array) -> Array:
        """Add the labels classes[label, trial], and return the scores after each wanted label.

        wanted[label] is a mask. The result is [class, component, wanted label × trial].
        """
        scores = self._additions(classes, evidence)
        total = np.broadcast_to(self.total, (self.K, self.K, classes.shape[1]))
        if wanted.all():
            for n in range(len(classes)):
                total = np.add(scores[:, :, n], total, out=scores[:, :, n])
        else:  # a separate array for the total stays in the cache
            total = total.astype(scores.dtype, order="C")
            for n in range(len(classes)):
                total += scores[:, :, n]
                if wanted[n]:
                    scores[:, :, n] = total
            scores = scores[:, :, wanted]
        self.total = total
        return scores.reshape(self.K, self.K, -1)


def _indicators(values: Indices, count: int) -> Array:
    """One-hot encode values[label, trial] from 0 to count − 1, as [value, label, trial]."""
    return (values == np.arange(count, dtype=values.dtype)[:, None, None]).view(np.uint8)


def mean_outcome(
    scores: Array, regret: Array, *, tolerance: float = 0, mismatch: bool = False
) -> Outcome:
    """Return each trial's excess error, averaged over the assignments with the best total score.

    scores is [class, component, trial], and regret is [class, component, trial or 1]. Totals within
    the relative tolerance tie. With `mismatch`, the chance of a wrong match is returned too.
    """
    if _can_enumerate(regret):
        return _by_enumeration(scores, regret[..., 0], tolerance, mismatch)
    from sslmc_cli.solvers.counted_optima import follow_labels  # it loads numba

    # The kernel solves after a label, so it is given one that adds 0.
    empty_label = np.zeros((len(scores), 1, scores.shape[-1]), scores.dtype)
    _, outcome = follow_labels(
        scores, empty_label[0], empty_label, np.ones(1, bool), regret, tolerance, mismatch
    )
    wrong_match = None if outcome.mismatch is None else outcome.mismatch[0]
    return Outcome(outcome.loss[0], wrong_match)


def _can_enumerate(regret: Array) -> bool:
    """Return whether all assignments can be listed: few classes, and one regret for all trials."""
    return len(regret) <= MAX_ENUMERATED_CLASSES and regret.shape[-1] == 1


@cache
def _optimal_sets(K: int) -> tuple[Indices, Array]:
    """Return all assignments of K classes, and the weights that average over any set of them.

    The weights are [set, assignment]. The bits of a set's number say which assignments it has.
    """
    assignments = np.array(list(permutations(range(K))))
    is_member = np.arange(2 ** len(assignments))[:, None] >> np.arange(len(assignments)) & 1
    return assignments, is_member / np.maximum(is_member.sum(axis=1, keepdims=True), 1)


def _by_enumeration(scores: Array, regret: Array, tolerance: float, mismatch: bool) -> Outcome:
    """Return each trial's mean outcome over its best assignments, by listing all for K ≤ 3.

    scores is [class, component, trial], and regret is [class, component]. With a bit for each of
    the six assignments, a trial's set of optima is one byte, which indexes a table of mean regrets.
    """
    K = len(scores)
    assignments, weights = _optimal_sets(K)
    totals = np.empty((len(assignments), scores.shape[-1]), scores.dtype)
    for total, assignment in zip(totals, assignments, strict=True):
        np.add(scores[0, assignment[0]], scores[1, assignment[1]], out=total)
        if K == 3:
            total += scores[2, assignment[2]]
    best = totals.max(axis=0)
    least_optimal = best - tolerance * (1 + np.abs(best)) if tolerance else best
    optimal = (totals >= least_optimal).view(np.uint8)
    optimal *= (1 << np.arange(len(assignments), dtype=np.uint8))[:, None]
    regret_by_assignment = regret[np.arange(K), assignments].sum(axis=1)
    regret_by_set = (weights * regret_by_assignment).sum(axis=1)
    sets = optimal.sum(axis=0, dtype=np.uint8)
    wrong_match = (1 - weights[:, 0]).take(sets) if mismatch else None  # assignment 0 is true
    return Outcome(regret_by_set.take(sets), wrong_match)


class AveragedTies:
    """The solver that averages each trial's outcome over all its tied best assignments."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.scores = problem, RunningScores(len(problem.regret), problem.l_max)

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        """Add the labels classes[label, trial], and return the outcome after each wanted one."""
        problem, scores = self.problem, self.scores
        shape = wanted.sum(), problem.trials
        tolerance = 0.0
        if isinstance(evidence, Weights) and evidence.can_tie:
            tolerance = TOLERANCE[evidence.values.itemsize]
        if _can_enumerate(problem.regret):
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
