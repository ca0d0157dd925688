"""Run bundles on a Dask cluster (the [cluster] extra)."""

import logging
import pickle
import time
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import islice
from typing import Any

from sslmc_cli.errors import InputError, RunError, require_extra
from sslmc_cli.runner.blocks import Bundle, Finished, code_fingerprint, versions

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 30


def _connect(address: str) -> Any:
    require_extra("cluster", "distributed")
    from distributed import Client

    # They log, with tracebacks, what is reported here. Dask gives its client a level of its own.
    for logger in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (ValueError, TypeError) as error:
        raise InputError(f"--scheduler {address}: {error}; write tcp://HOST:PORT") from None
    except OSError:
        raise RunError(f"no Dask scheduler answered at {address} in {CONNECT_SECONDS} s") from None


def _checked_task() -> Any:
    """Every task checks its worker, since workers can join at any time.

    The function is local, so it travels whole, and runs even where sslmc is missing or older.
    """
    wanted, wanted_versions = code_fingerprint(), versions()

    def run_checked(pickled_bundle: bytes) -> Any:
        try:
            from sslmc_cli.runner import blocks

            if blocks.code_fingerprint() == wanted:
                return pickle.loads(pickled_bundle).run()
            found = (
                f"{blocks.versions()}" if blocks.versions() != wanted_versions else "edited code"
            )
        except ImportError as error:
            found = f"no {error.name}"
        return f"a worker has another version of sslmc: it has {found}, not {wanted_versions}"

    return run_checked


def _finish(client: Any, bundles: Iterator[Bundle]) -> Iterator[Finished]:
    from distributed import wait

    task, running, last_worker = _checked_task(), set[Any](), time.monotonic()
    while True:
        if client.status != "running":
            raise OSError
        threads = sum(client.nthreads().values())
        if threads:
            last_worker = time.monotonic()
        elif time.monotonic() - last_worker > NO_WORKER_SECONDS:
            raise RunError(f"the Dask scheduler has had no worker for {NO_WORKER_SECONDS} s")
        room = max(3 * max(threads, 1) - len(running), 0)
        running |= {client.submit(task, pickle.dumps(b), pure=False) for b in islice(bundles, room)}
        if not running:
            return
        with suppress(TimeoutError):
            wait(running, timeout=1, return_when="FIRST_COMPLETED")
        for future in [future for future in running if future.done()]:
            try:
                result = future.result(timeout=CONNECT_SECONDS)
            except (
                TimeoutError
            ):  # its worker died before handing it over, and Dask computes it again
                continue
            if isinstance(result, str):
                raise RunError(result)
            running.remove(future)
            yield result


def run_on_cluster(bundles: Iterator[Bundle], address: str) -> Generator[Finished, None, None]:
    client = _connect(address)
    from distributed import KilledWorker

    try:
        yield from _finish(client, bundles)
    except KilledWorker:
        raise RunError(
            "one block killed several Dask workers, perhaps for lack of memory"
        ) from None
    except (OSError, CancelledError):
        raise RunError(f"lost the Dask scheduler at {address}") from None
    finally:
        with suppress(TimeoutError):
            client.close(timeout=2)
