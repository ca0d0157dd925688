"""Redirected output is UTF-8, whatever the system's code page. A terminal keeps its own."""

import sys
from io import BytesIO, TextIOWrapper

import pytest

from sslmc_cli import cli
from sslmc_cli.cli.console import complain, say


@pytest.mark.parametrize(
    ("is_terminal", "expected"), [(False, "−δé\n".encode()), (True, b"\\u2212\\u03b4\xe9\n")]
)
def test_redirected_output_is_utf_8(monkeypatch, is_terminal, expected):
    class Target(BytesIO):
        def isatty(self):
            return is_terminal

    out, err = (TextIOWrapper(Target(), "cp1252", newline="\n") for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        patch.setattr(sys, "stderr", err)
        patch.setattr(cli, "app", lambda: (say("−δé"), complain("−δé")))
        with pytest.raises(SystemExit):
            cli.main()
    assert out.buffer.getvalue() == err.buffer.getvalue() == expected
