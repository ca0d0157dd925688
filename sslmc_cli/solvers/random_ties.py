"""`ties: random`: one best assignment for each trial, for any K."""

import numpy as np

from sslmc_cli.errors import install_hint
from sslmc_cli.solvers import compiler
from sslmc_cli.solvers.afresh import Afresh
from sslmc_cli.solvers.base import Follower, Problem, Solver


class ScipySolver(Solver):
    """Solves a trial afresh whenever its assignment may have changed."""

    name = "scipy"
    setting = "ties: random"

    @property
    def advice(self) -> str:
        hint = f"random ties are many times faster with sslmc[fast]: {install_hint('fast')}"
        return compiler.failure() or hint

    def start(self, problem: Problem, rng: np.random.Generator) -> Follower:
        return Afresh(problem, rng)


class CompiledSolver(Solver):
    """Repairs each trial's assignment instead of solving afresh. Needs numba."""

    name = "compiled"
    setting = "ties: random"

    def start(self, problem: Problem, rng: np.random.Generator) -> Follower:
        from sslmc_cli.solvers.augmenting import Repairing

        return Repairing(problem, rng)
