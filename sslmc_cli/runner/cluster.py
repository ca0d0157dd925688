"""Run a stream of tasks in order, on a Dask cluster (the [cluster] extra)."""

import logging
import re
import socket
import ssl
import time
import warnings
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError, RunError, quoted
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
SETTLE_SECONDS = 1.0  # for the scheduler to notice the rest of a dying node
MOST_LOSSES = 3  # a task that is given up so often is taken to kill its workers
KILLED_WORKERS = "one block killed several Dask workers, perhaps for lack of memory"
# Every task checks its worker, since workers can join at any time. eval is the one function that
# every Python can unpickle, and that gives a result.
CHECK_AND_RUN = "exec(source, names) or names['run_checked'](wanted, task, arrays)"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an exception, and then each one in the chain that caused it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _check_address(address: str) -> None:
    """Refuse an address that cannot be a scheduler's. Dask would try it for up to 45 s."""
    from distributed.comm import get_address_host_port, parse_address
    from distributed.comm.registry import get_backend

    def refusal(problem: str) -> InputError:
        """Build the error for a bad --scheduler address, with an example of a good one."""
        example = "write tcp://HOST:PORT, as `dask scheduler` prints it; the usual port is 8786"
        return InputError(f"--scheduler {address}: {problem}; {example}")

    scheme, _ = parse_address(address)
    try:
        get_backend(scheme)
    except (ValueError, ImportError):
        raise refusal(f"Dask has no protocol {quoted(scheme)}") from None
    if scheme not in ("tcp", "tls", "ws", "wss"):  # such as inproc, which has no port
        return
    try:
        host, port = get_address_host_port(address)
    except ValueError:
        raise refusal("it is not a host and a port") from None
    if not 0 < port < 2**16:
        raise refusal("the port must be from 1 to 65535")
    if not re.fullmatch(r"[\w.:%-]+", host):
        raise refusal(f"{quoted(host)} is not a valid host name")
    try:
        socket.getaddrinfo(host, port)
    except (socket.gaierror, UnicodeError) as error:
        if getattr(error, "errno", None) != socket.EAI_AGAIN:  # a temporary failure may pass
            raise refusal(f"the host {quoted(host)} was not found") from None


def _tls_settings(address: str) -> Any:
    """Return Dask's security settings. Raise InputError if they do not suit the address."""
    from distributed import Security

    try:
        security = Security()
        context = security.get_connection_args("client")["ssl_context"]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"the TLS files cannot be used ({error}); check {TLS_SETTINGS}") from None
    if address.startswith("tls://") and context is None:
        raise InputError(f"--scheduler {address}: TLS needs {TLS_SETTINGS} to be set")
    if security.require_encryption and address.startswith("tcp://"):
        raise InputError(f"--scheduler {address}: Dask is set to require TLS; write tls://")
    return security


def _is_listening(address: str) -> bool:
    """Return whether anything accepts a TCP connection at the address."""
    from distributed.comm import get_address_host_port

    try:
        socket.create_connection(get_address_host_port(address), CONNECT_SECONDS / 5).close()
    except (OSError, ValueError):
        return False
    return True


def _connection_problem(address: str, error: OSError) -> str:
    """Explain to the user why connecting to the Dask scheduler failed, and what to check."""
    tls_errors = (cause for cause in _causes(error) if isinstance(cause, ssl.SSLError))
    if tls_error := next(tls_errors, None):
        reason = getattr(tls_error, "verify_message", None) or tls_error.reason or tls_error
        return f"TLS with {address} failed ({reason}); check its address, and {TLS_SETTINGS}"
    if not _is_listening(address):
        return (
            f"no Dask scheduler answered at {address} in {CONNECT_SECONDS} s; "
            "check the address, and that the scheduler is running"
        )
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
    """Return a Dask client for the scheduler's address, or raise an error that says why not."""
    if not find_spec("distributed"):
        raise InputError(
            '--scheduler needs Dask: run pip install ".[cluster]" in the sslmc checkout'
        )
    from distributed import Client
    from distributed.versions import VersionMismatchWarning

    # These loggers repeat, with tracebacks, what is reported here. The client's is set separately.
    for logger in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    _check_address(address)
    security = _tls_settings(address)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)  # tasks name those that matter
            return Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
    except OSError as error:
        raise RunError(_connection_problem(address, error)) from None
    except (ValueError, TypeError) as error:
        raise InputError(f"--scheduler {address}: {error}; write tcp://HOST:PORT") from None


@dataclass
class _SentTask:
    """A task that was submitted to Dask, and whose result has not been yielded yet."""

    task: Task
    order: int
    future: Any
    losses: int = 0  # how often Dask gave it up while it was the first in line


