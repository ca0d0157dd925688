"""A job in seeded blocks: those that are sent to a worker, and those that are merged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from hashlib import sha256
from importlib.metadata import version
from math import inf
from pathlib import Path

import numpy as np

import sslmc_cli
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.streams import block_stream

SHOWING_LAYERS = ("cli", "figures")

BUNDLE_SECONDS = 0.25
BUNDLE_BLOCKS = 64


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
class Job:
    engine: partial[Estimates]  # awaits (rng, trials); its other arguments are plain values
    stream_key: str  # says what generates the data: it and the seed choose the random streams
    seed: int
    trials: int
    block_size: int
    precision: Callable[[Estimates], float]
    target: float | None = None  # stop at the first block that brings precision down to this
    has_user_code: bool = False  # if so, a checkpoint serves only if its first block repeats
    unit: str = "trial"  # what a message calls one of its trials, such as "fit" or "search"
    libraries: dict[str, str] = field(default_factory=dict)  # versions, beside those of versions()

    @cached_property
    def identity(self) -> str:
        """All that decides the blocks, but for the code. A larger budget tops them up."""
        function = self.engine.func
        owner = getattr(function, "__self__", None)  # a MonteCarlo has settings of its own
        engine = owner, function.__qualname__, self.engine.args, self.engine.keywords
        return digest((engine, self.stream_key, self.seed, self.block_size, self.libraries))[:32]


@dataclass(frozen=True)
class Bundle:
    """Consecutive blocks of one job."""

    job: Job
    numbers: range

    @property
    def sizes(self) -> list[int]:
        size, trials = self.job.block_size, self.job.trials
        return [min(size, trials - number * size) for number in self.numbers]

    def run(self) -> dict[int, Estimates]:
        """Each block by its number, from a random stream that is its own on any worker."""
        job, blocks = self.job, {}
        # Once glibc has freed a large array, it reuses memory instead of asking the system for new
        # pages for every temporary, which takes a quarter of the time.
        np.empty(30 << 20, np.uint8)
        for number, trials in zip(self.numbers, self.sizes, strict=True):
            blocks[number] = job.engine(block_stream(job.seed, job.stream_key, number), trials)
        return blocks


@dataclass(frozen=True)
class State:
    whole: Estimates | None = None  # the full blocks so far
    tail: Estimates | None = None  # a last, short block, which a larger budget replaces
    best_before: float = inf  # the best precision before the last full block
    probe: str = ""  # a digest of the first block, if a user's code had a part in it

    @property
    def whole_trials(self) -> int:
        return self.whole.trials if self.whole else 0

    @property
    def trials(self) -> int:
        return self.whole_trials + (self.tail.trials if self.tail else 0)


def _probe(block: Estimates) -> str:
    return digest([(own.mean.tolist(), own.squares.tolist()) for own in block.moments.values()])


class Tally:
    def __init__(self, job: Job) -> None:
        self.job, self.state = job, State()
        self.configs: frozenset[str] = frozenset()  # the names of those that asked for it
        self.block_seconds: float | None = None  # as last timed
        self._all = self._blocks(job.trials)
        self._sent = self._merged = 0
        self._needed = 1 if job.target else self._all

    def _blocks(self, trials: int) -> int:
        return -(-trials // self.job.block_size)

    @property
    def blocks_left(self) -> int:
        return self._needed - self._merged

    @property
    def trials_expected(self) -> int:
        return min(self._needed * self.job.block_size, self.job.trials)

    def _precision(self, state: State) -> float:
        return self.job.precision(state.whole) if state.whole else inf

    def _meets_target(self, precision: float) -> bool:
        return self.job.target is not None and precision <= self.job.target

    def _reach(self, state: State) -> None:
        self.state, self._merged = state, self._blocks(state.trials)
        if target := self.job.target:
            precision = self._precision(state)
            # The standard error falls as 1/√trials. One trial has none, and NaN fails each test.
            growth = min(precision / target, 1e9) ** 2 if precision < inf else 1
            more = 0 if precision <= target else int(self._merged * (growth - 1)) + 1
            self._needed = min(self._all, self._merged + more)

    def resume(self, saved: State) -> bool:
        """Adopt a saved state, if an undisturbed run would have passed through it."""
        if saved.whole_trials > self.job.trials or self._meets_target(saved.best_before):
            return False
        if saved.trials != self.job.trials or self._meets_target(self._precision(saved)):
            saved = replace(saved, tail=None)
        if saved.probe != self.state.probe or saved.trials <= self.state.trials:
            return False
        self._reach(saved)
        self._sent = self._merged
        return True

    def next_bundle(self, workers: int = 1) -> Bundle | None:
        """Blocks past a target are wasted, so beyond those that seem needed a worker gets one."""
        left = max(self._needed, min(self._all, self._merged + workers)) - self._sent
        if left <= 0 or not self.blocks_left:
            return None
        count = int(BUNDLE_SECONDS / self.block_seconds) if self.block_seconds else 1
        if self.job.target:
            count = min(count, self._sent // 4)
        first = self._sent
        self._sent += max(1, min(count, left // workers, BUNDLE_BLOCKS))
        return Bundle(self.job, range(first, self._sent))

    def add(self, blocks: dict[int, Estimates]) -> None:
        """Blocks come in their order, which decides the last digit and where a target is met."""
        for number, block in blocks.items():
            if not self.blocks_left:
                return
            assert number == self._merged
            state = self.state
            if number == 0 and self.job.has_user_code:
                state = replace(state, probe=_probe(block))
            if block.trials < self.job.block_size:
                self._reach(replace(state, tail=block))
            else:
                best = min(state.best_before, self._precision(state))
                whole = state.whole + block if state.whole else block
                self._reach(replace(state, whole=whole, best_before=best))

    @property
    def estimates(self) -> Estimates:
        first, *rest = (part for part in (self.state.whole, self.state.tail) if part)
        return sum(rest, first)
