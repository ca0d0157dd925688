"""How numba compiles a kernel and keeps it. A cache that fails costs a note and a compile."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numpy.typing import DTypeLike

from sslmc_cli.models.arrays import Array
from sslmc_cli.solvers.compiler import note, reason

Function = TypeVar("Function", bound=Callable[..., Any])

# A kernel allocates nothing, and so counts no references.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
CHECKSUM = crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))
UNWRITABLE = (
    "numba cannot write its cache, so it compiles anew in each run, for a few seconds; "
    "set NUMBA_CACHE_DIR to a folder that it can write to"
)


class _ForgivingCache(FunctionCache):
    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception as error:  # a damaged pickle can raise anything
            note(f"numba cannot read its cache ({reason(error)}), so it compiles anew")
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except Exception:  # it also reads the index, which may be damaged and beyond mending
            note(UNWRITABLE)


def kernel(function: Function) -> Function:
    """Python calls it, and it is compiled at its first call."""
    # numba's cache would miss an edit to what it calls in another file, but not a new name.
    function.__qualname__ += f"_{CHECKSUM:x}"
    compiled = njit(nogil=True, **OPTIONS)(function)
    try:
        compiled._cache = _ForgivingCache(function)  # as cache=True would, with numba's own
    except RuntimeError:  # there is no folder, neither beside this file nor in the user's home
        note(UNWRITABLE)
    return cast(Function, compiled)


def part_of_kernel(function: Function) -> Function:
    """It is compiled into its caller, which saves passing its arrays."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))


def argument(array: Array, dtype: DTypeLike) -> Array:
    """numba compiles anew for each type and layout, and for read-only arrays. So give it one."""
    return np.require(array, dtype, ["C", "W"])
