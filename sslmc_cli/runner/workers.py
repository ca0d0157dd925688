"""Run a stream of tasks in order: in this process, and on joblib's workers if that repays.

The workers are this run's own. Those behind joblib.Parallel serve the whole process, and the caller
may be using them.
"""

import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby, islice
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sslmc_cli.errors import RunError
from sslmc_cli.runner.interrupts import (
    SIGNALS,
    signals_blocked_in_children,
    stop_if_interrupted,
    uninterrupted,
)
from sslmc_cli.runner.pickling import SharedArrays
from sslmc_cli.runner.tasks import Task, TaskResult, attempt, attempt_on_worker

WORTH_WORKERS_SECONDS = 3.0  # starting them takes over a second
ONE_THREAD = {"VECLIB_MAXIMUM_THREADS": "1"} | {
    f"{library}_NUM_THREADS": "1"
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
}

# joblib replaces a worker that has grown, as by importing numba. No task is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")


def _follow_parent(parent: Connection, folder: str, gc_threshold: int) -> None:
    """In a worker: leave interrupts to the parent, and end with it, even after SIGKILL."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            parent.recv_bytes()  # nothing is ever sent, so it ends when the parent's end closes
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    gc.set_threshold(gc_threshold)
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _run_pickled(call: bytes, arrays: list[Path]) -> TaskResult:
    mapped = [np.memmap(file, mode="r").data for file in arrays]
    return attempt_on_worker(lambda: pickle.loads(call, buffers=mapped)())


class _Processes:
    """Worker processes. Each large array is written to a file once, which they all map."""

    def __init__(self, size: int) -> None:
        import joblib
        from joblib.externals.loky import ProcessPoolExecutor

        with joblib.parallel_config("threading"):  # whatever backend the caller has chosen
            if joblib.effective_n_jobs(size) == 1:
                raise NotImplementedError("joblib has no processes here")
        with ExitStack() as exits:
            start_method = multiprocessing.get_start_method(True)  # joblib would leave it fixed
            exits.callback(multiprocessing.set_start_method, start_method, force=True)
            folder = exits.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            theirs, _ = map(exits.enter_context, multiprocessing.Pipe(duplex=False))
            self._executor = ProcessPoolExecutor(
                size,
                initializer=_follow_parent,
                initargs=(theirs, folder, gc.get_threshold()[0]),
                env=ONE_THREAD,
            )
            self._exits = exits.pop_all()
        self._arrays = SharedArrays(partial(self._written, Path(folder)))
        self.unfinished: set[Future] = set()
        self._other_threads = set(threading.enumerate())

    @staticmethod
    def _written(folder: Path, array: np.ndarray) -> Path:
        (file := folder / str(id(array))).write_bytes(array.data)
        return file

    def submit(self, task: Task) -> Future:
        call, arrays = self._arrays.pickled(task.call)
        with uninterrupted(), signals_blocked_in_children():
            self.unfinished.add(future := self._executor.submit(_run_pickled, call, arrays))
        return future

    def close(self) -> None:
        # joblib's thread fails on a task that it has not yet taken up when the workers are killed.
        while not all(own.running() or own.done() for own in self.unfinished):
            time.sleep(0.001)
        with self._exits:
            self._executor.shutdown(kill_workers=True)
        # This thread frees a semaphore as it ends. If Python exits first, joblib warns of a leak.
        for thread in set(threading.enumerate()) - self._other_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)


class Workers:
    """One command's. Without a number of jobs, they start once the work proves to be long."""

    def __init__(self, jobs: int | None, note: Callable[[str], None]) -> None:
        self.jobs = 1 if multiprocessing.current_process().daemon else jobs  # it may have no child
        self._note = note
        self._processes: _Processes | None = None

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

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, TaskResult]]:
        """Tasks are drawn as workers come free."""
        while True:
            if self.count > 1:
                drawn: deque[Task] = deque()
                try:
                    yield from self._on_processes(tasks, drawn)
                    return
                except (BrokenProcessPool, OSError, NotImplementedError) as error:
                    yield from self._after_failure(error, drawn)
            elif task := next(tasks, None):
                yield task, attempt(task.call)
            else:
                return

    def _on_processes(
        self, tasks: Iterator[Task], drawn: deque[Task]
    ) -> Iterator[tuple[Task, TaskResult]]:
        """drawn keeps the tasks whose results are still to come."""
        with uninterrupted():
            processes = self._processes = self._processes or _Processes(self.count)
        futures: deque[Future] = deque()
        while True:
            processes.unfinished = {own for own in processes.unfinished if not own.done()}
            for task in islice(tasks, max(2 * self.count - len(processes.unfinished), not futures)):
                drawn.append(task)
                futures.append(processes.submit(task))
            if not futures:
                return
            if futures[0].done():
                result = futures.popleft().result()
                yield drawn.popleft(), result
            else:
                wait(processes.unfinished, timeout=0.1, return_when=FIRST_COMPLETED)

    def _after_failure(
        self, error: Exception, lost: deque[Task]
    ) -> Iterator[tuple[Task, TaskResult]]:
        stop_if_interrupted()
        self.close()
        if not isinstance(error, BrokenProcessPool):  # no shared memory, in some containers
            self._note(f"workers cannot start ({error}), so all runs in this process")
            self.jobs = 1
        elif len({task.owner for task in lost}) == 1:
            killed = RunError("a worker was killed, perhaps for lack of memory")
            yield from ((task, TaskResult(error=killed)) for task in lost)
            return
        # By themselves, each owner's tasks show whether they killed the worker.
        for own in [list(own) for _, own in groupby(lost, lambda task: task.owner)]:
            yield from self.stream(iter(own))

    def close(self) -> None:
        with uninterrupted():
            processes, self._processes = self._processes, None
            if processes:
                processes.close()
