"""A kernel runs whatever becomes of its cache, and a broken numba is explained."""

import errno
import os
import sys
from collections import namedtuple
from importlib import import_module

import numba
import numpy as np
import pytest
from numba.core import event
from support import sslmc

from sslmc_cli.solvers import compiler


@pytest.fixture
def new_run(tmp_path, monkeypatch):
    """Define a kernel anew and call it, as a run does. Returns whether it had to be compiled."""
    source = "from sslmc_cli.solvers.compiler import kernel\n@kernel\ndef double(x): return 2 * x\n"
    (tmp_path / "doubling.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def run(x=21):
        sys.modules.pop("doubling", None)
        with event.install_recorder("numba:compile") as compiles:
            assert import_module("doubling").double(x) == 2 * x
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


def test_processes_that_race_for_the_cache_keep_their_own_kernels(new_run, tmp_path):
    """Both find no index, and the one whose code is written first has its index written last."""
    new_run(21)
    indexes = {file: file.read_bytes() for file in tmp_path.rglob("*.nbi")}
    for file in indexes:
        file.unlink()
    new_run(0.25)
    for file, content in indexes.items():
        file.write_bytes(content)
    assert [new_run(21), new_run(0.25)] == [False, False]


def test_another_processor_gets_another_file_in_a_shared_cache(new_run, tmp_path, monkeypatch):
    new_run()
    monkeypatch.setattr(compiler.llvm, "get_host_cpu_name", lambda: "another")
    new_run()
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


def test_arguments_of_one_layout_have_one_type():
    square, pair = np.zeros((2, 2)), namedtuple("pair", "a b")
    values = [1, 1.0, True, None, np.float32(1), square, square.T, square[0], square[:, 0]]
    values += [square.astype(np.float32), np.broadcast_to(square, (2, 2)), np.ones((3, 3))]
    values += [(1, value) for value in values] + [pair(1, value) for value in values]
    pairs = {(compiler._layout(value), str(numba.typeof(value))) for value in values}
    assert len(pairs) == len(dict(pairs))
