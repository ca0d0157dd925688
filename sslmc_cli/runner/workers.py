"""Run a stream of tasks in order: in this process, and on joblib's workers if that repays."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from multiprocessing.connection import Connection
from typing import Any

from sslmc_cli.errors import RunError
from sslmc_cli.runner.interrupts import SIGNALS, deaf_children, stop_if_interrupted, uninterrupted
from sslmc_cli.runner.tasks import Done, Task, attempt, attempt_on_worker

WORTH_WORKERS_SECONDS = 3.0  # starting them takes over a second
POOLS_THREAD = "ExecutorManagerThread"

# joblib has one pool for a whole process, so a run in another thread does without it meanwhile.
_pool_is_taken = threading.Lock()
# Without psutil and pgrep, joblib cannot list a worker's children, and kills the worker alone.
warnings.filterwarnings("ignore", "Failed to kill subprocesses", module="joblib")
# With psutil, it replaces a worker that has grown, as by importing numba. No task is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")


def _follow_parent(lifeline: Connection) -> None:
    """In a worker: leave interrupts to the parent, and die with it, even after SIGKILL."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # nothing is ever sent, so it ends when the parent's end closes
        os._exit(1)

    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _let_joblib_kill() -> None:
    """Without psutil and pgrep it falls back on a method that its own processes lack."""
    if os.name == "posix":
        from joblib.externals.loky.backend.popen_loky_posix import Popen

        if not hasattr(Popen, "kill"):
            Popen.kill = lambda process: os.kill(process.pid, signal.SIGKILL)


@contextmanager
def _pool() -> Iterator[Connection]:
    """joblib's pool, from its start to the end of its workers. Yields the end of their lifeline."""
    from joblib.externals.loky import get_reusable_executor

    start_method, outer_hook = multiprocessing.get_start_method(True), threading.excepthook

    def hook(event: Any) -> None:
        """joblib trips over a task that was sent just as it killed the workers. No harm is done."""
        if (event.exc_type, getattr(event.thread, "name", "")) != (KeyError, POOLS_THREAD):
            outer_hook(event)

    _let_joblib_kill()
    theirs, ours = multiprocessing.Pipe(duplex=False)
    threading.excepthook = hook
    try:
        with theirs, ours:
            yield theirs
            with suppress(OSError, NotImplementedError):  # if no worker could start
                get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    finally:
        threading.excepthook = outer_hook
        multiprocessing.set_start_method(start_method, force=True)  # joblib would leave it fixed


def _break_off(results: Generator[Done, None, None]) -> None:
    """Upon any error joblib kills its workers. Merely closed, it would also print a warning."""
    with suppress(InterruptedError):
        results.throw(InterruptedError)


class Workers:
    """One command's pool. Without a number of jobs, it starts once the work proves to be long."""

    def __init__(self, jobs: int | None, note: Callable[[str], None]) -> None:
        self.jobs = 1 if multiprocessing.current_process().daemon else jobs  # it may have no child
        self._note, self._exits = note, ExitStack()
        self._lifeline: Connection | None = None  # while the pool is ours
        self._sent: deque[Task] = deque()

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
            if self._has_pool():
                try:
                    for done in self._start(tasks):
                        yield self._sent.popleft(), done
                    return
                except (BrokenProcessPool, OSError, NotImplementedError) as error:
                    yield from self._after_failure(error)
            elif task := next(tasks, None):
                yield task, attempt(task.call)
            else:
                return

    def _has_pool(self) -> bool:
        with uninterrupted():
            if self.count > 1 and not self._lifeline and _pool_is_taken.acquire(blocking=False):
                self._exits.callback(_pool_is_taken.release)
                self._lifeline = self._exits.enter_context(_pool())
        return self.count > 1 and self._lifeline is not None

    def _start(self, tasks: Iterator[Task]) -> Iterator[Done]:
        from joblib import Parallel, delayed, parallel_config

        def calls() -> Iterator[Any]:
            for task in tasks:
                self._sent.append(task)
                yield delayed(attempt_on_worker)(task.call)

        start = {"initializer": _follow_parent, "initargs": (self._lifeline,)}
        # joblib writes each large array to a file once, which all the workers map.
        backend = parallel_config("loky", inner_max_num_threads=1, **start)
        with backend, uninterrupted(), deaf_children():
            results = Parallel(self.count, return_as="generator", batch_size=1)(calls())
            self._exits.callback(_break_off, results)
        return results

    def _after_failure(self, error: Exception) -> Iterator[tuple[Task, Done]]:
        stop_if_interrupted()
        lost, self._sent = self._sent, deque()
        if not isinstance(error, BrokenProcessPool):  # no shared memory, in some containers
            self._note(f"workers cannot start ({error}), so all runs in this process")
            self.jobs = 1
        elif len({task.owner for task in lost}) == 1:
            for task in lost:
                yield task, Done(error=RunError("a worker was killed, perhaps for lack of memory"))
            return
        # By themselves, each owner's tasks show whether they killed the worker.
        for own in [list(own) for _, own in groupby(lost, lambda task: task.owner)]:
            yield from self.stream(iter(own))

    def close(self) -> None:
        with uninterrupted():
            self._exits.close()
