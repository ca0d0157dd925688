"""Compile and cache numba kernels, and prepare the arrays that they take."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from math import prod
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast
from zlib import crc32

import numpy as np
from numpy.typing import DTypeLike

from sslmc_cli.arrays import Array
from sslmc_cli.errors import RunError

try:
    import numba
    from llvmlite import binding as llvm
    from numba import config, njit
except Exception as error:  # ImportError for a NumPy that is too new, OSError for a broken LLVM
    raise RunError(
        f"numba does not import ({error}); install sslmc again, to get one that suits NumPy"
    ) from None
if config.DISABLE_JIT:
    raise RunError("the solvers must be compiled, so unset NUMBA_DISABLE_JIT")

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64  # bytes
# An edit to any solver changes this, and so gives the cached kernels new names.
CHECKSUM = crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def _target() -> tuple[object, ...]:
    """Return what decides a kernel's machine code, beside its source and its arguments' types."""
    features = ""
    with suppress(RuntimeError):  # LLVM cannot list them on every platform
        features = llvm.get_host_cpu_features().flatten()
    asked_for = config.CPU_NAME, config.CPU_FEATURES, bool(config.ENABLE_AVX)
    return (
        numba.__version__,
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        features,
        asked_for,
    )


def _layout(value: Any) -> object:
    """Return a key that differs wherever numba's type does. numba.typeof takes up to 1 ms."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_layout, value)
    return type(value)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, at its first call with each kind of arguments."""
    by_layout: dict[object, Callable[..., Any]] = {}
    for_types = cache(partial(_compiled, function))

    def call(*arguments: Any) -> Any:
        if (layout := _layout(arguments)) not in by_layout:
            by_layout[layout] = for_types(str(numba.typeof(arguments)))
        return by_layout[layout](*arguments)

    return cast(Function, call)


def _compiled(source: Callable[..., Any], types: str) -> Callable[..., Any]:
    """Return the compiled kernel for these argument types, cached on disk if that is writable.

    numba numbers the variants of one name without a lock, so two processes can claim one file for
    different code. Each variant therefore gets a separate name. That name also changes with an edit
    to what the kernel calls in another file, which numba would miss.
    """
    function = FunctionType(source.__code__, source.__globals__, closure=source.__closure__)
    variant = sha256(repr((CHECKSUM, types, _target())).encode()).hexdigest()[:16]
    function.__qualname__ = f"{source.__qualname__}_{variant}"
    compiled = uncached = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled = njit(nogil=True, error_model="numpy", cache=True)(function)

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except Exception:  # a kernel itself raises nothing, so its cache is damaged or full
            with suppress(OSError):
                compiled.recompile()  # this empties the cache for the next run
            compiled = uncached
        return compiled(*arguments)

    return call


def part_of_kernel(function: Function) -> Function:
    """Mark a function for numba to inline into the kernels that call it, to save passing arrays."""
    return cast(Function, njit(forceinline=True, error_model="numpy")(function))


def argument(array: Array, dtype: DTypeLike) -> Array:
    """Return the array as a writable, C-contiguous array of this dtype, to pass to a kernel.

    numba would otherwise compile the kernel again for each dtype and layout, and for read-only
    arrays.
    """
    return np.require(array, dtype, ["C", "W"])


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """Return zeros that start on a cache line, so that no SIMD vector straddles two lines."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
