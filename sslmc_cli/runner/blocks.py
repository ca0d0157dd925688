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

DISPLAY_PACKAGES = ("cli", "figures")  # no block depends on their code

BUNDLE_SECONDS = 0.25  # how long a bundle of blocks should take
BUNDLE_BLOCKS = 64  # the most blocks in a bundle


def digest(value: object) -> str:
    """Return the SHA-256 of a value's repr, in hexadecimal."""
    return sha256(repr(value).encode()).hexdigest()


@cache
def versions() -> dict[str, str]:
    """Return the versions of sslmc and of the libraries that its numbers depend on."""
    return {"sslmc": sslmc_cli.__version__, "numpy": version("numpy"), "scipy": version("scipy")}


@cache
def code_fingerprint() -> str:
    """Hash the libraries' versions and the sslmc source that can affect a simulated block."""
    root = Path(sslmc_cli.__file__).parent
    files = [
        file for file in sorted(root.rglob("*.py")) if file.parent.name not in DISPLAY_PACKAGES
    ]
    return digest((versions(), [file.read_text(encoding="utf-8") for file in files]))


@dataclass(frozen=True)
class Job:
    """One simulation to run: its function, seed and number of trials, and when to stop early."""

    engine: partial[Estimates]  # engine(rng, trials) runs a block; it holds only plain values
    stream_key: str  # says what generates the data: it and the seed choose the random streams
    seed: int
    trials: int
    block_size: int
    precision: Callable[[Estimates], float]
    target: float | None = None  # stop at the first block that brings precision down to this
    has_user_code: bool = False  # if so, a checkpoint is used only if its first block repeats
    unit: str = "trial"  # what a message calls one of its trials, such as "fit" or "search"
    libraries: dict[str, str] = field(default_factory=dict)  # versions, beside those of versions()

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the blocks' values, apart from the code.

        It leaves out the number of trials, so that a longer run continues a shorter one.
        """
        function = self.engine.func
        monte_carlo = getattr(function, "__self__", None)  # its settings count too
        engine = monte_carlo, function.__qualname__, self.engine.args, self.engine.keywords
        return digest((engine, self.stream_key, self.seed, self.block_size, self.libraries))[:32]


@dataclass(frozen=True)
class Bundle:
    """Consecutive blocks of one job."""

    job: Job
    numbers: range

    @property
    def sizes(self) -> list[int]:
        """The number of trials in each block. Only a job's last block can be short."""
        size, trials = self.job.block_size, self.job.trials
        return [min(size, trials - number * size) for number in self.numbers]

    def run(self) -> dict[int, Estimates]:
        """Run the blocks, and return their estimates by block number.

        Each block's random stream depends on its number, and not on the worker.
        """
        job, blocks = self.job, {}
        # Once glibc has freed a large array, it reuses memory instead of asking the system for new
        # pages for every temporary, which takes a quarter of the time.
        np.empty(30 << 20, np.uint8)
        for number, trials in zip(self.numbers, self.sizes, strict=True):
            blocks[number] = job.engine(block_stream(job.seed, job.stream_key, number), trials)
        return blocks


@dataclass(frozen=True)
class State:
    """The merged results of a job's blocks so far. A checkpoint stores one."""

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
    """Hash a block's means and spreads, to notice when a user's code gives other results."""
    return digest(
        [(moments.mean.tolist(), moments.squares.tolist()) for moments in block.moments.values()]
    )


class Tally:
    """One job's progress: it hands out bundles of blocks, and merges their results in order."""

    def __init__(self, job: Job) -> None:
        self.job, self.state = job, State()
        self.configs: frozenset[str] = frozenset()  # the names of the configs that need this job
        self.block_seconds: float | None = None  # as last timed
        self._most_blocks = self._blocks_for(job.trials)
        self._sent_blocks = self._merged_blocks = 0
        self._needed_blocks = 1 if job.target else self._most_blocks

    def _blocks_for(self, trials: int) -> int:
        """Return how many blocks hold this many trials, rounded up."""
        return -(-trials // self.job.block_size)

    @property
    def blocks_left(self) -> int:
        """How many more blocks the job seems to need. It is 0 once the job is done."""
        return self._needed_blocks - self._merged_blocks

    @property
    def trials_expected(self) -> int:
        """How many trials the job seems to need in all, to meet its target or its budget."""
        return min(self._needed_blocks * self.job.block_size, self.job.trials)

    def _precision(self, state: State) -> float:
        """Return the job's uncertainty after a state's full blocks, or infinity if it has none."""
        return self.job.precision(state.whole) if state.whole else inf

    def _meets_target(self, precision: float) -> bool:
        return self.job.target is not None and precision <= self.job.target

    def _advance_to(self, state: State) -> None:
        """Take this state as the job's progress, and estimate anew the blocks that it needs."""
        self.state, self._merged_blocks = state, self._blocks_for(state.trials)
        if target := self.job.target:
            precision = self._precision(state)
            # The standard error falls as 1/√trials. One trial has none, and NaN fails each test.
            growth = min(precision / target, 1e9) ** 2 if precision < inf else 1
            more_blocks = 0 if precision <= target else int(self._merged_blocks * (growth - 1)) + 1
            self._needed_blocks = min(self._most_blocks, self._merged_blocks + more_blocks)

    def resume(self, saved: State) -> bool:
        """Adopt a saved state if an uninterrupted run would pass through it. Return whether so."""
        if saved.whole_trials > self.job.trials or self._meets_target(saved.best_before):
            return False
        if saved.trials != self.job.trials or self._meets_target(self._precision(saved)):
            saved = replace(saved, tail=None)
        if saved.probe != self.state.probe or saved.trials <= self.state.trials:
            return False
        self._advance_to(saved)
        self._sent_blocks = self._merged_blocks
        return True

    def next_bundle(self, workers: int = 1) -> Bundle | None:
        """Return the next blocks to send to a worker, or None if no more should be sent now.

        Blocks past a target are wasted. So beyond those that seem needed, each worker gets only
        one.
        """
        one_per_worker = min(self._most_blocks, self._merged_blocks + workers)
        unsent = max(self._needed_blocks, one_per_worker) - self._sent_blocks
        if unsent <= 0 or not self.blocks_left:
            return None
        count = int(BUNDLE_SECONDS / self.block_seconds) if self.block_seconds else 1
        if self.job.target:
            count = min(count, self._sent_blocks // 4)
        first = self._sent_blocks
        self._sent_blocks += max(1, min(count, unsent // workers, BUNDLE_BLOCKS))
        return Bundle(self.job, range(first, self._sent_blocks))

    def add(self, blocks: dict[int, Estimates]) -> None:
        """Merge finished blocks into the state, and ignore any past the target.

        They must come in order, which decides the last digit and the block that meets the target.
        """
        for number, block in blocks.items():
            if not self.blocks_left:
                return
            assert number == self._merged_blocks
            state = self.state
            if number == 0 and self.job.has_user_code:
                state = replace(state, probe=_probe(block))
            if block.trials < self.job.block_size:
                self._advance_to(replace(state, tail=block))
            else:
                best = min(state.best_before, self._precision(state))
                whole = state.whole + block if state.whole else block
                self._advance_to(replace(state, whole=whole, best_before=best))

    @property
    def estimates(self) -> Estimates:
        """The estimates from all the merged blocks, with the short last one."""
        first, *rest = (part for part in (self.state.whole, self.state.tail) if part)
        return sum(rest, first)
