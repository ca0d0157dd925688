"""Results go to standard output; progress and notes go to standard error."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TextIO

from sslmc_cli.errors import printable
from sslmc_cli.runner.progress import Display, ReportProgress

# Why results could not be printed, unless their reader had merely seen enough.
output_failures: list[str] = []


_displays: list[Display] = []  # the running command's progress, if a command is running


def _print(text: str, stream: TextIO) -> None:
    """Print a line clear of the progress bar, and never fail for a closed or full stream.

    After such a failure the rest of that stream's text is dropped, so the command still writes its
    files.
    """
    with _displays[-1].lock if _displays else nullcontext():
        for display in _displays:
            display.hide()
        try:
            print(printable(text), file=stream, flush=True)
        except OSError as error:
            if stream is sys.stdout and not isinstance(error, BrokenPipeError):
                output_failures.append(str(error.strerror))
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())


def say(text: str = "") -> None:
    """Print a line of results on standard output."""
    _print(text, sys.stdout)


def complain(text: str) -> None:
    """Print a line on standard error: an error, a note or progress."""
    _print(text, sys.stderr)


def say_note(text: str) -> None:
    """Print a note on standard error."""
    complain(f"note: {text}")


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a header and rows in aligned columns, on standard output."""
    from sslmc_cli.result_table import aligned

    for line in aligned([header, *rows]):
        say(line)


@contextmanager
def showing_progress(command: str) -> Iterator[None]:
    """Show the named command's progress on standard error, until this block ends."""
    _displays.append(display := Display(command))
    try:
        with display.shown(lambda elapsed: display.on_stderr(elapsed, complain)):
            yield
    finally:
        _displays.pop()


def begin_step(name: str) -> ReportProgress:
    """Restart the progress display under this name, and return the function to report to."""
    _displays[-1].begin(name)
    return _displays[-1].report
