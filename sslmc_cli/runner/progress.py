"""Say how far some work has come, also while one long step of it reports nothing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from html import escape
from typing import Any, Protocol

REPEAT_SECONDS = 0.25
SETTLING_SECONDS = 2  # the first small step mostly measures how long it takes to start

QUIET_SECONDS = 2.0  # a shorter run shows nothing


class ReportProgress(Protocol):
    def __call__(self, done: float, left: float, count: str = "", /) -> None:
        """The work done and the work left, in any one unit, and perhaps "3 of 20 fits"."""


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(min(seconds, 1e12)))


class TimeEstimate:
    """The time left, by the speed of the work since it was first reported."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now, self._start = now, now()
        self._first_report: float | None = None
        self.expected_end: float | None = None
        self._count = ""

    def report(self, done: float, left: float, count: str = "") -> None:
        now, self._count = self._now(), f" ({count})" if count else ""
        if self._first_report is None:
            self._first_report = now
        taken = now - self._first_report
        if done > 0 and (done >= left / 10 or taken > SETTLING_SECONDS):
            self.expected_end = now + left * taken / done

    @property
    def elapsed(self) -> float:
        return self._now() - self._start

    @property
    def seconds_left(self) -> float:
        return 0 if self.expected_end is None else self.expected_end - self._now()

    @property
    def share(self) -> float | None:
        """Of the whole time, the part that has passed. None while nothing says how long it is."""
        left = self.seconds_left
        return self.elapsed / (self.elapsed + left) if left > 0 else None

    @property
    def status(self) -> str:
        if (share := self.share) is None:
            late = ", which is longer than expected" if self.seconds_left < -10 else ""
            return f"still working after {_clock(self.elapsed)}{late}{self._count}"
        return f"{min(share, 0.99):.0%} done, about {_clock(self.seconds_left)} left{self._count}"


@contextmanager
def repeating(action: Callable[[], None]) -> Iterator[None]:
    """Call this a few times a second, from a thread, until the work ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(REPEAT_SECONDS):
            action()

    thread = threading.Thread(target=repeat, name="sslmc progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


@contextmanager
def notebook_progress(name: str) -> Iterator[ReportProgress]:
    if not _is_in_notebook():
        yield lambda *work: None
        return
    estimate, said = TimeEstimate(), ""
    handle: Any = None

    def show() -> None:
        nonlocal handle, said
        text, share = f"{name}: {estimate.status}", estimate.share
        if estimate.elapsed < QUIET_SECONDS or text == said:
            return
        bar = "<progress>" if share is None else f'<progress value="{share:.3f}">'
        forms = {"text/plain": text, "text/html": f"{bar}</progress> {escape(text)}"}
        if handle:
            handle.update(forms, raw=True)
        else:
            handle = sys.modules["IPython.display"].display(forms, raw=True, display_id=True)
        said = text

    try:
        with repeating(show):
            yield estimate.report
    finally:
        if handle:
            handle.update({"text/plain": "", "text/html": ""}, raw=True)
