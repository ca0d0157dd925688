"""Run a stream of tasks in order: in this process, and on joblib's workers if that repays."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import groupby
from multiprocessing.connection import Connection
from typing import Any

from sslmc_cli.errors import RunError
from sslmc_cli.runner.interrupts import SIGNALS, deaf_children, stop_if_interrupted, uninterrupted
from sslmc_cli.runner.tasks import Done, Task, attempt, attempt_on_worker

WORTH_WORKERS_SECONDS = 3.0  # starting them takes over a second

# joblib has one pool for a whole process, so a run in another thread does without it meanwhile.
_pool_is_taken = threading.Lock()
# Without psutil and pgrep, joblib cannot list a worker's children. It still kills the worker.
warnings.filterwarnings("ignore", "Failed to kill subprocesses", module="joblib")


def _follow_parent(lifeline: Connection) -> None:
    """In a worker: leave interrupts to the parent, and die with it, even after SIGKILL."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # nothing is ever sent, so it ends when the parent's end closes
        os._exit(1)

    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Workers:
    """One command's pool. Without a number of jobs, it starts once the work proves to be long."""

    def __init__(self, jobs: int | None, note: Callable[[str], None]) -> None:
        self.jobs = 1 if multiprocessing.current_process().daemon else jobs  # it may have no child
        self._note, self._are_running = note, False
        self._lifeline: tuple[Connection, Connection] | None = None  # while the pool is ours
        self._sent: deque[Task] = deque()
        self._results: Generator[Done, None, None] | None = None

    @property
    def count(self) -> int:
        """Before they are asked for, 1."""
        if self.jobs != -1:
            return self.jobs or 1
        from joblib import cpu_count

        self.jobs = count = cpu_count()
        return count

    def expect(self, seconds: float) -> None:
        if self.jobs is None and seconds >= WORTH_WORKERS_SECONDS:
            self.jobs = -1

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, Done]]:
        """Tasks are drawn as workers come free, in joblib's thread."""
        while True:
            if self._results is None:
                self._send(tasks)
            if self._results is not None:
                try:
                    for done in self._results:
                        yield self._sent.popleft(), done
                    self._results = None
                    return
                except (BrokenProcessPool, OSError, NotImplementedError) as error:
                    yield from self._after_failure(error)
            elif task := next(tasks, None):
                yield task, self._run_here(task, tasks)
            else:
                return

    def _run_here(self, task: Task, others: Iterator[Task]) -> Done:
        """If this one task is long, the others do not wait for it."""
        if self.jobs is not None:
            return attempt(task.call)

        def send_others() -> None:
            self.jobs = -1
            self._send(others)

        timer = threading.Timer(WORTH_WORKERS_SECONDS, send_others)
        with uninterrupted():
            timer.daemon = True
            timer.start()
        try:
            return attempt(task.call)
        finally:
            with uninterrupted():
                timer.cancel()
                timer.join()

    def _send(self, tasks: Iterator[Task]) -> None:
        with uninterrupted():
            if self.count > 1 and (self._lifeline or _pool_is_taken.acquire(blocking=False)):
                self._lifeline = self._lifeline or multiprocessing.Pipe(duplex=False)
                self._results = self._parallel(tasks)
                next(self._results)

    def _parallel(self, tasks: Iterator[Task]) -> Generator[Any, None, None]:
        """Yields once when the workers are under way, and then each task's end."""
        from joblib import Parallel, delayed, parallel_config

        def calls() -> Iterator[Any]:
            for task in tasks:
                self._sent.append(task)
                self._are_running = True
                yield delayed(attempt_on_worker)(task.call)

        assert self._lifeline
        start = {"initializer": _follow_parent, "initargs": self._lifeline[:1]}
        try:
            # joblib writes each large array to a file once, which all the workers map.
            with parallel_config("loky", inner_max_num_threads=1, **start), deaf_children():
                results = Parallel(self.count, return_as="generator", batch_size=1)(calls())
        except Exception:
            yield
            raise
        try:
            yield
            for done in results:  # noqa: UP028 (closing joblib's generator would print a warning)
                yield done
        except BaseException:
            self._are_running = False
            with suppress(InterruptedError):
                results.throw(InterruptedError)  # upon any error, joblib kills its workers
            raise

    def _after_failure(self, error: Exception) -> Iterator[tuple[Task, Done]]:
        stop_if_interrupted()
        lost, self._sent, self._results = self._sent, deque(), None
        if not isinstance(error, BrokenProcessPool):  # no shared memory, in some containers
            self._note(f"workers cannot start ({error}), so all runs in this process")
            self.jobs, self._are_running = 1, False
        elif len({task.owner for task in lost}) == 1:
            for task in lost:
                yield task, Done(error=RunError("a worker was killed, perhaps for lack of memory"))
            return
        # By themselves, each owner's tasks show whether they killed the worker.
        for own in [list(own) for _, own in groupby(lost, lambda task: task.owner)]:
            yield from self.stream(iter(own))

    def close(self) -> None:
        """joblib would keep its workers for minutes, unless a stream is broken off."""
        with uninterrupted():
            if self._results is not None:
                self._results.close()
            if self._are_running:
                next(last := self._parallel(iter([Task(int, None)])))
                last.close()
            if self._lifeline:
                for end in self._lifeline:
                    end.close()
                self._lifeline = None
                _pool_is_taken.release()
