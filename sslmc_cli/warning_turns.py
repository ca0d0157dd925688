"""Record warnings in a process that runs several tasks at once, as a Dask worker does.

Python keeps one set of warning filters for all threads, and libraries swap it as they work. So
tasks run side by side, but a thread that records warnings runs alone.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_turn = threading.RLock()  # held while a thread records, or waits to; no task starts meanwhile
_changed = threading.Condition()
_working: set[int] = set()  # the threads that are inside a task, and do not wait for a turn


def _set_working(is_working: bool) -> bool:
    """Mark whether this thread is running a task, and return whether it was before.

    The main thread is never marked. Ctrl-C could keep its mark from being removed, and every
    thread that records would then wait for ever.
    """
    if threading.current_thread() is threading.main_thread():
        return False
    thread = threading.get_ident()
    with _changed:
        was_working = thread in _working
        if is_working:
            _working.add(thread)
        else:
            _working.discard(thread)
        _changed.notify_all()
    return was_working


@contextmanager
def sharing_warnings() -> Iterator[None]:
    """Run a task that may change the warning filters, while no other thread records."""
    # Inside another task, it must not count as working while it waits for a thread that records.
    was_working = _set_working(False)
    with _turn:
        _set_working(True)
    try:
        yield
    finally:
        _set_working(was_working)


@contextmanager
def recorded_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Record every warning, once each other thread has ended its task or waits to record too."""
    was_working = _set_working(False)
    with _turn:
        try:
            with _changed:
                _changed.wait_for(lambda: not _working)
            with warnings.catch_warnings(record=True, action="always") as caught:
                yield caught
        finally:
            _set_working(was_working)
