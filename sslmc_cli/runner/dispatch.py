"""Share an agenda's tasks between this process, a pool and a cluster."""

from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from sslmc_cli.runner.agenda import Agenda
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.heartbeat import Pace
from sslmc_cli.runner.lanes import WORTH_WORKERS_SECONDS, ClusterLane, Lane, PoolLane
from sslmc_cli.runner.steps import Place, Step, Task

POLL_SECONDS = 0.25


class Dispatcher:
    def __init__(self, agenda: Agenda, how: Execution) -> None:
        self.agenda, self.how = agenda, how
        self._returned: SimpleQueue[Any] = SimpleQueue()  # futures that have ended
        self._pool = PoolLane(agenda, how, self._returned.put)
        self._lanes: list[Lane] = [self._pool]
        self._pace, self._is_own_turn = Pace(monotonic), False

    def begin(self) -> None:
        left = [step for step in self.agenda.steps if not step.is_over]
        shared = [step for step in left if step.place is Place.POOL]
        seconds = sum(step.seconds_left for step in shared)
        longest = max((step.longest_task for step in shared), default=0)
        self._pool.grow_for(seconds - longest)  # one task cannot be shared
        saved = seconds - max(seconds / self._pool.workers, longest)
        self._report(0, self.agenda.seconds_left - saved)
        if any(step.place is Place.CLUSTER for step in left):
            self._lanes.append(ClusterLane(self.agenda, self.how, self._returned.put))

    def advance(self) -> Step | None:
        """Keep the workers busy, and see at most one task to its end. Returns that task's step."""
        pace = self._pace
        if pace.is_measured and pace.elapsed > WORTH_WORKERS_SECONDS and not self.how.scheduler:
            self._pool.grow_for(
                pace.seconds_left * self._pool.workers
            )  # a guess can be far too low
        for lane in self._lanes:
            lane.feed()
        self._is_own_turn = self._returned.empty() or not self._is_own_turn  # so neither starves
        if self._is_own_turn and (task := self._own_task()):
            self.agenda.settle(task, task.run)
        elif not (task := self._returned_task()):
            return None
        if task.seconds:
            self._report(self.agenda.seconds_done, max(self.agenda.seconds_left, 0))
        return task.step

    def _report(self, done: float, left: float) -> None:
        self._pace.report(done, left)
        self.how.progress(done, left)

    def _own_task(self) -> Task | None:
        if task := self.agenda.take(Place.HERE):
            return task
        return self.agenda.take(Place.POOL) if self._pool.workers == 1 else None

    def _returned_task(self) -> Task | None:
        try:
            future = self._returned.get(timeout=POLL_SECONDS)
        except Empty:
            return None
        lane = next((lane for lane in self._lanes if future in lane.running), None)
        return lane.receive(future) if lane else None

    def close(self) -> None:
        for lane in self._lanes:
            lane.close()
