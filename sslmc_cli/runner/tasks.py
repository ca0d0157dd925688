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

LONGEST_IMPORT_SECONDS = 10.0


@dataclass(frozen=True)
class Task:
    call: Callable[[], Any]
    owner: Hashable  # tasks of one owner share the blame for a killed worker
    subject: Any = None  # what it is for; this is never sent
    libraries: dict[str, str] = field(default_factory=dict)  # versions that a worker must have


@dataclass(frozen=True)
class TaskResult:
    value: Any = None
    error: Exception | None = None
    seconds: float = 0
    is_typical: bool = False  # whether its seconds tell of later tasks, and not of imports


def attempt(call: Callable[[], Any]) -> TaskResult:
    start, modules = time.monotonic(), len(sys.modules)
    try:
        with sharing_warnings(), one_thread():
            value = call()
    except Exception as error:
        stop_if_interrupted()  # which is then the cause
        return TaskResult(error=error)
    seconds = time.monotonic() - start
    is_typical = len(sys.modules) == modules or seconds > LONGEST_IMPORT_SECONDS
    return TaskResult(value, seconds=seconds, is_typical=is_typical)


def attempt_on_worker(call: Callable[[], Any]) -> TaskResult:
    done = attempt(call)
    if done.error and not isinstance(done.error, InputError | RunError):
        done.error.add_note("".join(traceback.format_exception(done.error)))  # pickling drops it
    sys.stdout.flush()  # a user's function may have printed, and workers end by being killed
    return done
