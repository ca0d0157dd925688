"""What is sent to a worker: each large array once, and a user's function with its code.

A worker cannot import a notebook, or a file elsewhere.
"""

import copyreg
import linecache
import marshal
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distributions
from io import BytesIO
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
import numpy as np

from sslmc_cli.errors import RuleError
from sslmc_cli.user_function import UserFunction

LARGE_ARRAY_BYTES = 1 << 16

_registry_lock = threading.Lock()
_pickles: WeakKeyDictionary[UserFunction, bytes] = WeakKeyDictionary()


def _code_with_source(code: bytes, file: str, lines: list[str]) -> CodeType:
    """Unmarshal a code object, and cache its source lines so that tracebacks can show them."""
    if lines:
        linecache.cache[file] = (0, None, lines, file)  # with no time, it is never found stale
    return marshal.loads(code)


class _Pickler(cloudpickle.Pickler):
    """A pickler that sends each code object with its file's name and source, for tracebacks.

    cloudpickle alone drops the file's name, and a worker may not have the file.
    """

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            file = value.co_filename
            return _code_with_source, (marshal.dumps(value), file, linecache.getlines(file))
        return super().reducer_override(value)


@cache
def _installed_in(folder: Path) -> set[str]:
    """Return the top-level names that an installer put in a folder, as by pip install --target."""
    records = (package.read_text("RECORD") or "" for package in distributions(path=[str(folder)]))
    return {line.split(",")[0].split("/")[0] for record in records for line in record.splitlines()}


def is_local(module: ModuleType | None) -> bool:
    """Return whether a module is a user's Python file, and not part of an installed package."""
    if module is None:
        return False
    file, package = vars(module).get("__file__"), module.__name__.partition(".")[0]
    if not isinstance(file, str) or package == "sslmc_cli" or package in sys.stdlib_module_names:
        return False
    path = Path(file)
    if path.suffix != ".py" or {"site-packages", "dist-packages"} & set(path.parts):
        return False
    return not any(entry.name in _installed_in(entry.parent) for entry in (path, *path.parents))


@contextmanager
def _local_modules_by_value() -> Iterator[None]:
    """Make cloudpickle send the user's modules whole, and not by name, inside this block.

    A worker may lack them, and a fresh import would lose what the user has set in them.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    local = [
        module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and name == module.__name__ and name not in registered
        if is_local(module)
    ]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def _reduce_user_function(user: UserFunction) -> tuple[Any, ...]:
    """Tell pickle how to send a user's function with its code. Raise RuleError if it cannot.

    The function is pickled once, and the bytes are reused.
    """
    if user not in _pickles:
        try:
            with _registry_lock, _local_modules_by_value():
                _Pickler(pickled := BytesIO()).dump(user.function)
        except Exception as error:
            raise RuleError(
                f"{user} cannot be sent to a worker ({error}); run it with one job"
            ) from None
        _pickles[user] = pickled.getvalue()
    return _unpickle_user_function, (user.role, user.name, _pickles[user])


def _unpickle_user_function(role: str, name: str, function: bytes) -> UserFunction:
    """Rebuild a user's function on a worker. If that fails, return one that raises the error.

    An error during unpickling would look like a dead worker, so it waits for the first call.
    """
    try:
        return UserFunction(role, name, pickle.loads(function))
    except Exception as error:
        failure = error

    def raise_failure(*arguments: Any) -> Any:
        raise failure

    vars(raise_failure)["__sklearn_clone__"] = raise_failure  # an estimator is cloned first
    return UserFunction(role, name, raise_failure)


copyreg.pickle(UserFunction, _reduce_user_function)


def check_sendable(value: object) -> None:
    """Raise RuleError if the value holds a user's function that cannot be pickled.

    No array is copied.
    """
    cloudpickle.dumps(value, buffer_callback=lambda array: None)


class SharedArrays:
    """Pickles calls so that each large array is sent only once.

    share(array) sends an array, and returns its handle.
    """

    def __init__(self, share: Callable[[np.ndarray], Any]) -> None:
        self._share = share
        self._shared: dict[tuple[int, int], tuple[np.ndarray, Any]] = {}

    def pickled(self, call: Callable[[], Any]) -> tuple[bytes, list[Any]]:
        """Pickle a call without its large arrays. Return the bytes, and those arrays' handles."""
        handles = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            """Return True to pickle a small buffer in line, or share a large one by its handle."""
            array = np.frombuffer(buffer.raw(), np.uint8)
            if array.size < LARGE_ARRAY_BYTES:
                return True
            address = array.ctypes.data, array.size  # no other array has it, while this one is kept
            if address not in self._shared:
                self._shared[address] = array, self._share(array)
            handles.append(self._shared[address][1])
            return False

        return cloudpickle.dumps(call, buffer_callback=is_small), handles
