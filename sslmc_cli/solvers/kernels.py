"""How numba compiles a kernel and keeps it. A cache that fails costs a note and a compile."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numpy as np
from numba import njit
from numpy.typing import DTypeLike

from sslmc_cli.models.arrays import Array
from sslmc_cli.solvers.compiler import note, reason
from sslmc_cli.solvers.simd import load, store

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
CHECKSUM = crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))
UNWRITABLE = (
    "numba cannot write its cache, so it compiles anew in each run, for a few seconds; "
    "set NUMBA_CACHE_DIR to a folder that it can write to"
)


class _Kernel:
    """A kernel itself raises nothing, so an error comes from its cache, or from compiling it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.uncached = njit(nogil=True, **OPTIONS)(function)
        try:
            self.compiled = njit(nogil=True, cache=True, **OPTIONS)(function)
        except RuntimeError:  # there is no folder, neither beside this file nor in the user's home
            note(UNWRITABLE)
            self.compiled = self.uncached

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.compiled(*arguments)
        except Exception as error:  # a damaged pickle can raise anything
            trouble = f"numba cannot read its cache ({reason(error)}), so it compiles anew"
            if isinstance(error, OSError):
                trouble = UNWRITABLE
            else:
                with suppress(OSError):
                    self.compiled.recompile()  # which empties the cache
        try:
            result = self.compiled(*arguments)
        except Exception:
            trouble, self.compiled = UNWRITABLE, self.uncached
            result = self.compiled(*arguments)
        note(trouble)
        return result


def kernel(function: Function) -> Function:
    """Python calls it, and it is compiled at its first call."""
    # numba's cache would miss an edit to what it calls in another file, but not a new name.
    function.__qualname__ += f"_{CHECKSUM:x}"
    return cast(Function, _Kernel(function))


def part_of_kernel(function: Function) -> Function:
    """It is compiled into its caller, which saves passing its arrays."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))


def argument(array: Array, dtype: DTypeLike) -> Array:
    """numba compiles anew for each type and layout, and for read-only arrays. So give it one."""
    return np.require(array, dtype, ["C", "W"])


@part_of_kernel
def _double(values: Array) -> None:
    store(values, (0,), load(values, (0,), 2) + load(values, (0,), 2))


@kernel
def try_out(values: Array) -> None:
    """Uses, on two values, what numba does not promise to keep: these options, and simd.py."""
    _double(values)
