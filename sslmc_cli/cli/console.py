"""Results go to standard output; progress and notes go to standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from sslmc_cli.errors import printable

QUIET_SECONDS = 1.0  # a shorter run shows no progress
FIRST_LINE_SECONDS, LONGEST_GAP_SECONDS = 5.0, 300.0


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def complain(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Plain columns that are never wrapped or cut, so they read the same in a log."""
    lines = [[printable(text).replace("\n", " ") for text in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def progress(name: str) -> Iterator[Callable[[float, float], None]]:
    """A bar in a terminal; elsewhere a plain line now and then, at growing intervals."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}"),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(printable(name), total=1, status="")
    start, next_line = time.monotonic(), FIRST_LINE_SECONDS

    def report(done: float, left: float) -> None:
        nonlocal next_line
        elapsed = time.monotonic() - start
        if not done or elapsed < QUIET_SECONDS:
            return
        share, remaining = (
            done / (done + left),
            timedelta(seconds=round(min(elapsed * left / done, 1e12))),
        )
        status = f"{share:.0%} done, about {remaining} left"
        if sys.stderr.isatty():
            bar.start()
            bar.update(task, completed=share, status=status)
        elif elapsed >= next_line:
            complain(f"{name}: {status}")
            next_line = elapsed + min(elapsed, LONGEST_GAP_SECONDS)

    try:
        yield report
    finally:
        if sys.stderr.isatty():
            bar.stop()
