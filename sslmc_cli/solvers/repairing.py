"""Follow a block's labels with the compiled kernels of `ties: random`."""

from itertools import pairwise

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.augmenting import FAR, follow_labels, padded
from sslmc_cli.solvers.base import Evidence, Outcome, Problem, Votes, Weights
from sslmc_cli.solvers.compiler import aligned_zeros
from sslmc_cli.solvers.matches import Matches
from sslmc_cli.solvers.rounding import tolerance_for
from sslmc_cli.solvers.tied_optima import choose_uniformly
from sslmc_cli.solvers.tied_optima_compiled import compiled_chain, trials_that_may_tie


def _part(evidence: Evidence, labels: slice) -> Evidence:
    if isinstance(evidence, Votes):
        return Votes(evidence.component[labels])
    return Weights(evidence.values[:, labels])


class Repairing:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        K = len(problem.regret)
        self.problem, self.rng = problem, rng
        self.matches = Matches.without_labels(problem, padded(K), rng)
        self.prices = aligned_zeros((problem.trials, padded(K)))
        self.prices[:, K:] = FAR

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem, matches, prices = self.problem, self.matches, self.prices
        tolerance = tolerance_for(problem, evidence)
        if not tolerance:
            return follow_labels(problem, matches, prices, classes, evidence, wanted)
        # The kernel stops at each wanted label, so that the ties can be broken there.
        excess, mismatch = np.empty((2, wanted.sum(), problem.trials))
        stops = np.union1d(np.flatnonzero(wanted) + 1, [0, len(wanted)])
        for report, (start, stop) in enumerate(pairwise(stops)):
            part = slice(start, stop)
            own = follow_labels(
                problem, matches, prices, classes[part], _part(evidence, part), wanted[part]
            )
            if wanted[stop - 1]:
                excess[report] = own.excess
                if own.mismatch is not None:
                    mismatch[report] = own.mismatch
                if (tied := trials_that_may_tie(matches, prices, tolerance)).size:
                    real = prices[tied, : matches.K]
                    choose_uniformly(matches, tied, real, tolerance, compiled_chain, self.rng)
                    matches.report(tied, problem, excess[report], mismatch[report])
        return Outcome(excess, mismatch if problem.mismatch else None)
