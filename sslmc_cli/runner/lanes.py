"""The two ways in which tasks leave this process: to the pool, and to a cluster."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import cloudpickle

from sslmc_cli.errors import RunError
from sslmc_cli.runner.agenda import Agenda
from sslmc_cli.runner.cluster import Cluster, LostResultError
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.local import Pool, usable_workers
from sslmc_cli.runner.steps import Place, Task, Trials

WORTH_WORKERS_SECONDS = 5.0  # starting them takes over a second
SECONDS_FOR_A_WORKER = 1.0  # of work, so that short work does not start a hundred


class Lane(ABC):
    def __init__(self, agenda: Agenda, how: Execution, on_return: Callable[[Any], None]) -> None:
        self.agenda, self.how, self._on_return = agenda, how, on_return
        self.running: dict[Any, Task] = {}  # by their futures
        self._lost: deque[Task] = deque()  # with a worker, and to be sent again

    @abstractmethod
    def feed(self) -> None:
        """Send tasks until the workers have enough."""

    @abstractmethod
    def receive(self, future: Any) -> Task | None:
        """Settle the future's task and return it, unless it was lost."""

    @abstractmethod
    def close(self) -> None: ...

    def _send(self, task: Task, workers: Pool | Cluster) -> None:
        if task.step.is_over:
            return
        try:
            pickled = cloudpickle.dumps(task.run)
        except Exception as error:  # as for a rule that holds a lock
            if isinstance(task.step, Trials) and (self.how.jobs or self.how.scheduler):
                self.agenda.fail(task.step, error)
            else:
                self.agenda.keep_here(task)
            return
        future = workers.submit(pickled)
        self.running[future] = task
        future.add_done_callback(self._on_return)


class PoolLane(Lane):
    def __init__(self, agenda: Agenda, how: Execution, on_return: Callable[[Any], None]) -> None:
        super().__init__(agenda, how, on_return)
        self.workers = usable_workers(how.jobs) if how.jobs else 1  # 1 is this process
        self._most = self.workers if how.jobs else None
        self._pool: Pool | None = None
        self._runs_alone = False

    def grow_for(self, seconds: float) -> None:
        """Without a number of jobs, use the cores that so much work, on one core, repays."""
        if seconds >= WORTH_WORKERS_SECONDS:
            self._most = self._most or usable_workers(-1)
            repaid = int(min(self._most, seconds / SECONDS_FOR_A_WORKER))
            if repaid >= min(self._most, 4 * self.workers) or self.workers == 1:
                self.workers = max(self.workers, repaid)

    def feed(self) -> None:
        if self._pool and self._pool.workers != self.workers:
            if self.running:
                return
            self.close()
        while self.workers > 1 and len(self.running) < (
            1 if self._runs_alone else 2 * self.workers
        ):
            # Run alone, each lost task shows whether it was the one that killed a worker.
            self._runs_alone = bool(self._lost)
            task = (
                self._lost.popleft() if self._lost else self.agenda.take(Place.POOL, self.workers)
            )
            if task is None:
                return
            try:
                self._pool = self._pool or Pool(self.workers)
                self._send(task, self._pool)
            except BrokenProcessPool:
                self._lost.append(task)
                if not self.running:  # an idle worker was killed; otherwise the futures will tell
                    self.close()
                return
            except (OSError, NotImplementedError) as error:  # no shared memory, in some containers
                self.how.note(f"workers cannot start ({error}), so all runs in this process")
                self.workers = self._most = 1
                for unsent in (task, *self._lost):
                    self.agenda.keep_here(unsent)

    def receive(self, future: Any) -> Task | None:
        if not isinstance(future.exception(), BrokenProcessPool):
            task = self.running.pop(future)
            self.agenda.settle(task, future.result)
            return task
        lost = list(self.running.values())
        self.close()
        if len({frozenset(task.step.goals) for task in lost}) == 1:
            for task in lost:
                error = RunError("a worker was killed, perhaps for lack of memory")
                self.agenda.fail(task.step, error)
        else:
            self._lost += lost
        return None

    def close(self) -> None:
        if self._pool:
            self._pool.close(at_once=bool(self.running))
        self._pool = None
        self.running.clear()


class ClusterLane(Lane):
    def __init__(self, agenda: Agenda, how: Execution, on_return: Callable[[Any], None]) -> None:
        super().__init__(agenda, how, on_return)
        assert how.scheduler
        self._cluster, self._has_failed = Cluster(how.scheduler, how.wait, how.note), False

    def feed(self) -> None:
        if self._has_failed:
            return
        cluster = self._cluster
        try:
            cluster.watch()
            while self._lost:
                self._send(self._lost.popleft(), cluster)
            while len(self.running) < cluster.room:
                if not (task := self.agenda.take(Place.CLUSTER, cluster.workers)):
                    return
                self._send(task, cluster)
        except RunError as error:
            self._has_failed = True
            self.running.clear()
            for step in self.agenda.steps:
                if step.place is Place.CLUSTER:
                    self.agenda.fail(step, error)

    def receive(self, future: Any) -> Task | None:
        task = self.running.pop(future)
        try:
            returned = self._cluster.result(future)
        except LostResultError:
            self._lost.append(task)
            return None
        except Exception as error:
            self.agenda.fail(task.step, error)
        else:
            self.agenda.finish(task, returned)
        if task.step.is_over:
            for needless in [own for own, sent in self.running.items() if sent.step.is_over]:
                del self.running[needless]
                needless.release()
        return task

    def close(self) -> None:
        self._cluster.close()
