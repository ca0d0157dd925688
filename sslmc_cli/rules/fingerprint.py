"""Tell whether a user's function is still the same, so that its checkpoints can be trusted."""

from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType

import numpy as np

# Their versions are part of every checkpoint's identity, or they never change their results.
KNOWN_PACKAGES = {"numpy", "scipy", "sslmc_cli", "builtins", "math", "itertools", "functools"}
# With these, a function can reach what is not in its code.
WAYS_OUT = {
    *("open", "load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap"),
    *("load_npz", "DataSource", "io", "input", "eval", "exec", "__import__", "globals", "vars"),
    *("getattr", "__globals__", "__builtins__", "__dict__"),
}
PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice, np.number)


class _CannotTellError(Exception):
    pass


def _is_known(module: object) -> bool:
    return str(module).partition(".")[0] in KNOWN_PACKAGES


def _code(code: CodeType, namespace: dict[str, object], seen: list[int]) -> Iterator[object]:
    from dis import get_instructions

    imports = (step.argval for step in get_instructions(code) if step.opname == "IMPORT_NAME")
    if WAYS_OUT & set(code.co_names) or not all(map(_is_known, imports)):
        raise _CannotTellError
    yield code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_argcount
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code(constant, namespace, seen)
        else:
            yield from _facts(constant, seen)
    yield from _facts({name: namespace[name] for name in code.co_names if name in namespace}, seen)


def _function(function: FunctionType, seen: list[int]) -> Iterator[object]:
    if id(function) in seen:  # recursion
        yield seen.index(id(function))
        return
    seen.append(id(function))
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _code(function.__code__, function.__globals__, seen)
    yield from _facts([closure, function.__defaults__, function.__kwdefaults__], seen)
    yield from _facts(vars(function), seen)


def _facts(value: object, seen: list[int]) -> Iterator[object]:
    """All that decides how the value behaves."""
    yield type(value).__name__
    if isinstance(value, PLAIN):
        yield value
    elif type(value) is np.ndarray and not value.dtype.hasobject:
        yield value.shape, value.dtype, sha256(value.tobytes()).hexdigest()
    elif isinstance(value, tuple | list | dict) and _is_known(type(value).__module__):
        yield len(value)
        for item in value.items() if isinstance(value, dict) else value:
            yield from _facts(item, seen)
    elif isinstance(value, set | frozenset):
        yield sorted(repr([*_facts(item, seen)]) for item in value)
    elif isinstance(value, partial):
        yield from _facts([value.func, value.args, value.keywords], seen)
    elif isinstance(value, ModuleType) and _is_known(value.__name__):
        yield value.__name__
    elif _is_library_function(value):
        yield getattr(value, "__module__", None), getattr(value, "__name__", None)
    elif isinstance(value, FunctionType):
        yield from _function(value, seen)
    else:
        raise _CannotTellError


def _is_library_function(value: object) -> bool:
    from sys import modules

    module, name = getattr(value, "__module__", "scipy.special"), getattr(value, "__name__", "")
    is_exported = getattr(modules.get(module), name, None) is value
    return _is_known(module) and is_exported and name not in WAYS_OUT


def fingerprint(function: object) -> str | None:
    """It changes with the code, and with every value and helper that the code uses.

    None if the function reads a file, or uses a package or an object that cannot be followed.
    """
    try:
        return sha256(repr([*_facts(function, [])]).encode()).hexdigest()
    except (_CannotTellError, RecursionError, ValueError):
        return None
