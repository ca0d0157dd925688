"""numba is an extra: a run works where it is broken, or cannot cache, and starts it only if due."""

import os
import shutil
import subprocess
import sys

from support import ROOT

from sslmc_cli.solvers import compiler

START = """
import sys, sslmc_cli
from sslmc_cli.solvers import compiler
def run(K): sslmc_cli.run({"K": K, "delta": 1, "l": 5, "nRep": 100})
"""


def python(code, folder, **environment):
    """Its messages. Packages in the folder come first."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    environment = inherited | {key: str(value) for key, value in environment.items()}
    command = [sys.executable, "-c", START + code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_broken_numba_is_left_alone_until_it_is_needed_and_then_explained(tmp_path):
    (tmp_path / "numba.py").write_text("print(end='!'); raise OSError('no libllvmlite.so')")
    code = """
from contextlib import redirect_stdout
from io import StringIO
with redirect_stdout(StringIO()) as imports:
    run(5)
assert not imports.getvalue()
compiler.PATIENCE_SECONDS = 0
run(5), run(6), run(9)
"""
    # Once for averaged ties, and once for random ones.
    assert python(code, tmp_path).count("does not import (OSError: no libllvmlite.so)") == 2


def test_kernels_need_no_folder_for_their_cache(tmp_path):
    """Files stand in the folders' places, which stops even the superuser."""
    package, ignored = tmp_path / "sslmc_cli", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "sslmc_cli", package, ignore=ignored)
    (package / "solvers/__pycache__").touch()
    (home := tmp_path / "home").touch()
    code = """
from sslmc_cli.solvers import augmenting, choice, counting
print(choice.solver_for("random").advice, file=sys.stderr)
"""
    assert compiler.NO_CACHE in python(code, tmp_path, HOME=home, XDG_CACHE_HOME=home)


def test_the_kernel_starts_once_numpy_has_worked_long_enough(monkeypatch):
    monkeypatch.setattr(compiler, "_spent_in_numpy", 0.0)
    monkeypatch.setattr(compiler.time, "thread_time", iter(range(4)).__next__)
    for is_due in (False, True):
        with compiler.instead_of_a_kernel():
            pass
        assert compiler.is_worth_starting() == is_due
