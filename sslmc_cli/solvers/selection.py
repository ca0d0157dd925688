"""Which solver serves the setting `ties` on this machine, and the two of `ties: random`."""

from importlib.util import find_spec

import numpy as np

from sslmc_cli.errors import install_hint
from sslmc_cli.solvers import compiler
from sslmc_cli.solvers.averaged_ties import AveragedTies
from sslmc_cli.solvers.base import Problem, Solver, SolverState
from sslmc_cli.solvers.scipy_assignment import ScipyAssignment


class ScipySolver(Solver):
    """Solves a trial again whenever its assignment may have changed."""

    name = "scipy"
    setting = "ties: random"

    @property
    def advice(self) -> str:
        hint = f"random ties are many times faster with sslmc[fast]: {install_hint('fast')}"
        return compiler.failure() or hint

    def start(self, problem: Problem, rng: np.random.Generator) -> SolverState:
        return ScipyAssignment(problem, rng)


class CompiledSolver(Solver):
    """Repairs each trial's assignment instead of solving again. Needs numba."""

    name = "compiled"
    setting = "ties: random"

    def start(self, problem: Problem, rng: np.random.Generator) -> SolverState:
        from sslmc_cli.solvers.augmenting import AugmentingPaths

        return AugmentingPaths(problem, rng)


SOLVERS = {solver.name: solver for solver in (AveragedTies(), CompiledSolver(), ScipySolver())}


def solver_for(ties: str) -> Solver:
    if ties == AveragedTies.name:
        return AveragedTies()
    return CompiledSolver() if find_spec("numba") and not compiler.failure() else ScipySolver()
