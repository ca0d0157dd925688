"""The Makefile's choice of Python, tried on stand-ins that only act as the real ones would."""

import os
import shutil
import subprocess

import pytest
from support import ROOT

OLD = '#!/bin/sh\n[ "$1" = -V ] && echo Python 3.9.2 || exit 1\n'
NEW = """#!/bin/sh
[ "$2" = venv ] || exit 0
mkdir -p $3/bin
for tool in python pip sslmc; do cp $0 $3/bin/$tool; done
"""


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_too_old_a_python_is_named_and_another_mends_it(tmp_path):
    def make(*arguments):
        command = ["make", "-f", ROOT / "Makefile", "verify", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=env)

    env = {"PATH": os.environ["PATH"]}
    files = {
        "old": OLD,
        "new": NEW,
        ".venv/bin/python": OLD,
        "mine/notes": "",
        "pyproject.toml": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    assert "needs Python 3.11 or newer, and ./old is Python 3.9.2" in make("PYTHON=./old").stderr
    assert make("PYTHON=./new").returncode == 0
    assert make("PYTHON=./old").stdout == ".venv/bin/sslmc verify\n"  # a good one is kept
    assert "Delete it, or name another" in make("PYTHON=./new", "VENV=mine").stderr
    assert (tmp_path / "mine/notes").exists()
