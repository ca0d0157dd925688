"""`ties: average`: the mean over all best assignments, by listing them or by subsets."""

from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers import compiler, subsets
from sslmc_cli.solvers.averaging import is_listed, mean_outcome
from sslmc_cli.solvers.base import Evidence, Follower, Outcome, Problem, Solver, Weights
from sslmc_cli.solvers.rounding import tolerance_for
from sslmc_cli.solvers.running_scores import RunningScores

if TYPE_CHECKING:
    from sslmc_cli.solvers.counting import Tile


class _Averaging:
    """Works in NumPy until the compiled kernel, which gives the same bits, is worth starting."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.scores = problem, RunningScores(len(problem.regret), problem.l_max)
        self.tile: Tile | None = None

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem = self.problem
        tolerance = tolerance_for(problem, evidence) if isinstance(evidence, Weights) else 0.0
        if not is_listed(problem.regret) and compiler.is_worth_starting(self._additions(wanted)):
            from sslmc_cli.solvers import counting

            if problem.trials >= counting.WIDTH:
                rows, before = self.scores.rows(evidence), self.scores.total
                self.tile = self.tile or counting.Tile.of(self.scores.K, rows.dtype)
                self.scores.total, outcome = counting.follow_labels(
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

    def start(self, problem: Problem, rng: np.random.Generator) -> Follower:
        return _Averaging(problem)
