"""Keep the numerical libraries to one thread, so that results do not depend on the cores."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import LibController, ThreadpoolController


@lru_cache(maxsize=1)
def _threaded_libraries(module_count: int) -> list[LibController]:
    """Find the loaded BLAS and OpenMP libraries.

    The search is slow. module_count only keys the cache, so that it is repeated after an import.
    """
    return ThreadpoolController().lib_controllers


_lock = threading.Lock()
_callers: set[object] = set()  # a token for each call of one_thread that has not ended
_blas_threads: dict[str, tuple[LibController, int]] = {}  # earlier limits, by the library's path


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread inside this block, and then restore their limits.

    The workers already fill the cores, and a threaded sum may round differently. OpenMP has a limit
    for each calling thread. BLAS has one for all, which the last caller to leave restores.
    """
    caller, to_restore = object(), []
    try:
        with _lock:
            _callers.add(caller)
            for library in _threaded_libraries(len(sys.modules)):
                if library.user_api == "openmp":
                    to_restore.append((library, library.num_threads))
                else:
                    _blas_threads.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(1)
        yield
    finally:
        with _lock:
            _callers.discard(caller)
            while _blas_threads and not _callers:
                to_restore.append(_blas_threads.popitem()[1])
            for library, threads in to_restore:
                library.set_num_threads(threads)
