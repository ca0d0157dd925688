"""Hand an agenda's tasks to this process, to a pool and to a cluster, and take their results."""

from collections import deque
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

import cloudpickle

from sslmc_cli.errors import RunError
from sslmc_cli.interrupts import stop_if_interrupted
from sslmc_cli.runner.agenda import Agenda
from sslmc_cli.runner.cluster import Cluster, LostResultError
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.heartbeat import Pace
from sslmc_cli.runner.local import Pool, usable_workers
from sslmc_cli.runner.steps import Place, Step, Task, Trials

WORTH_WORKERS_SECONDS = 5.0  # starting them takes over a second
SECONDS_FOR_A_WORKER = 1.0  # of work, so that short work does not start a hundred
POLL_SECONDS = 0.25


class Dispatcher:
    def __init__(self, agenda: Agenda, how: Execution) -> None:
        self.agenda, self.how = agenda, how
        self._pool: Pool | None = None
        self._cluster: Cluster | None = None
        self._may_start_pool = how.jobs != 1
        self._on_pool: dict[Any, Task] = {}  # by their futures
        self._on_cluster: dict[Any, Task] = {}
        self._returned: SimpleQueue[Any] = SimpleQueue()
        self._kept_here: deque[Task] = deque()
        self._suspects: deque[Task] = deque()  # one of them may have killed a worker
        self._lost: deque[Task] = deque()  # with a worker of the cluster
        self._is_own_turn = False
        self._pace = Pace(monotonic)

    def begin(self) -> None:
        left = [step for step in self.agenda.steps if not step.is_over]
        shared = [step for step in left if step.place is Place.POOL]
        seconds = sum(step.seconds_left for step in shared)
        longest = max((step.longest_task for step in shared), default=0)
        self._consider_pool(seconds - longest)  # one task cannot be shared
        saved = seconds - max(seconds / self._pool.workers, longest) if self._pool else 0
        self._report(0, self.agenda.seconds_left - saved)
        if self.how.scheduler and any(step.place is Place.CLUSTER for step in left):
            self._cluster = Cluster(self.how.scheduler, self.how.wait, self.how.note)

    def _report(self, done: float, left: float) -> None:
        self._pace.report(done, left)
        self.how.progress(done, left)

    def _consider_pool(self, seconds: float) -> None:
        """Without a number of jobs, use the cores that this many seconds of work repay."""
        jobs = self.how.jobs
        if self._may_start_pool and (jobs or seconds >= WORTH_WORKERS_SECONDS):
            workers = usable_workers(jobs or -1)
            if jobs is None:
                workers = min(workers, int(seconds / SECONDS_FOR_A_WORKER))
            self._pool, self._may_start_pool = Pool(workers) if workers > 1 else None, False

    def advance(self) -> Step | None:
        """Keep the workers busy, and see at most one task to its end. Returns that task's step."""
        if self._pace.elapsed > WORTH_WORKERS_SECONDS and not self.how.scheduler:
            self._consider_pool(self._pace.seconds_left)  # the first guess may have been low
        self._feed_cluster()
        self._feed_pool()
        self._is_own_turn = self._returned.empty() or not self._is_own_turn  # so neither starves
        if self._is_own_turn and (task := self._task_for_here()):
            self._settle(task, task.run)
        elif not (task := self._collect()):
            return None
        if task.seconds:
            self._report(self.agenda.seconds_done, max(self.agenda.seconds_left, 0))
        if task.step.is_over:
            self._recall_needless()
        return task.step

    def _task_for_here(self) -> Task | None:
        if self._kept_here:
            return self._kept_here.popleft()
        return self.agenda.take(Place.HERE) or (
            None if self._pool else self.agenda.take(Place.POOL)
        )

    def _settle(self, task: Task, outcome: Callable[[], Any]) -> None:
        try:
            returned = outcome()
        except LostResultError:
            self._lost.append(task)
        except SystemExit as stop:
            self.agenda.fail(task.step, RunError(f"a rule called exit({stop.code!r})"))
        except Exception as error:
            stop_if_interrupted()
            self.agenda.fail(task.step, error)
        else:
            self.agenda.finish(task, returned)

    def _keep_here(self, task: Task) -> None:
        task.step.place = Place.HERE
        self._kept_here.append(task)
        self.agenda.offer(task.step)

    def _send(self, task: Task, workers: Pool | Cluster, running: dict[Any, Task]) -> None:
        if task.step.is_over:
            return
        try:
            pickled = cloudpickle.dumps(task.run)
        except Exception as error:  # as for a rule that holds a lock
            if isinstance(task.step, Trials) and (self.how.jobs or self.how.scheduler):
                self.agenda.fail(task.step, error)
            else:
                self._keep_here(task)
            return
        future = workers.submit(pickled)
        running[future] = task
        future.add_done_callback(self._returned.put)

    def _feed_pool(self) -> None:
        while (pool := self._pool) and len(self._on_pool) < (1 if pool.is_wary else pool.room):
            pool.is_wary = bool(self._suspects)
            if self._suspects:
                task: Task | None = self._suspects.popleft()
            else:
                task = self.agenda.take(Place.POOL, pool.workers)
            if task is None:
                return
            try:
                self._send(task, pool, self._on_pool)
            except BrokenProcessPool:
                self._suspects.append(task)
                if not self._on_pool:  # an idle worker was killed; otherwise the tasks will tell
                    pool.close(at_once=True)
                return
            except (OSError, NotImplementedError) as error:  # no shared memory, in some containers
                self.how.note(f"workers cannot start ({error}), so all runs in this process")
                pool.close(at_once=True)
                self._pool = None
                self._kept_here += [task, *self._suspects]

    def _feed_cluster(self) -> None:
        if not (cluster := self._cluster):
            return
        try:
            cluster.watch()
            while self._lost:
                self._send(self._lost.popleft(), cluster, self._on_cluster)
            while len(self._on_cluster) < cluster.room:
                if not (task := self.agenda.take(Place.CLUSTER, cluster.workers)):
                    break
                self._send(task, cluster, self._on_cluster)
        except RunError as error:
            for step in self.agenda.steps:
                if step.place is Place.CLUSTER:
                    self.agenda.fail(step, error)
            self._on_cluster.clear()
            self._cluster = None
            cluster.close()

    def _collect(self) -> Task | None:
        try:
            future = self._returned.get(timeout=POLL_SECONDS)
        except Empty:
            return None
        if future in self._on_pool and isinstance(future.exception(), BrokenProcessPool):
            self._after_killed_worker()
        elif task := self._on_pool.pop(future, None):
            self._settle(task, future.result)
            return task
        elif (cluster := self._cluster) and (task := self._on_cluster.pop(future, None)):
            self._settle(task, partial(cluster.result, future))
            return task
        return None

    def _after_killed_worker(self) -> None:
        """All of the pool's tasks are lost. Run alone, each shows whether it was the cause."""
        stop_if_interrupted()
        lost = [task for task in self._on_pool.values() if not task.step.is_over]
        is_alone = (
            len(lost) == len(self._on_pool) and len({frozenset(t.step.goals) for t in lost}) == 1
        )
        self._on_pool.clear()
        assert self._pool
        self._pool.close(at_once=True)
        if is_alone:
            for task in lost:
                self.agenda.fail(
                    task.step, RunError("a worker was killed, perhaps for lack of memory")
                )
        else:
            self._suspects += lost

    def _recall_needless(self) -> None:
        for future in [future for future, task in self._on_cluster.items() if task.step.is_over]:
            del self._on_cluster[future]
            future.release()

    def close(self) -> None:
        if self._pool:
            self._pool.close(at_once=bool(self._on_pool))
        if self._cluster:
            self._cluster.close()
