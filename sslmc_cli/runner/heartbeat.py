"""Say how far some work has come, also while one long step of it reports nothing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Protocol

BEAT_SECONDS = 0.25
SETTLING_SECONDS = 2  # the first small step mostly measures how long it takes to start


class Tell(Protocol):
    def __call__(self, done: float, left: float, count: str = "", /) -> None:
        """The work done and the work left, in any one unit, and perhaps "3 of 20 fits"."""


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(min(seconds, 1e12)))


class Pace:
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
def beating(beat: Callable[[], None]) -> Iterator[None]:
    """Call this a few times a second, from a thread, until the work ends."""
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(BEAT_SECONDS):
            beat()

    thread = threading.Thread(target=keep_beating, name="sslmc heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
