"""Run tasks on this machine's cores, with joblib's pool of processes."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from sslmc_cli.runner.garbage import collect_less
from sslmc_cli.runner.interrupts import uninterrupted

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def usable_workers(jobs: int) -> int:
    """-1 stands for every core."""
    if jobs == 1 or multiprocessing.current_process().daemon:  # a daemon may have no children
        return 1

    from joblib import cpu_count

    return cpu_count() if jobs == -1 else jobs


def _follow_parent(lifeline: Connection) -> None:
    """In a worker: leave interrupts to the parent, and die with it, even after SIGKILL."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # nothing is ever sent, so it ends when the parent's end closes
        os._exit(1)

    for number in INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    collect_less()


@contextmanager
def _born_deaf() -> Iterator[None]:
    """Processes that start in this block hear no interrupt, even before they can ignore it."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it would clear the mask
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _run(task: bytes) -> Any:
    """Unpickled here, a task that cannot load fails alone, and does not break the pool."""
    modules = len(sys.modules)
    result = pickle.loads(task)()
    if len(sys.modules) > modules:
        gc.freeze()  # the pool looks for garbage every second, and new libraries hold none
    return result


class Pool:
    """Its workers start with the first task."""

    def __init__(self, workers: int) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self.workers, self._lifeline = workers, multiprocessing.Pipe(duplex=False)
        with uninterrupted():
            self._executor = ProcessPoolExecutor(
                workers, initializer=_follow_parent, initargs=self._lifeline[:1], env=ONE_THREAD
            )

    def submit(self, task: bytes) -> Future[Any]:
        with uninterrupted(), _born_deaf():
            return self._executor.submit(_run, task)

    def close(self, *, at_once: bool) -> None:
        with uninterrupted():
            self._executor.shutdown(kill_workers=at_once)
            for end in self._lifeline:
                end.close()
