"""Run a stream of tasks in order, on a Dask cluster (the [cluster] extra)."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path
from pickle import PickleBuffer
from secrets import token_hex
from typing import Any

import cloudpickle
import numpy as np

from sslmc_cli.errors import RunError
from sslmc_cli.runner import on_worker
from sslmc_cli.runner.blocks import code_fingerprint, versions
from sslmc_cli.runner.connecting import connect
from sslmc_cli.runner.tally import BUNDLE_SECONDS
from sslmc_cli.runner.tasks import Done, Task, attempt_on_worker

FETCH_SECONDS = 30
WATCH_SECONDS = 0.5
# An adaptive cluster asks for one thread for every 5 s of queued work, so this lets it treble.
QUEUED_SECONDS = 15
MOST_QUEUED = 5000
LARGE_ARRAY_BYTES = 1 << 16
# Every task checks its worker, since workers can join at any time. eval is the one function that
# every Python can unpickle, and that gives a result.
CHECK_AND_RUN = "exec(source, names) or names['run_checked'](wanted, task, arrays)"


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
        self._arrays: dict[tuple[int, int], tuple[np.ndarray, Any]] = {}

    @property
    def count(self) -> int:
        return self._threads or 1

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, Done]]:
        """Raises RunError if the scheduler is lost, or is without workers for too long."""
        sent: deque[tuple[Task, Any]] = deque()
        try:
            while True:
                self._watch()
                queued = min(int(QUEUED_SECONDS * self.count / self._task_seconds), MOST_QUEUED)
                room = max(3 * self.count, queued) - sum(not own.done() for _, own in sent)
                sent += ((task, self._submit(task)) for task in islice(tasks, max(room, 0)))
                if not sent:
                    return
                task, future = sent[0]
                try:
                    future.exception(WATCH_SECONDS)  # waits for its end, good or bad
                    done = self._done(future)
                except TimeoutError:  # also if its worker has died; Dask then runs it again
                    continue
                sent.popleft()
                yield task, done
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise RunError(f"lost the Dask scheduler at {self.address}") from None
            raise

    def _watch(self) -> None:
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._watched_at < WATCH_SECONDS:
            return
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

    def _shared(self, buffer: PickleBuffer) -> Any:
        """An array's future. It is sent once, as a task, so that it outlives any worker."""
        array = np.frombuffer(buffer.raw(), np.uint8)
        place = array.ctypes.data, array.size  # no other array has it, while this one is kept
        if place not in self._arrays:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = self._client.submit(bytes, array.tobytes(), key=f"array-{token_hex(16)}")
            self._arrays[place] = array, future
        return self._arrays[place][1]

    def _submit(self, task: Task) -> Any:
        arrays = []

        def is_small(buffer: PickleBuffer) -> bool:
            if buffer.raw().nbytes < LARGE_ARRAY_BYTES:
                return True
            arrays.append(self._shared(buffer))
            return False

        call = cloudpickle.dumps(partial(attempt_on_worker, task.call), buffer_callback=is_small)
        names = {"source": self._source, "names": {}, "wanted": self._wanted}
        names |= {"task": call, "arrays": arrays}
        key, priority = f"sslmc-{token_hex(16)}", -next(self._order)  # blocks are merged in order
        return self._client.submit(eval, CHECK_AND_RUN, names, key=key, priority=priority)

    def _done(self, future: Any) -> Done:
        from distributed import KilledWorker

        if future.status == "error":
            if isinstance(error := future.exception(), KilledWorker):
                error = RunError(
                    "one block killed several Dask workers, perhaps for lack of memory"
                )
            return Done(error=error)
        done = future.result(timeout=WATCH_SECONDS if future.status == "lost" else FETCH_SECONDS)
        if isinstance(done, str):
            return Done(error=RunError(f"{done}; install the same on every machine"))
        self._task_seconds = 0.8 * self._task_seconds + 0.2 * max(done.seconds, 1e-3)
        return done

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=2)
