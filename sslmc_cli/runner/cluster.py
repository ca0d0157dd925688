"""Run a stream of tasks in order, on a Dask cluster (the [cluster] extra)."""

import logging
import socket
import ssl
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError, RunError
from sslmc_cli.runner import on_worker
from sslmc_cli.runner.blocks import BUNDLE_SECONDS, code_fingerprint, versions
from sslmc_cli.runner.pickling import SharedArrays
from sslmc_cli.runner.tasks import Task, TaskResult, attempt_on_worker

CONNECT_SECONDS = 10
TLS_SETTINGS = (
    "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY"
)

FETCH_SECONDS = 30
WATCH_SECONDS = 0.5
# An adaptive cluster asks for one thread for every 5 s of queued work, so this lets it treble.
QUEUED_SECONDS = 15
MOST_QUEUED = 5000
# Every task checks its worker, since workers can join at any time. eval is the one function that
# every Python can unpickle, and that gives a result.
CHECK_AND_RUN = "exec(source, names) or names['run_checked'](wanted, task, arrays)"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _security(address: str) -> Any:
    """Dask's own settings, once they are seen to go with the address."""
    from distributed import Security

    try:
        security = Security()
        context = security.get_connection_args("client")["ssl_context"]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"the TLS files cannot be used ({error}); check {TLS_SETTINGS}") from None
    if address.startswith("tls://") and context is None:
        raise InputError(f"--scheduler {address}: TLS needs {TLS_SETTINGS}")
    if security.require_encryption and address.startswith("tcp://"):
        raise InputError(f"--scheduler {address}: Dask is set to require TLS; write tls://")
    return security


def _is_listening(address: str) -> bool:
    from distributed.comm import get_address_host_port

    try:
        socket.create_connection(get_address_host_port(address), CONNECT_SECONDS / 5).close()
    except (OSError, ValueError):
        return False
    return True


def _why_not(address: str, error: OSError) -> str:
    if tls := next((cause for cause in _causes(error) if isinstance(cause, ssl.SSLError)), None):
        reason = getattr(tls, "verify_message", None) or tls.reason or tls
        return f"TLS with {address} failed ({reason}); check its address, and {TLS_SETTINGS}"
    if not _is_listening(address):
        return f"no Dask scheduler answered at {address} in {CONNECT_SECONDS} s"
    if address.startswith("tls://"):
        return (
            f"{address} is listening, but TLS with it failed: either it does not use TLS, or it "
            f"refuses this client's certificate; check {TLS_SETTINGS}"
        )
    return (
        f"{address} is listening, but does not answer as a Dask scheduler; "
        f"if it uses TLS, write tls:// and set {TLS_SETTINGS}"
    )


def connect(address: str) -> Any:
    if not find_spec("distributed"):
        raise InputError(
            '--scheduler needs Dask: run pip install ".[cluster]" in the sslmc checkout'
        )
    from distributed import Client
    from distributed.versions import VersionMismatchWarning

    # They log, with tracebacks, what is reported here. Dask gives its client a level of its own.
    for logger in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    security = _security(address)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)  # tasks name those that matter
            return Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
    except OSError as error:
        raise RunError(_why_not(address, error)) from None
    except (ValueError, TypeError) as error:
        raise InputError(f"--scheduler {address}: {error}; write tcp://HOST:PORT") from None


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
        self._arrays = SharedArrays(self._sent)

    @property
    def count(self) -> int:
        return self._threads or 1

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, TaskResult]]:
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

    def _sent(self, array: np.ndarray) -> Any:
        """Its future. It is sent as a task, so that it outlives any worker."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(bytes, array.tobytes(), key=f"array-{token_hex(16)}")

    def _submit(self, task: Task) -> Any:
        call, arrays = self._arrays.pickled(partial(attempt_on_worker, task.call))
        names = {"source": self._source, "names": {}, "wanted": self._wanted | task.libraries}
        names |= {"task": call, "arrays": arrays}
        key, priority = f"sslmc-{token_hex(16)}", -next(self._order)  # blocks are merged in order
        return self._client.submit(eval, CHECK_AND_RUN, names, key=key, priority=priority)

    def _done(self, future: Any) -> TaskResult:
        from distributed import KilledWorker

        if future.status == "error":
            if isinstance(error := future.exception(), KilledWorker):
                error = RunError(
                    "one block killed several Dask workers, perhaps for lack of memory"
                )
            return TaskResult(error=error)
        done = future.result(timeout=WATCH_SECONDS if future.status == "lost" else FETCH_SECONDS)
        if isinstance(done, str):
            return TaskResult(error=RunError(f"{done}; install the same on every machine"))
        self._task_seconds = 0.8 * self._task_seconds + 0.2 * max(done.seconds, 1e-3)
        return done

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=2)