class Cluster:
    """A connection to a Dask scheduler. It may be without workers for `wait` seconds."""

    def __init__(self, address: str, wait: float, note: Callable[[str], None]) -> None:
        self.address, self.wait, self._note = address, wait, note
        self._client = connect(address)
        self._source = Path(on_worker.__file__).read_text(encoding="utf-8")
        self._wanted = {"Python": on_worker.python_version(), "code": code_fingerprint()}
        self._wanted |= versions()
        self._threads: int | None = None
        self._watched_at = -WATCH_SECONDS
        self._no_worker_since: float | None = None
        self._task_seconds, self._order = BUNDLE_SECONDS, count()
        self._arrays = SharedArrays(self._send_array)

    @property
    def count(self) -> int:
        """The number of the workers' threads when they were last counted, and at least 1."""
        return self._threads or 1

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, TaskResult]]:
        """Yield each task with its result, in order.

        Raises RunError if the scheduler is lost, or if work waits too long for a worker.
        """
        from distributed import KilledWorker

        sent: deque[_SentTask] = deque()
        fatal_owners: set[Hashable] = set()  # the owners of tasks that kill their workers
        self._no_worker_since = None  # an adaptive cluster shrinks to nothing between streams
        try:
            while True:
                queue_length = min(
                    int(QUEUED_SECONDS * self.count / self._task_seconds), MOST_QUEUED
                )
                unfinished = sum(not sent_task.future.done() for sent_task in sent)
                room = max(3 * self.count, queue_length) - unfinished
                for task in islice(tasks, max(room, 0)):
                    sent.append(self._submit(task, next(self._order)))
                if not sent:
                    return
                first = sent[0]
                if first.task.owner in fatal_owners:
                    first.future.cancel()
                    yield sent.popleft().task, TaskResult(error=RunError(KILLED_WORKERS))
                    continue
                self._check_workers()
                try:
                    result = self._result(first.future)
                except TimeoutError:  # also if its worker has died; Dask then runs it again
                    continue
                except KilledWorker:
                    first.losses += 1
                    if first.losses == MOST_LOSSES:
                        fatal_owners.add(first.task.owner)
                    else:
                        self._send_again(sent, fatal_owners)
                    continue
                yield sent.popleft().task, result
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise RunError(
                    f"lost the Dask scheduler at {self.address}; check that it is running"
                ) from None
            raise

    def _send_again(self, sent: Iterable[_SentTask], fatal_owners: Collection[Hashable]) -> None:
        """Submit anew the tasks that Dask has given up.

        Dask blames every task that was assigned to a dead worker, and gives it up at the fourth
        death. So a dying node takes healthy tasks with it.
        """
        time.sleep(SETTLE_SECONDS)
        self._arrays = SharedArrays(self._send_array)  # their tasks may have been given up too
        for sent_task in sent:
            if sent_task.future.status == "error" and sent_task.task.owner not in fatal_owners:
                sent_task.future = self._submit(sent_task.task, sent_task.order).future

    def _check_workers(self) -> None:
        """Count the workers' threads, and raise RunError if there has been none for too long.

        Call it only while work is submitted, since an idle cluster may have no workers.
        """
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._watched_at < WATCH_SECONDS:
            return
        threads = sum(self._client.nthreads().values())
        now = self._watched_at = time.monotonic()
        if threads:
            self._no_worker_since = None
        elif self._no_worker_since is None:
            self._no_worker_since = now
            self._note(f"the Dask scheduler has no worker; waiting up to {self.wait:g} s for one")
        elif now - self._no_worker_since >= self.wait:
            raise RunError(
                f"the Dask scheduler has had no worker for {self.wait:g} s; "
                "start one, or raise --wait if the workers are still in a queue"
            )
        self._threads = threads

    def _send_array(self, array: np.ndarray) -> Any:
        """Send an array's bytes to the cluster, and return their future.

        They are sent as a task, so that they outlive any worker.
        """
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(bytes, array.tobytes(), key=f"array-{token_hex(16)}")

    def _submit(self, task: Task, order: int) -> _SentTask:
        """Submit a task, wrapped in a check of the worker's versions. A lower order runs first."""
        call, arrays = self._arrays.pickled(partial(attempt_on_worker, task.call))
        names = {"source": self._source, "names": {}, "wanted": self._wanted | task.libraries}
        names |= {"task": call, "arrays": arrays}
        key, priority = f"sslmc-{token_hex(16)}", -order  # blocks are merged in order
        future = self._client.submit(eval, CHECK_AND_RUN, names, key=key, priority=priority)
        return _SentTask(task, order, future)

    def _result(self, future: Any) -> TaskResult:
        """Wait briefly for a task's result. Raises TimeoutError, or Dask's KilledWorker."""
        from distributed import KilledWorker

        error = future.exception(WATCH_SECONDS)
        if error and not isinstance(error, KilledWorker):
            return TaskResult(error=error)
        result = future.result(timeout=WATCH_SECONDS if future.status == "lost" else FETCH_SECONDS)
        if isinstance(result, str):
            return TaskResult(
                error=RunError(f"{result}; install the same versions on every machine")
            )
        self._task_seconds = 0.8 * self._task_seconds + 0.2 * max(result.seconds, 1e-3)
        return result

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=2)
