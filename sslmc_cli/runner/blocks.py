"""A simulation, and the bundles of its blocks that are sent to a worker."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

import sslmc_cli
from sslmc_cli.simulation.moments import Estimates

SHOWING_LAYERS = ("cli", "figures")


def digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()


@cache
def versions() -> dict[str, str]:
    return {"sslmc": sslmc_cli.__version__, "numpy": version("numpy"), "scipy": version("scipy")}


@cache
def code_fingerprint() -> str:
    """Changes with any version, and with an edit to the code that computes a block."""
    root = Path(sslmc_cli.__file__).parent
    files = [file for file in sorted(root.rglob("*.py")) if file.parent.name not in SHOWING_LAYERS]
    return digest((versions(), [file.read_text(encoding="utf-8") for file in files]))


@dataclass(frozen=True)
class Simulation:
    engine: partial[Estimates]  # awaits (rng, trials); its other arguments are plain values
    stream_key: str  # says what generates the data: it and the seed choose the random streams
    seed: int
    trials: int
    block_size: int
    precision: Callable[[Estimates], float]
    target: float | None = None  # stop at the first block that brings precision down to this
    has_user_code: bool = False  # so that identity could miss a change to what the engine computes
    trial_seconds: float = 2e-5  # a guess, which shapes the schedule but never the result

    @property
    def resumable(self) -> bool:
        return not self.has_user_code or ", None)" not in repr(self.engine.args)

    @property
    def stream(self) -> int:
        return int(sha256(self.stream_key.encode()).hexdigest()[:16], 16)

    @property
    def block_seconds(self) -> float:
        return self.block_size * self.trial_seconds

    @cached_property
    def identity(self) -> str:
        """All that decides the blocks, but for the code. A larger budget tops them up."""
        engine = self.engine.func.__qualname__, self.engine.args, self.engine.keywords
        return digest((engine, self.stream_key, self.seed, self.block_size))[:32]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """The workers fill the cores, and a threaded sum may round differently."""
    return _thread_pools().limit(limits=1)


@dataclass(frozen=True)
class Bundle:
    """Consecutive blocks of one simulation."""

    engine: partial[Estimates]
    seed: int
    stream: int
    first: int
    sizes: tuple[int, ...]

    def run(self) -> "Finished":
        blocks = []
        # Once glibc has freed a large array, it reuses memory instead of asking the system for new
        # pages for every temporary, which takes a quarter of the time.
        np.empty(30 << 20, np.uint8)
        with one_thread():
            for number, trials in enumerate(self.sizes, self.first):
                seed = np.random.SeedSequence(self.seed, spawn_key=(self.stream, number))
                blocks.append(self.engine(np.random.Generator(np.random.SFC64(seed)), trials))
        return Finished(self.first, blocks)


@dataclass(frozen=True)
class Finished:
    first: int
    blocks: list[Estimates]
