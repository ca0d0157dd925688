"""Say how far some work has come: as rich's bar in a terminal, and elsewhere as a line of text."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, Protocol

from sslmc_cli.errors import printable

REPEAT_SECONDS = 0.25
QUIET_SECONDS = 2.0  # a shorter run shows nothing
FIRST_LINE_SECONDS, LONGEST_GAP_SECONDS = 5.0, 60.0  # in a log


class ReportProgress(Protocol):
    def __call__(self, done: float, left: float, count: str = "", /) -> None:
        """Report the work done and left, in any one unit, and a text like "3 of 20 fits"."""


def _clock(seconds: float) -> timedelta:
    """Round seconds to a timedelta, which prints as H:MM:SS."""
    return timedelta(seconds=round(min(seconds, 1e12)))


class Display:
    """One command's progress. A thread shows it regularly, whether or not reports come."""

    def __init__(self, name: str) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task(printable(name), total=None, status="", count="")
        self.lock, self._next_line = threading.RLock(), FIRST_LINE_SECONDS

    def begin(self, name: str) -> None:
        """Start the progress again from zero, for the command's next step."""
        self._bar.reset(self._task, description=printable(name), total=0, status="", count="")

    def report(self, done: float, left: float, count: str = "") -> None:
        """Record the work done and the work left, for the next time that progress is shown."""
        self._bar.update(self._task, completed=done, total=done + left + 1e-9, count=count)

    def status(self, elapsed: float) -> str:
        """Return the line of progress: the share done and time left, or else the time so far."""
        (task,) = self._bar.tasks
        count = f" ({task.fields['count']})" if task.fields["count"] else ""
        if not (task.completed and task.time_remaining):
            return f"{task.description}: still working after {_clock(elapsed)}{count}"
        percent, time_left = min(task.percentage, 99), _clock(task.time_remaining)
        return f"{task.description}: {percent:.0f}% done, about {time_left} left{count}"

    def on_stderr(self, elapsed: float, say: Callable[[str], None]) -> None:
        """Redraw the bar if standard error is a terminal. Otherwise say a line, ever less often."""
        with self.lock, suppress(OSError):  # the terminal may have gone
            if sys.stderr.isatty():
                self._bar.start()
                self._bar.update(self._task, status=self.status(elapsed), refresh=True)
            elif elapsed >= self._next_line:
                say(self.status(elapsed))
                self._next_line = elapsed + min(elapsed, LONGEST_GAP_SECONDS)

    def hide(self) -> None:
        """Erase the bar so that text can be printed. It comes back once the lock is free."""
        if self._bar.live.is_started:
            with suppress(OSError):
                self._bar.stop()

    @contextmanager
    def shown(self, show: Callable[[float], None]) -> Iterator[None]:
        """Call show(seconds so far) a few times a second, until the work ends."""
        ended, start = threading.Event(), self._bar.get_time()

        def repeat() -> None:
            """Call show at short intervals until the work ends, once the quiet start is over."""
            while not ended.wait(REPEAT_SECONDS):
                if (elapsed := self._bar.get_time() - start) >= QUIET_SECONDS:
                    show(elapsed)

        thread = threading.Thread(target=repeat, name="sslmc progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            self.hide()


@contextmanager
def below_the_cell(name: str) -> Iterator[ReportProgress]:
    """Show a line of progress below a notebook's cell, and yield the function to report to.

    rich's bar would need ipywidgets there.
    """
    display, lines = Display(name), list[Any]()

    def show(elapsed: float) -> None:
        """Update the notebook's line of progress, or create it on the first call."""
        text = {"text/plain": display.status(elapsed)}
        if lines:
            lines[0].update(text, raw=True)
        else:
            lines.append(sys.modules["IPython.display"].display(text, raw=True, display_id=True))

    try:
        with display.shown(show):
            yield display.report
    finally:
        for line in lines:
            line.update({"text/plain": ""}, raw=True)
