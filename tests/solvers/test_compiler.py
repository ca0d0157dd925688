"""A kernel runs whatever becomes of its cache, and a broken numba is explained."""

import errno
import os
import sys
from importlib import import_module

import numba
import pytest
from numba.core import event
from support import sslmc


@pytest.fixture
def new_run(tmp_path, monkeypatch):
    """Define a kernel anew and call it, as a run does. Returns whether it had to be compiled."""
    source = "from sslmc_cli.solvers.compiler import kernel\n@kernel\ndef double(x): return 2 * x\n"
    (tmp_path / "doubling.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def run():
        sys.modules.pop("doubling", None)
        with event.install_recorder("numba:compile") as compiles:
            assert import_module("doubling").double(21) == 42
        return bool(compiles.buffer)

    return run


def test_kernels_need_no_folder_for_their_cache(new_run, tmp_path, monkeypatch):
    """Files stand in the folders' places, which stops even the superuser."""
    (blocked := tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    assert [new_run(), new_run()] == [True, True]


def test_a_broken_numba_gives_one_error_once_it_is_needed(tmp_path):
    (tmp_path / "numba.py").write_text("raise OSError('no libllvmlite.so')")
    (tmp_path / "x.yaml").write_text("K: [3, 5, 9]\ndelta: 1\nl: 5\nnRep: 100")
    done = sslmc("run", "x.yaml", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("error")) == (1, 1)
    assert done.stderr.startswith("error: numba does not import (no libllvmlite.so)")


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_mended(new_run, tmp_path, suffix, kept):
    assert [new_run(), new_run()] == [True, False]
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert [new_run(), new_run(), new_run()][::2] == [True, False]


def test_a_full_disk_costs_a_compile(new_run, monkeypatch):
    def full_disk(*files):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full_disk)
    assert [new_run(), new_run()] == [True, True]
