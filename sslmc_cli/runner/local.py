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

from sslmc_cli.interrupts import uninterrupted
from sslmc_cli.runner.garbage import collect_less

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def usable_workers(jobs: int) -> int:
    """-1 stands for every core."""
    from joblib import cpu_count

    if multiprocessing.current_process().daemon:  # such a process may have no children
        return 1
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
    """Its workers start with the first task, and again with the first after close."""

    def __init__(self, workers: int) -> None:
        self.workers, self.room = workers, 2 * workers
        self.is_wary = False  # it runs a task that may have killed a worker, and so no other
        self._executor: Any = None

    def submit(self, task: bytes) -> Future[Any]:
        from joblib.externals.loky import ProcessPoolExecutor

        with uninterrupted():
            if self._executor is None:
                self._lifeline = multiprocessing.Pipe(duplex=False)
                self._executor = ProcessPoolExecutor(
                    self.workers,
                    initializer=_follow_parent,
                    initargs=self._lifeline[:1],
                    env=ONE_THREAD,
                )
            with _born_deaf():
                return self._executor.submit(_run, task)

    def close(self, *, at_once: bool) -> None:
        if self._executor is not None:
            with uninterrupted():
                self._executor.shutdown(kill_workers=at_once)
                self._executor = None
                for end in self._lifeline:
                    end.close()
