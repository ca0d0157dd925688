"""Pickle a user's function so that its traceback reads the same on a worker."""

import linecache
import marshal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle


def _code_with_source(code: bytes, file: str, lines: list[str]) -> CodeType:
    if lines:
        linecache.cache[file] = (0, None, lines, file)  # with no time, it is never found stale
    return marshal.loads(code)


class _Pickler(cloudpickle.Pickler):
    """cloudpickle alone drops the file's name, and a worker may not have the file."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            file = value.co_filename
            return _code_with_source, (marshal.dumps(value), file, linecache.getlines(file))
        return super().reducer_override(value)


def with_source(function: object) -> bytes:
    _Pickler(pickled := BytesIO()).dump(function)
    return pickled.getvalue()


def _is_local(module: ModuleType) -> bool:
    """Whether it is a user's own Python file, and not an installed package."""
    file, package = vars(module).get("__file__"), module.__name__.partition(".")[0]
    if not isinstance(file, str) or package in ("sslmc_cli", *sys.stdlib_module_names):
        return False
    return file.endswith(".py") and not {"site-packages", "dist-packages"} & set(Path(file).parts)


@contextmanager
def local_modules_by_value() -> Iterator[None]:
    """A worker may lack them, and a fresh import would lose what the user has set in them."""
    already = cloudpickle.list_registry_pickle_by_value()
    local = [
        module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and name == module.__name__ and name not in already
        if _is_local(module)
    ]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)
