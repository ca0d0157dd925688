"""A simulation, and the bundles of its blocks that are sent to a worker."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np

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
    has_user_code: bool = False  # if so, a checkpoint serves only if its first block repeats
    unit: str = "trial"  # what a message calls one of its trials, such as "fit" or "search"

    @cached_property
    def identity(self) -> str:
        """All that decides the blocks, but for the code. A larger budget tops them up."""
        function = self.engine.func
        owner = getattr(function, "__self__", None)  # an estimator has settings of its own
        engine = owner, function.__qualname__, self.engine.args, self.engine.keywords
        return digest((engine, self.stream_key, self.seed, self.block_size))[:32]


@dataclass(frozen=True)
class Bundle:
    """Consecutive blocks of one simulation."""

    simulation: Simulation
    numbers: range

    @property
    def sizes(self) -> list[int]:
        size, trials = self.simulation.block_size, self.simulation.trials
        return [min(size, trials - number * size) for number in self.numbers]

    def run(self) -> dict[int, Estimates]:
        """Each block by its number, from a random stream that is its own on any worker."""
        simulation, blocks = self.simulation, {}
        stream = int(sha256(simulation.stream_key.encode()).hexdigest()[:16], 16)
        # Once glibc has freed a large array, it reuses memory instead of asking the system for new
        # pages for every temporary, which takes a quarter of the time.
        np.empty(30 << 20, np.uint8)
        for number, trials in zip(self.numbers, self.sizes, strict=True):
            seed = np.random.SeedSequence(simulation.seed, spawn_key=(stream, number))
            blocks[number] = simulation.engine(np.random.Generator(np.random.SFC64(seed)), trials)
        return blocks
