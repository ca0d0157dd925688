"""Run simulations to their end, from wherever their checkpoints stand."""

from collections.abc import Sequence

from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.schedule import Schedule
from sslmc_cli.simulation.moments import Estimates

__all__ = ["Execution", "simulate"]


def simulate(simulations: Sequence[Simulation], how: Execution) -> list[Estimates]:
    schedule = Schedule(how)
    trials = [schedule.trials(simulation) for simulation in simulations]
    return schedule.result(schedule.call(lambda *estimates: list(estimates), *trials))
