"""Let Ctrl-C and SIGTERM strike only where they do no harm, and never pass for a failure.

A KeyboardInterrupt inside the import of a compiled module can abort the process, or come out as an
ImportError. In the start of a worker it would leave that worker half made.
"""

import _thread
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from inspect import currentframe
from types import FrameType
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)
RETRY_SECONDS = 0.02
PATIENCE_SECONDS = 10.0  # then even an import is interrupted


def _open_imports(frame: FrameType | None) -> int:
    """How many of the calls that lead to this frame are importlib's."""
    frames = traceback.walk_stack(frame) if frame else ()
    return sum(str(own.f_globals.get("__name__")).startswith("importlib.") for own, _ in frames)


class _Listener:
    def __init__(self) -> None:
        self.received: int | None = None
        self.holds = 0
        self.postponed_since: float | None = None
        self._outer_imports = _open_imports(currentframe())
        self._outer_hook = sys.unraisablehook

    def handle(self, number: int, frame: FrameType | None) -> None:
        self.received = number
        waited = time.monotonic() - self.postponed_since if self.postponed_since else 0
        is_unsafe = self.holds or _open_imports(frame) > self._outer_imports
        if not is_unsafe or waited > PATIENCE_SECONDS:
            self.postponed_since = None
            raise KeyboardInterrupt
        self._postpone(number)

    def unraisable(self, event: Any) -> None:
        """An interrupt that struck a finaliser would be printed, and lost."""
        if self.received and issubclass(event.exc_type, KeyboardInterrupt):
            self._postpone(self.received)
        else:
            self._outer_hook(event)

    def _postpone(self, number: int) -> None:
        def raise_again() -> None:
            time.sleep(RETRY_SECONDS)
            if self.postponed_since:
                _thread.interrupt_main(signal.Signals(number))

        self.postponed_since = self.postponed_since or time.monotonic()
        _thread.start_new_thread(raise_again, ())  # threading takes locks, unsafe in a handler


class _PerThread(threading.local):
    listener: _Listener | None = None  # only the main thread ever has one


_thread_state = _PerThread()


@contextmanager
def handling_interrupts(numbers: Iterable[int]) -> Iterator[None]:
    """After one of these signals the body ends with KeyboardInterrupt, whatever that became."""
    if _thread_state.listener or threading.current_thread() is not threading.main_thread():
        yield
        return
    _thread_state.listener = listener = _Listener()
    handlers = {number: signal.signal(number, listener.handle) for number in numbers}
    hook, sys.unraisablehook = sys.unraisablehook, listener.unraisable
    try:
        yield
    finally:
        listener.holds += 1
        for number, handler in handlers.items():
            signal.signal(number, handler)
        sys.unraisablehook, _thread_state.listener, listener.postponed_since = hook, None, None
        if listener.received:
            raise KeyboardInterrupt from None


@contextmanager
def uninterrupted() -> Iterator[None]:
    """An interrupt waits for the end of this short step."""
    listener = _thread_state.listener or _Listener()
    listener.holds += 1
    try:
        yield
    finally:
        listener.holds -= 1


@contextmanager
def signals_blocked_in_children() -> Iterator[None]:
    """Processes that start meanwhile hear no interrupt, even before they can ignore it."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it would clear the mask
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def stop_if_interrupted() -> None:
    """In case a library swallowed the interrupt, or turned it into an error of its own."""
    if (listener := _thread_state.listener) and listener.received:
        listener.postponed_since = None
        raise KeyboardInterrupt from None
