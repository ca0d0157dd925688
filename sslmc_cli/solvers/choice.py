"""Which solver serves the setting `ties` on this machine."""

from importlib.util import find_spec

from sslmc_cli.solvers import compiler
from sslmc_cli.solvers.averaged_ties import AveragedTies
from sslmc_cli.solvers.base import Solver
from sslmc_cli.solvers.random_ties import CompiledSolver, ScipySolver

SOLVERS = {solver.name: solver for solver in (AveragedTies(), CompiledSolver(), ScipySolver())}


def solver_for(ties: str) -> Solver:
    if ties == AveragedTies.name:
        return AveragedTies()
    return CompiledSolver() if find_spec("numba") and not compiler.failure() else ScipySolver()
