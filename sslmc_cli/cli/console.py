"""Results go to standard output; progress and notes go to standard error."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from sslmc_cli.errors import printable
from sslmc_cli.runner.progress import ReportProgress, TimeEstimate, repeating

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 1.0  # a shorter run shows no bar
FIRST_LINE_SECONDS, LONGEST_GAP_SECONDS = 5.0, 60.0

# Why results could not be printed, unless their reader had merely seen enough.
output_failures: list[str] = []


class _Display:
    """One bar in a terminal; elsewhere a plain line now and then, at growing intervals."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.works: list[tuple[str, TimeEstimate]] = []  # nested; the innermost is shown
        self._bar: Progress | None = None
        self._next_line, self._gave_estimate = 0.0, False

    def begin(self, name: str, estimate: TimeEstimate) -> None:
        with self.lock:
            if not self.works:
                self._next_line, self._gave_estimate = FIRST_LINE_SECONDS, False
            self.works.append((printable(name), estimate))

    def end(self) -> None:
        with self.lock:
            self.works.pop()
            self.hide_bar()

    def show(self) -> None:
        with self.lock:
            (name, estimate), elapsed = self.works[-1], self.works[0][1].elapsed
            if sys.stderr.isatty():
                if elapsed >= QUIET_SECONDS:
                    self._show_bar(name, estimate)
                return
            has_estimate = estimate.expected_end is not None
            is_first_estimate = has_estimate and not self._gave_estimate
            if elapsed >= (FIRST_LINE_SECONDS if is_first_estimate else self._next_line):
                shown = estimate if has_estimate else self.works[0][1]  # whose clock began first
                complain(f"{name}: {shown.status}")
                self._next_line = elapsed + min(elapsed, LONGEST_GAP_SECONDS)
                self._gave_estimate |= has_estimate

    def _show_bar(self, name: str, estimate: TimeEstimate) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        with suppress(OSError):  # the terminal has gone
            if self._bar is None:
                self._bar = Progress(
                    TextColumn("{task.description}", markup=False),
                    BarColumn(),
                    TextColumn("{task.fields[status]}"),
                    console=Console(stderr=True),
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._bar.add_task(name, total=1, status=estimate.status)
                self._bar.start()
            (task,) = self._bar.task_ids
            self._bar.update(
                task, description=name, completed=estimate.share, status=estimate.status
            )

    def hide_bar(self) -> None:
        if self._bar is not None:
            with suppress(OSError):
                self._bar.stop()
            self._bar = None


_display = _Display()


def _print(text: str, stream: TextIO) -> None:
    """A stream that is closed or full costs no result: the rest of its text is dropped."""
    with _display.lock:
        _display.hide_bar()
        try:
            print(printable(text), file=stream, flush=True)
        except OSError as error:
            if stream is sys.stdout and not isinstance(error, BrokenPipeError):
                output_failures.append(str(error.strerror))
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())


def say(text: str = "") -> None:
    _print(text, sys.stdout)


def complain(text: str) -> None:
    _print(text, sys.stderr)


def say_note(text: str) -> None:
    complain(f"note: {text}")


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from sslmc_cli.tables.table import aligned

    for line in aligned([header, *rows]):
        say(line)


@contextmanager
def progress(name: str) -> Iterator[ReportProgress]:
    """Yields report(done, left), in any one unit; the first report starts its clock.

    It speaks whether or not reports come. Inside another, it takes over until it ends.
    """
    estimate = TimeEstimate()

    def report(done: float, left: float, count: str = "") -> None:
        with _display.lock:
            estimate.report(done, left, count)
            _display.show()

    _display.begin(name, estimate)
    try:
        with repeating(_display.show):
            yield report
    finally:
        _display.end()
