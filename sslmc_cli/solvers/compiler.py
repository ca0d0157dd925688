"""Whether and when numba (the [fast] extra) is used. Only the kernels' own files import it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numpy as np
from numpy.typing import DTypeLike

from sslmc_cli.errors import printable
from sslmc_cli.models.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# Importing numba and compiling a kernel take about this long, so a shorter run is better without.
PATIENCE_SECONDS = 1.5
CACHE_LINE = 64  # bytes

NO_CACHE = (
    "numba has no folder that it can write to, so it compiles anew in each run, for a few seconds; "
    "set NUMBA_CACHE_DIR to give it one"
)

_spent_in_numpy = 0.0


@cache
def failure() -> str | None:
    """Why numba is installed in vain, if it is. Asking imports it, which takes half a second."""
    if not find_spec("numba"):
        return None
    try:
        from numba import config
    except Exception as error:  # ImportError for a NumPy too new, OSError for a broken LLVM, …
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        return f"numba does not import ({printable(reason)}), so this runs without it, more slowly"
    if config.DISABLE_JIT:
        return "NUMBA_DISABLE_JIT is set, so this runs without numba, more slowly"
    return None


@cache
def can_cache() -> bool:
    """Whether numba has a folder to write to: beside this file, or in the user's home."""
    from numba import njit

    try:
        njit(cache=True)(is_worth_starting)  # looks for the folder, and compiles nothing
    except RuntimeError:
        return False
    return True


@cache
def _sources_checksum() -> int:
    return crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile it when it is first called. It may allocate nothing, and so counts no references."""
    from numba import njit

    # numba's cache would miss an edit to what it calls in another file, but not a new name.
    function.__qualname__ += f"_{_sources_checksum():x}"
    compiled = njit(cache=can_cache(), nogil=True, error_model="numpy", _nrt=False)(function)
    return cast(Function, compiled)


def part_of_kernel(function: Function) -> Function:
    """It is compiled into its caller, which saves passing its arrays."""
    from numba import njit

    return cast(Function, njit(forceinline=True, error_model="numpy", _nrt=False)(function))


def argument(array: Array, dtype: DTypeLike) -> Array:
    """numba compiles anew for each type and layout, and for read-only arrays. So give it one."""
    return np.require(array, dtype, ["C", "W"])


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """They start on a cache line, so that no vector straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


def is_worth_starting() -> bool:
    """For a kernel that gives the same bits as NumPy, and can therefore take over at any time."""
    return _spent_in_numpy >= PATIENCE_SECONDS and _starts()


@cache
def _starts() -> bool:
    """The run's notes are printed by now, and this may be a worker, so trouble is logged."""
    if not find_spec("numba"):
        return False
    if trouble := failure() or (None if can_cache() else NO_CACHE):
        logging.getLogger(__name__).warning("note: %s", trouble)
    return not failure()


@contextmanager
def instead_of_a_kernel() -> Iterator[None]:
    """Count the time that NumPy spends on such a kernel's work."""
    global _spent_in_numpy
    start = time.thread_time()
    yield
    _spent_in_numpy += time.thread_time() - start
