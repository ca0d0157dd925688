"""Say how far some work has come, also while one long step of it reports nothing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

BEAT_SECONDS = 0.25
LONGEST_START_SECONDS = 20

Report = Callable[[float, float], None]  # told the work done and the work left, in guessed seconds


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(min(seconds, 1e12)))


class Pace:
    """The time left: a guess at first, and once enough work is done, by its real speed."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now, self._start = now, now()
        self._first_report: float | None = None
        self._done, self._advanced_at = 0.0, 0.0
        self._expected_end: float | None = None
        self.is_measured = False

    def report(self, done: float, left: float) -> None:
        if self._first_report is None:
            self._first_report = self._advanced_at = self._now()
        if done != self._done:
            self._done, self._advanced_at = done, self._now()
        taken = self._advanced_at - self._first_report
        # The first small step mostly measures how long it takes to start.
        self.is_measured = done > 0 and (done >= min(1, left / 10) or taken > LONGEST_START_SECONDS)
        self._expected_end = self._advanced_at + left * (taken / done if self.is_measured else 1)

    @property
    def elapsed(self) -> float:
        return self._now() - self._start

    @property
    def seconds_left(self) -> float:
        return 0 if self._expected_end is None else self._expected_end - self._now()

    @property
    def has_estimate(self) -> bool:
        return self._expected_end is not None

    @property
    def share(self) -> float | None:
        """Of the whole time, the part that has passed. None while nothing says how long it is."""
        left = self.seconds_left
        return self.elapsed / (self.elapsed + left) if left > 0 else None

    @property
    def status(self) -> str:
        share, left = self.share, _clock(self.seconds_left)
        if share is None:
            late = ", which is longer than expected" if self.seconds_left < -10 else ""
            return f"still working after {_clock(self.elapsed)}{late}"
        if not self.is_measured:
            return f"working, roughly {left} left"
        return f"{min(share, 0.99):.0%} done, about {left} left"


@contextmanager
def beating(beat: Callable[[], None]) -> Iterator[None]:
    """Call this a few times a second, from a thread, until the block ends."""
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
