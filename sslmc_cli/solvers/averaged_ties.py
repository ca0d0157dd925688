"""`ties: average`: the mean over all best assignments, by listing them or by subsets."""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers import subsets
from sslmc_cli.solvers.averaging import mean_outcome
from sslmc_cli.solvers.base import Evidence, Follower, Outcome, Problem, Solver, Ties
from sslmc_cli.solvers.running_scores import RunningScores


class _Averaging:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.scores = problem, RunningScores(len(problem.regret), problem.l_max)

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem, scores = self.problem, self.scores.add(classes, evidence, wanted)
        regret, shape = problem.regret, (-1, problem.trials)
        if regret.shape[-1] > 1:  # the same trials recur for each l
            regret = np.tile(regret, int(wanted.sum()))
        rounded = problem.ties is Ties.BUT_FOR_ROUNDING
        flat = mean_outcome(scores, regret, rounded_ties=rounded, mismatch=problem.mismatch)
        mismatch = None if flat.mismatch is None else flat.mismatch.reshape(shape)
        return Outcome(flat.excess.reshape(shape), mismatch)


class AveragedTies(Solver):
    name = "average"
    setting = "ties: average"
    max_classes = subsets.MAX_CLASSES

    def start(self, problem: Problem, rng: np.random.Generator) -> Follower:
        return _Averaging(problem)

    def seconds(self, K: int, labels: int, reports: int) -> float:
        return 1e-9 * (labels * 2 * K * K + reports * 1.25 * subsets.steps(K))
