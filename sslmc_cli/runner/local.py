"""Run bundles on this machine's cores, with joblib."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures.process import BrokenProcessPool

from sslmc_cli.errors import RunError
from sslmc_cli.runner.blocks import Bundle, Finished

WORTH_WORKERS_SECONDS = 5.0  # starting them takes over a second


def _follow_parent(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and die with it, even after SIGKILL."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def run_locally(
    bundles: Iterator[Bundle], jobs: int | None, seconds: float
) -> Generator[Finished, None, None]:
    """With jobs None, use every core if about this many seconds of work repay starting them."""
    if jobs == 1 or (jobs is None and seconds < WORTH_WORKERS_SECONDS):
        yield from map(Bundle.run, bundles)
        return

    from joblib import Parallel, delayed

    parallel = Parallel(
        n_jobs=jobs or -1,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # on tasks that an interrupt cancels
            yield from parallel(delayed(Bundle.run)(bundle) for bundle in bundles)
    except BrokenProcessPool:
        raise RunError("a worker was killed, perhaps for lack of memory") from None
