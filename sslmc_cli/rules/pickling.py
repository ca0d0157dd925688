"""Pickle a user's function so that its traceback reads the same on a worker."""

import linecache
import marshal
from io import BytesIO
from types import CodeType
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
