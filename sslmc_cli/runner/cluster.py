"""Run tasks on a Dask cluster (the [cluster] extra)."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import Any

from sslmc_cli.errors import RunError
from sslmc_cli.runner import on_worker
from sslmc_cli.runner.blocks import code_fingerprint, versions
from sslmc_cli.runner.connecting import connect
from sslmc_cli.runner.tally import BUNDLE_SECONDS

FETCH_SECONDS = 30
WATCH_SECONDS = 0.5
# An adaptive cluster asks for one thread for every 5 s of queued work, so this lets it treble.
QUEUED_SECONDS = 15
MOST_QUEUED = 5000
# Every task checks its worker, since workers can join at any time. eval is the one function that
# every Python can unpickle, and that gives a result.
CHECK_AND_RUN = "exec(source, names) or names['run_checked'](wanted, task)"


class LostResultError(Exception):
    """Its worker died before handing it over."""


class Cluster:
    def __init__(self, address: str, wait: float, note: Callable[[str], None]) -> None:
        self.address, self.wait, self._note = address, wait, note
        self._client = connect(address)
        self._source = Path(on_worker.__file__).read_text(encoding="utf-8")
        self._wanted = {"Python": on_worker.python_version(), "code": code_fingerprint()}
        self._wanted |= versions()
        self._threads: int | None = None
        self._watched_at, self._had_worker_at = -WATCH_SECONDS, time.monotonic()
        self._task_seconds, self._order = BUNDLE_SECONDS, count()

    @property
    def workers(self) -> int:
        return self._threads or 1

    @property
    def room(self) -> int:
        """How many tasks to have under way."""
        queued = int(QUEUED_SECONDS * self.workers / self._task_seconds)
        return max(3 * self.workers, min(queued, MOST_QUEUED))

    @contextmanager
    def _talking(self) -> Iterator[None]:
        lost = RunError(f"lost the Dask scheduler at {self.address}")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise lost from None
            raise

    def watch(self) -> None:
        """Raise RunError if the scheduler is lost, or has been without workers for too long."""
        if time.monotonic() - self._watched_at < WATCH_SECONDS:
            return
        with self._talking():
            threads = sum(self._client.nthreads().values())
        now = self._watched_at = time.monotonic()
        if threads:
            self._had_worker_at = now
        elif now - self._had_worker_at >= self.wait:
            raise RunError(
                f"the Dask scheduler has had no worker for {self.wait:g} s; "
                "if they wait in a queue, raise --wait"
            )
        elif self._threads != 0:
            self._note(f"the Dask scheduler has no worker; waiting up to {self.wait:g} s for one")
        self._threads = threads

    def submit(self, task: bytes) -> Any:
        names = {"source": self._source, "names": {}, "wanted": self._wanted, "task": task}
        with self._talking():
            # In order, since blocks are merged in order.
            key, priority = f"sslmc-{token_hex(16)}", -next(self._order)
            return self._client.submit(eval, CHECK_AND_RUN, names, key=key, priority=priority)

    def result(self, future: Any) -> Any:
        from distributed import KilledWorker

        if future.status == "error":
            if isinstance(error := future.exception(), KilledWorker):
                raise RunError("one block killed several Dask workers, perhaps for lack of memory")
            raise error
        with self._talking():
            try:
                returned = future.result(timeout=0.1 if future.status == "lost" else FETCH_SECONDS)
            except TimeoutError:
                raise LostResultError from None
        if isinstance(returned, str):
            raise RunError(f"{returned}; install the same on every machine")
        result, seconds = returned
        self._task_seconds = 0.8 * self._task_seconds + 0.2 * max(seconds, 1e-3)
        return result

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=2)
