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
PATIENCE_SECONDS = 10.0  # after this wait, even an import is interrupted


def _open_imports(frame: FrameType | None) -> int:
    """Count the calls of importlib on the stack that leads to this frame."""
    frames = traceback.walk_stack(frame) if frame else ()
    modules = (str(caller.f_globals.get("__name__")) for caller, _ in frames)
    return sum(module.startswith("importlib.") for module in modules)


class _Listener:
    """A signal handler that raises KeyboardInterrupt only where that is safe."""

    def __init__(self) -> None:
        self.received: int | None = None  # the last signal's number
        self.holds = 0  # how many uninterrupted() blocks are open
        self.postponed_since: float | None = None
        self._outer_imports = _open_imports(currentframe())
        self._outer_hook = sys.unraisablehook

    def handle(self, number: int, frame: FrameType | None) -> None:
        """Raise KeyboardInterrupt, or postpone it during an import or an uninterrupted step."""
        self.received = number
        waited = time.monotonic() - self.postponed_since if self.postponed_since else 0
        is_unsafe = self.holds or _open_imports(frame) > self._outer_imports
        if not is_unsafe or waited > PATIENCE_SECONDS:
            self.postponed_since = None
            raise KeyboardInterrupt
        self._postpone(number)

    def unraisable(self, event: Any) -> None:
        """Retry an interrupt that struck a finaliser, where Python would print it and go on.

        Pass any other unraisable exception to the earlier hook.
        """
        if self.received and issubclass(event.exc_type, KeyboardInterrupt):
            self._postpone(self.received)
        else:
            self._outer_hook(event)

    def _postpone(self, number: int) -> None:
        """Deliver the signal to the main thread again, after a short wait."""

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
def handling_interrupts(signal_numbers: Iterable[int]) -> Iterator[None]:
    """Handle these signals so that, after one, the block always ends with KeyboardInterrupt.

    That holds even if a library swallows the interrupt or turns it into another error. Nothing is
    done outside the main thread, or inside another such block.
    """
    if _thread_state.listener or threading.current_thread() is not threading.main_thread():
        yield
        return
    _thread_state.listener = listener = _Listener()
    earlier_handlers = {number: signal.signal(number, listener.handle) for number in signal_numbers}
    earlier_hook, sys.unraisablehook = sys.unraisablehook, listener.unraisable
    try:
        yield
    finally:
        listener.holds += 1
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
        sys.unraisablehook = earlier_hook
        _thread_state.listener = None
        listener.postponed_since = None
        if listener.received:
            raise KeyboardInterrupt from None


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Postpone Ctrl-C and SIGTERM until the end of this short block."""
    listener = _thread_state.listener or _Listener()
    listener.holds += 1
    try:
        yield
    finally:
        listener.holds -= 1


@contextmanager
def signals_blocked_in_children() -> Iterator[None]:
    """Block Ctrl-C and SIGTERM, so that a process started in this block inherits the mask.

    That covers the time before the process can ignore them itself.
    """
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
    """Raise KeyboardInterrupt if a signal came, in case a library swallowed the first one."""
    if (listener := _thread_state.listener) and listener.received:
        listener.postponed_since = None
        raise KeyboardInterrupt from None
