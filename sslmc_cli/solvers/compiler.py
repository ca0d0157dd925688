"""Whether and when numba (the [fast] extra) is used. Only the kernels' own files import it."""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from sslmc_cli.errors import printable
from sslmc_cli.models.arrays import Array

# NumPy adds about this many scores while numba is imported and compiles a kernel.
ADDITIONS_BEFORE_NUMBA = 1_500_000_000
CACHE_LINE = 64  # bytes

_additions = 0


def reason(error: Exception) -> str:
    return printable(f"{type(error).__name__}: {error}".splitlines()[0])


@cache
def note(text: str) -> None:
    """The run's notes are printed by now, and this may be a worker, so it is logged, and once."""
    logging.getLogger(__name__).warning("note: %s", text)


@cache
def failure() -> str | None:
    """Why numba is installed in vain, if it is. Asking imports it, which takes half a second."""
    if not find_spec("numba"):
        return None
    try:
        from numba import config
    except Exception as error:  # ImportError for a NumPy too new, OSError for a broken LLVM, …
        return f"numba does not import ({reason(error)}), so this runs without it, more slowly"
    if config.DISABLE_JIT:
        return "NUMBA_DISABLE_JIT is set, so this runs without numba, more slowly"
    try:
        import_module("sslmc_cli.solvers.kernels").try_out(np.zeros(2))
    except Exception as error:
        return f"numba cannot compile ({reason(error)}), so this runs without it, more slowly"
    return None


def is_worth_starting(additions: int) -> bool:
    """Count the work at hand, for a kernel that can take over at any time with NumPy's bits."""
    global _additions
    _additions += additions
    if _additions < ADDITIONS_BEFORE_NUMBA or not find_spec("numba"):
        return False
    if trouble := failure():
        note(trouble)
    return not trouble


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """They start on a cache line, so that no vector of a kernel straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)
