"""A call that gives the same bytes wherever it runs, and whose failure stops no other."""

import sys
import time
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from sslmc_cli.errors import InputError, RunError
from sslmc_cli.runner.interrupts import stop_if_interrupted
from sslmc_cli.threads import one_thread
from sslmc_cli.warning_turns import sharing_warnings

LONGEST_IMPORT_SECONDS = 10.0  # a longer task's time is typical, even if it imported modules


@dataclass(frozen=True)
class Task:
    """A call to run here or on a worker."""

    call: Callable[[], Any]
    owner: Hashable  # tasks of one owner share the blame for a killed worker
    subject: Any = None  # for the caller, such as the tally to update; it is never sent
    libraries: dict[str, str] = field(default_factory=dict)  # versions that a worker must have


@dataclass(frozen=True)
class TaskResult:
    """A task's value or its error, and how long it took."""

    value: Any = None
    error: Exception | None = None
    seconds: float = 0
    is_typical: bool = False  # whether its seconds predict later tasks; imports spoil that


def attempt(call: Callable[[], Any]) -> TaskResult:
    """Run and time a call on one thread. An exception is returned in the result, not raised."""
    start, modules_before = time.monotonic(), len(sys.modules)
    try:
        with sharing_warnings(), one_thread():
            value = call()
    except Exception as error:
        stop_if_interrupted()  # an interrupt may be what caused the error
        return TaskResult(error=error)
    seconds = time.monotonic() - start
    is_typical = len(sys.modules) == modules_before or seconds > LONGEST_IMPORT_SECONDS
    return TaskResult(value, seconds=seconds, is_typical=is_typical)


def attempt_on_worker(call: Callable[[], Any]) -> TaskResult:
    """Run a call on a worker, and attach to any unexpected error the text of its traceback."""
    result = attempt(call)
    if result.error and not isinstance(result.error, InputError | RunError):
        result.error.add_note(
            "".join(traceback.format_exception(result.error))
        )  # pickling drops it
    sys.stdout.flush()  # a user's function may have printed, and workers end by being killed
    return result
