"""A call that gives the same bytes wherever it runs, and whose failure stops no other."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from threadpoolctl import LibController, ThreadpoolController

from sslmc_cli.errors import InputError, RunError
from sslmc_cli.runner.interrupts import stop_if_interrupted

LONGEST_IMPORT_SECONDS = 10.0


@dataclass(frozen=True)
class Task:
    call: Callable[[], Any]
    owner: Hashable  # tasks of one owner share the blame for a killed worker
    subject: Any = None  # what it is for; this is never sent
    libraries: dict[str, str] = field(default_factory=dict)  # versions that a worker must have


@dataclass(frozen=True)
class TaskResult:
    value: Any = None
    error: Exception | None = None
    seconds: float = 0
    is_typical: bool = False  # whether its seconds tell of later tasks, and not of imports


@lru_cache(maxsize=1)
def _threaded_libraries(modules: int) -> list[LibController]:
    """The search is slow, so it is repeated only when the number of modules has changed."""
    return ThreadpoolController().lib_controllers


_lock = threading.Lock()
_callers: set[object] = set()  # those inside one_thread
_blas_threads: dict[str, tuple[LibController, int]] = {}  # as they were, by the library's path


@contextmanager
def one_thread() -> Iterator[None]:
    """The workers fill the cores, and a threaded sum may round differently.

    OpenMP has a limit for each calling thread. BLAS has one for all, which the last restores.
    """
    caller, restore = object(), []
    try:
        with _lock:
            _callers.add(caller)
            for library in _threaded_libraries(len(sys.modules)):
                if library.user_api == "openmp":
                    restore.append((library, library.num_threads))
                else:
                    _blas_threads.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(1)
        yield
    finally:
        with _lock:
            _callers.discard(caller)
            while _blas_threads and not _callers:
                restore.append(_blas_threads.popitem()[1])
            for library, threads in restore:
                library.set_num_threads(threads)


def attempt(call: Callable[[], Any]) -> TaskResult:
    start, modules = time.monotonic(), len(sys.modules)
    try:
        with one_thread():
            value = call()
    except Exception as error:
        stop_if_interrupted()  # which is then the cause
        return TaskResult(error=error)
    seconds = time.monotonic() - start
    is_typical = len(sys.modules) == modules or seconds > LONGEST_IMPORT_SECONDS
    return TaskResult(value, seconds=seconds, is_typical=is_typical)


def attempt_on_worker(call: Callable[[], Any]) -> TaskResult:
    done = attempt(call)
    if done.error and not isinstance(done.error, InputError | RunError):
        done.error.add_note("".join(traceback.format_exception(done.error)))  # pickling drops it
    sys.stdout.flush()  # a user's function may have printed, and workers end by being killed
    return done
