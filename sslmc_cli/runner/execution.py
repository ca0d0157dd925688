"""How to run. Nothing here changes a result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sslmc_cli.runner.heartbeat import Tell

NO_WORKER_SECONDS = 30.0


@dataclass(frozen=True)
class Execution:
    jobs: int | None = None
    scheduler: str | None = None
    checkpoints: Path | None = None
    fresh: bool = False
    progress: Tell = lambda *work: None
    resumed: Callable[[str], None] = lambda text: None  # told what comes from checkpoints
    note: Callable[[str], None] = lambda text: None
    wait: float = NO_WORKER_SECONDS  # how long a cluster may be without workers
