"""How to run. Nothing here changes a result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sslmc_cli.runner.heartbeat import Report

NO_WORKER_SECONDS = 30.0


@dataclass(frozen=True)
class Execution:
    jobs: int | None = None
    scheduler: str | None = None
    checkpoints: Path | None = None
    fresh: bool = False
    progress: Report = lambda done, left: None
    resumed: Callable[[int], None] = lambda trials: None
    note: Callable[[str], None] = lambda text: None
    wait: float = NO_WORKER_SECONDS  # how long a cluster may be without workers
