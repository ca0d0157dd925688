"""How numba compiles a kernel and keeps it, and the arrays that a kernel takes."""

from collections.abc import Callable
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numpy as np
from numpy.typing import DTypeLike

from sslmc_cli.errors import RunError
from sslmc_cli.models.arrays import Array

try:
    from numba import config, njit
except Exception as error:  # ImportError for a NumPy that is too new, OSError for a broken LLVM
    raise RunError(
        f"numba does not import ({error}); install sslmc again, to get one that suits NumPy"
    ) from None
if config.DISABLE_JIT:
    raise RunError("the solvers must be compiled, so unset NUMBA_DISABLE_JIT")

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64  # bytes
CHECKSUM = crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Python calls it. It is compiled at its first call, and kept if there is a folder for it."""
    # numba's cache would miss an edit to what it calls in another file, but not a new name.
    function.__qualname__ += f"_{CHECKSUM:x}"
    compiled = uncached = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled = njit(nogil=True, error_model="numpy", cache=True)(function)

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except Exception:  # a kernel itself raises nothing, so its cache is damaged or full
            with suppress(OSError):
                compiled.recompile()  # which empties it for the next run
            compiled = uncached
        return compiled(*arguments)

    return cast(Function, call)


def part_of_kernel(function: Function) -> Function:
    """It is compiled into its caller, which saves passing its arrays."""
    return cast(Function, njit(forceinline=True, error_model="numpy")(function))


def argument(array: Array, dtype: DTypeLike) -> Array:
    """numba compiles anew for each type and layout, and for read-only arrays. So give it one."""
    return np.require(array, dtype, ["C", "W"])


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """They start on a cache line, so that no vector of a kernel straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)
