"""`ties: random`: one best assignment for each trial, for any K."""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import install_hint
from sslmc_cli.solvers.base import Evidence, Follower, Outcome, Problem, Solver, Ties, Votes
from sslmc_cli.solvers.single import best_assignment, tie_noise


class _Afresh:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        K = len(problem.regret)
        shape = (problem.trials, K, K)
        self.regret, self.mismatch = np.moveaxis(problem.regret, -1, 0), problem.mismatch
        self.scores = np.zeros(shape) if problem.ties is Ties.NEVER else tie_noise(shape, rng)
        self.rng = rng

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        trials, K, _ = self.scores.shape
        each_trial, each_class = np.arange(trials), np.arange(K)
        regret, excess, wrong = np.broadcast_to(self.regret, self.scores.shape), [], []
        for n in range(len(classes)):
            if isinstance(evidence, Votes):
                self.scores[each_trial, classes[n], evidence.component[n]] += 1
            else:
                self.scores[each_trial, classes[n]] += evidence.values[:, n].T
            if wanted[n]:
                best = np.array([best_assignment(scores, self.rng) for scores in self.scores])
                excess.append(regret[each_trial[:, None], each_class, best].sum(axis=1))
                wrong.append((best != each_class).any(axis=1).astype(float))
        mismatch = np.reshape(wrong, (-1, trials)) if self.mismatch else None
        return Outcome(np.reshape(excess, (-1, trials)), mismatch)


class _Repairing(_Afresh):
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.regret = np.ascontiguousarray(self.regret)
        self.prices, self.seen = np.zeros((2, *self.scores.shape[:2]))
        # With no labels every assignment is a best one. A random one hides the truth.
        self.column_of = rng.random(self.prices.shape).argsort(axis=1)

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        from sslmc_cli.solvers.augmenting import follow_labels

        # One set of types, so that numba compiles once.
        classes = classes.astype(np.uint16, copy=False)
        if isinstance(evidence, Votes):
            rows, votes = np.empty((0, 0, 0)), evidence.component.astype(np.uint16, copy=False)
        else:
            rows, votes = np.ascontiguousarray(evidence.values.transpose(1, 2, 0), float), classes
        state = self.scores, self.seen, self.prices, self.column_of
        excess, wrong = follow_labels(classes, rows, votes, wanted, self.regret, *state)
        return Outcome(excess, wrong if self.mismatch else None)


class ScipySolver(Solver):
    """Solves each trial afresh, at the wanted labels only."""

    name = "scipy"
    setting = "ties: random"
    advice = f"random ties are many times faster with sslmc[fast]: {install_hint('fast')}"

    def start(self, problem: Problem, rng: np.random.Generator) -> Follower:
        return _Afresh(problem, rng)

    def seconds(self, K: int, labels: int, reports: int) -> float:
        return 1e-9 * (labels * 5 * K + reports * (30_000 + 75 * K * K))


class CompiledSolver(Solver):
    """Repairs each trial's assignment instead of solving afresh. Needs numba."""

    name = "compiled"
    setting = "ties: random"

    def start(self, problem: Problem, rng: np.random.Generator) -> Follower:
        return _Repairing(problem, rng)

    def seconds(self, K: int, labels: int, reports: int) -> float:
        return 1e-9 * labels * 12 * K
