"""`--rules FILE.py`: the one place where sslmc runs code that a user names."""

import sys
import traceback
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from sslmc_cli.errors import InputError
from sslmc_cli.experiments.methods import BUILT_IN_NAMES, MethodRegistry
from sslmc_cli.rules.user_classifier import Classifier, is_classifier_like
from sslmc_cli.runner.pickling import is_local


def _module_name(path: Path) -> str:
    """Return the name that an import would give a file, or a hashed one if that is taken."""
    namesake = sys.modules.get(path.stem)
    if path.stem.isidentifier() and (
        not namesake or getattr(namesake, "__file__", None) == str(path)
    ):
        return path.stem
    return f"sslmc_rules_{sha256(bytes(path)).hexdigest()[:8]}"


def _load(file: Path) -> ModuleType:
    """Run a --rules file, and return it as a module. Raise InputError if it fails.

    The module is put in sys.modules, where numba's cache, dataclasses and pickle look it up.
    """
    if not file.is_file():
        raise InputError(f"--rules {file}: no such file")
    path = file.resolve()
    sys.path.insert(0, str(path.parent))  # as for a script: it imports its neighbours
    module = ModuleType(_module_name(path))
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        # From its text, since a .pyc file can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(path):
            frames = frames.tb_next
        trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise InputError(f"--rules {file} failed:\n{trace}") from None
    return module


def registry_of(files: Iterable[Path]) -> MethodRegistry:
    """Run the files, and collect their functions and classifiers by name. A later file wins."""
    functions: dict[str, Any] = {}
    imported: set[str] = set()
    for file in files:
        module = _load(file)
        for name, value in vars(module).items():
            defined_in = getattr(value, "__module__", None) or ""
            # As by `from numpy.random import random`, which is not meant as a chooser.
            is_from_library = callable(value) and not is_local(sys.modules.get(defined_in))
            if is_from_library and name in BUILT_IN_NAMES:
                continue
            if callable(value) or is_classifier_like(value):
                functions[name] = value
                is_estimator = is_classifier_like(value) and not isinstance(value, type)
                if defined_in != module.__name__ and not is_estimator:
                    imported.add(name)
            if isinstance(value, Classifier) and value.name:  # a manifest has this name
                functions[" ".join(str(value.name).split())] = value
    return MethodRegistry(functions, imported=imported)
