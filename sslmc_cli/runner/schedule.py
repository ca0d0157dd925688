"""All the work of one command, on one pool. A simulation that is asked for twice runs once."""

import time
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import closing
from typing import Any

from sslmc_cli.errors import RunError
from sslmc_cli.runner.agenda import Agenda
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.runner.checkpoints import Checkpoints
from sslmc_cli.runner.dispatch import Dispatcher
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.interrupts import stop_if_interrupted, uninterrupted
from sslmc_cli.runner.steps import Call, Place, Step, Trials
from sslmc_cli.runner.tally import Tally

SAVE_SECONDS = 1.0


class Schedule:
    def __init__(self, how: Execution) -> None:
        self.how = how
        self._store = Checkpoints(how.checkpoints) if how.checkpoints else None
        self._steps: list[Step] = []
        self._trials: dict[Hashable, Trials] = {}
        self._unsaved: set[Trials] = set()

    def trials(self, simulation: Simulation, setup_seconds: float = 0) -> Step:
        """Its result is the simulation's estimates."""
        stop = simulation.target and (simulation.target, repr(simulation.precision))
        key = simulation.identity, simulation.trials, stop
        if key not in self._trials:
            tally = Tally(simulation)
            if self._store and not self.how.fresh:
                self._store.resume(tally)
            place = Place.CLUSTER if self.how.scheduler else Place.POOL
            self._trials[key] = Trials(tally, place, setup_seconds)
            self._steps.append(self._trials[key])
        return self._trials[key]

    def call(
        self,
        function: Callable[..., Any],
        *needs: Step,
        seconds: float = 0,
        on_worker: bool = False,
    ) -> Step:
        """Its result is what the function returns, given the results of the steps that it needs."""
        self._steps.append(Call(function, needs, Place.POOL if on_worker else Place.HERE, seconds))
        return self._steps[-1]

    def has_checkpoints(self, goal: Step) -> bool:
        return any(step.saved_trials and goal in step.goals for step in self._trials.values())

    def run(self, goals: Sequence[Step]) -> Generator[Step, None, None]:
        """Yield each goal in turn, with its result or its error. Later ones go on meanwhile."""
        agenda = Agenda(self._steps, goals)
        if resumed := sum(step.saved_trials for step in self._trials.values()):
            self.how.resumed(resumed)
        dispatcher = Dispatcher(agenda, self.how)
        saved_at, saved_work = time.monotonic(), 0.0
        try:
            dispatcher.begin()
            for goal in goals:
                while not goal.is_over:
                    stop_if_interrupted()
                    advanced = dispatcher.advance()
                    if isinstance(advanced, Trials):
                        self._unsaved.add(advanced)
                    # By work too, or a long block just after a save would wait for the next.
                    work = (agenda.seconds_done - saved_work) / 30
                    is_due = max(time.monotonic() - saved_at, work) > SAVE_SECONDS
                    if is_due or (advanced and advanced.is_over):
                        self._save(agenda)
                        saved_at, saved_work = time.monotonic(), agenda.seconds_done
                self._save(agenda)  # so that has_checkpoints is up to date
                yield goal
        finally:
            with uninterrupted(), closing(dispatcher):
                self._save(agenda)

    def result(self, goal: Step) -> Any:
        """Run to this one goal, and raise its error if it has one."""
        (_,) = self.run([goal])
        if goal.error:
            raise goal.error
        return goal.result

    def _save(self, agenda: Agenda) -> None:
        for step in self._unsaved:
            tally = step.tally
            if self._store and tally.simulation.resumable and tally.state.trials:
                try:
                    with uninterrupted():
                        self._store.save(tally)
                        step.saved_trials = tally.state.trials
                except RunError as error:
                    agenda.fail(step, error)
        self._unsaved.clear()
