"""Keep the numerical libraries to one thread, so that results do not depend on the cores."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import LibController, ThreadpoolController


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
