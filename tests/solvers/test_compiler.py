"""numba is an extra: a run works where it is broken, or cannot cache, and starts it only if due."""

import errno
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numba
import pytest

from sslmc_cli.solvers import compiler
from sslmc_cli.solvers.kernels import UNWRITABLE

START = """
import sys, sslmc_cli
from sslmc_cli.solvers import compiler
def run(K): sslmc_cli.run({"K": K, "delta": 1, "l": 5, "nRep": 100})
"""


def python(code, folder):
    """Its messages. Packages in the folder come first."""
    command = [sys.executable, "-c", START + code]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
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
compiler.ADDITIONS_BEFORE_NUMBA = 0
run(5), run(6), run(9)
"""
    # Once for averaged ties, and once for random ones.
    assert python(code, tmp_path).count("does not import (OSError: no libllvmlite.so)") == 2


def test_a_numba_without_a_part_that_the_kernels_use_leaves_the_work_to_numpy(tmp_path):
    code = "import numba.core.cgutils as inner\ndel inner.get_item_pointer\nrun(9)"
    assert python(code, tmp_path).count("numba cannot compile") == 1


def test_the_kernel_starts_once_numpy_has_worked_long_enough(monkeypatch):
    monkeypatch.setattr(compiler, "_additions", 0)
    assert not compiler.is_worth_starting(compiler.ADDITIONS_BEFORE_NUMBA - 1)
    assert compiler.is_worth_starting(1)


@pytest.fixture
def new_run(tmp_path, monkeypatch, caplog):
    """Define a kernel anew and call it, as a run does. Returns the kernel's stats and the notes."""
    source = "from sslmc_cli.solvers.kernels import kernel\n@kernel\ndef double(x): return 2 * x\n"
    (tmp_path / "doubling.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def run():
        sys.modules.pop("doubling", None)
        compiler.note.cache_clear()
        caplog.clear()
        double = import_module("doubling").double
        assert double(21) == 42
        return double.compiled.stats, caplog.messages

    return run


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_costs_one_note_and_one_compile(new_run, suffix, kept):
    (file,) = Path(new_run()[0].cache_path).glob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    _, (note,) = new_run()
    assert note.startswith("note: numba cannot read its cache")
    stats, notes = new_run()
    assert stats.cache_hits
    assert not notes


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_failed_write_costs_a_note(new_run, monkeypatch, is_damaged):
    def full_disk(*files):
        raise OSError(errno.ENOSPC, "No space left on device")

    if is_damaged:
        next(Path(new_run()[0].cache_path).glob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr(os, "replace", full_disk)
    assert new_run()[1][-1] == f"note: {UNWRITABLE}"


def test_kernels_need_no_folder_for_their_cache(new_run, tmp_path, monkeypatch):
    """Files stand in the folders' places, which stops even the superuser."""
    (blocked := tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    assert new_run()[1] == [f"note: {UNWRITABLE}"]
