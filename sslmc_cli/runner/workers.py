"""Run a stream of tasks in order: in this process, and on joblib's workers if that repays.

Each run starts separate workers. The whole process shares those of joblib.Parallel, and the caller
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
from importlib import import_module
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
MANY_CONFIGS = 6  # whose figures alone repay starting the workers
ONE_THREAD = {"VECLIB_MAXIMUM_THREADS": "1"} | {
    f"{library}_NUM_THREADS": "1"
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
}

# joblib replaces a worker that has grown, as by importing numba. No task is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")


def _follow_parent(parent: Connection, folder: str, gc_threshold: int) -> None:
    """Set up a worker to ignore interrupts, and to exit when its parent does, even by SIGKILL.

    On that exit it deletes the folder of shared arrays.
    """

    def watch() -> None:
        """Wait until the parent process is gone, then delete the shared folder and exit."""
        with suppress(EOFError, OSError):
            parent.recv_bytes()  # nothing is ever sent, so it ends when the parent's end closes
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    gc.set_threshold(gc_threshold)
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _run_pickled(call: bytes, arrays: list[Path]) -> TaskResult:
    """Unpickle and run a call on a worker, with its large arrays mapped from these files."""
    mapped = [np.memmap(file, mode="r").data for file in arrays]
    return attempt_on_worker(lambda: pickle.loads(call, buffers=mapped)())


def _import_pipeline() -> None:
    import_module("sslmc_cli.pipeline")


class _Processes:
    """Worker processes. Each large array is written to a file once, which they all map."""

    def __init__(self, size: int) -> None:
        """Start a pool of `size` processes. Raise NotImplementedError if joblib cannot have any."""
        import joblib
        from joblib.externals.loky import ProcessPoolExecutor

        with joblib.parallel_config("threading"):  # whatever backend the caller has chosen
            if joblib.effective_n_jobs(size) == 1:
                raise NotImplementedError("joblib has no processes here")
        with ExitStack() as cleanup:
            start_method = multiprocessing.get_start_method(True)  # joblib would leave it fixed
            cleanup.callback(multiprocessing.set_start_method, start_method, force=True)
            folder = cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            worker_end, _ = map(cleanup.enter_context, multiprocessing.Pipe(duplex=False))
            self._executor = ProcessPoolExecutor(
                size,
                initializer=_follow_parent,
                initargs=(worker_end, folder, gc.get_threshold()[0]),
                env=ONE_THREAD,
            )
            self._cleanup = cleanup.pop_all()
        self._arrays = SharedArrays(partial(self._write_array, Path(folder)))
        self.unfinished: set[Future] = set()
        self._other_threads = set(threading.enumerate())

    @staticmethod
    def _write_array(folder: Path, array: np.ndarray) -> Path:
        """Write an array's raw bytes to a file in the folder, and return its path."""
        file = folder / str(id(array))
        file.write_bytes(array.data)
        return file

    def submit(self, task: Task) -> Future:
        """Send a task to the worker processes, and return the future of its result."""
        call, arrays = self._arrays.pickled(task.call)
        with uninterrupted(), signals_blocked_in_children():
            self.unfinished.add(future := self._executor.submit(_run_pickled, call, arrays))
        return future

    def close(self) -> None:
        """Kill the worker processes, and delete their shared files."""
        # joblib's thread fails on a task that it has not yet taken up when the workers are killed.
        while not all(future.running() or future.done() for future in self.unfinished):
            time.sleep(0.001)
        with self._cleanup:
            self._executor.shutdown(kill_workers=True)
        # This thread frees a semaphore as it ends. If Python exits first, joblib warns of a leak.
        for thread in set(threading.enumerate()) - self._other_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)


class Workers:
    """One command's local workers. If jobs is None, they start once the work proves long."""

    def __init__(self, jobs: int | None, note: Callable[[str], None]) -> None:
        is_daemon = multiprocessing.current_process().daemon  # which cannot start processes
        self.jobs = 1 if is_daemon else jobs
        self._note = note
        self._processes: _Processes | None = None

    @property
    def count(self) -> int:
        """The number of workers. It is 1 until more are asked for; jobs = −1 means all cores."""
        if self.jobs != -1:
            return self.jobs or 1
        from joblib import cpu_count

        self.jobs = count = cpu_count()
        return count

    def expect(self, seconds: float) -> None:
        """Switch to all cores if this many seconds of work repay it, unless jobs was set."""
        if self.jobs is None and seconds >= WORTH_WORKERS_SECONDS:
            self.jobs = -1

    def start_early(self) -> None:
        """Start the workers now, so that they import sslmc while this process does too."""
        self.expect(WORTH_WORKERS_SECONDS)
        if self.count > 1:
            with suppress(BrokenProcessPool, OSError, NotImplementedError):  # stream reports these
                with uninterrupted():
                    self._processes = _Processes(self.count)
                for _ in range(self.count):
                    self._processes.submit(Task(_import_pipeline, owner=None))

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, TaskResult]]:
        """Run the tasks, and yield each with its result, in order.

        A task is taken from the iterator only when a worker is about to be free.
        """
        while True:
            if self.count > 1:
                pending: deque[Task] = deque()
                try:
                    yield from self._on_processes(tasks, pending)
                    return
                except (BrokenProcessPool, OSError, NotImplementedError) as error:
                    yield from self._recover(error, pending)
            elif task := next(tasks, None):
                yield task, attempt(task.call)
            else:
                return

    def _on_processes(
        self, tasks: Iterator[Task], pending: deque[Task]
    ) -> Iterator[tuple[Task, TaskResult]]:
        """Run the tasks on worker processes, and yield each with its result, in order.

        pending holds the tasks whose results are still to come, so that the caller can retry them.
        """
        with uninterrupted():
            processes = self._processes = self._processes or _Processes(self.count)
        futures: deque[Future] = deque()
        while True:
            processes.unfinished = {future for future in processes.unfinished if not future.done()}
            room = 2 * self.count - len(processes.unfinished)
            at_least = 0 if futures else 1
            for task in islice(tasks, max(room, at_least)):
                pending.append(task)
                futures.append(processes.submit(task))
            if not futures:
                return
            if futures[0].done():
                result = futures.popleft().result()
                yield pending.popleft(), result
            else:
                wait(processes.unfinished, timeout=0.1, return_when=FIRST_COMPLETED)

    def _recover(self, error: Exception, lost: deque[Task]) -> Iterator[tuple[Task, TaskResult]]:
        """Yield a result for each task that was lost when the worker processes failed.

        If workers cannot start, run the tasks in this process. If one was killed, retry each
        owner's tasks separately, and give an error to the owner whose tasks kill a worker.
        """
        stop_if_interrupted()
        self.close()
        if not isinstance(error, BrokenProcessPool):  # no shared memory, in some containers
            self._note(f"workers cannot start ({error}), so only one core is used")
            self.jobs = 1
        elif len({task.owner for task in lost}) == 1:
            killed = RunError("a worker was killed, perhaps for lack of memory")
            yield from ((task, TaskResult(error=killed)) for task in lost)
            return
        # By themselves, each owner's tasks show whether they killed the worker.
        by_owner = [list(group) for _, group in groupby(lost, lambda task: task.owner)]
        for owner_tasks in by_owner:
            yield from self.stream(iter(owner_tasks))

    def close(self) -> None:
        with uninterrupted():
            processes, self._processes = self._processes, None
            if processes:
                processes.close()
