"""The steps of a command: a simulation's trials, or a call on the results of earlier steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

from sslmc_cli.runner.blocks import Finished, one_thread
from sslmc_cli.runner.tally import Tally


class Place(Enum):
    HERE = auto()
    POOL = auto()  # here too, while there is no pool
    CLUSTER = auto()


@dataclass(frozen=True)
class Task:
    step: "Step"
    run: Callable[[], Any]
    seconds: float  # a guess


class Step(ABC):
    def __init__(self, place: Place, needs: Sequence["Step"] = ()) -> None:
        self.place, self.needs = place, needs
        self.users: list[Step] = []
        for need in needs:
            need.users.append(self)
        self.goals: set[Step] = set()  # the last steps that it serves
        self.is_optional = False  # if so, and it fails, its users get the error as its result
        self.is_over = False
        self.result: Any = None
        self.error: Exception | None = None

    @property
    @abstractmethod
    def seconds_left(self) -> float:
        """A guess."""

    @property
    @abstractmethod
    def longest_task(self) -> float: ...

    @abstractmethod
    def next_task(self, workers: int) -> Task | None:
        """None if it has no more, at least until one that is under way has finished."""

    @abstractmethod
    def add(self, returned: Any) -> bool:
        """Take what a task returned, and say whether the step now has its result."""


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with one_thread():
        return function(*arguments)


class Call(Step):
    def __init__(
        self, function: Callable[..., Any], needs: Sequence[Step], place: Place, seconds: float
    ) -> None:
        super().__init__(place, needs)
        self._function, self._seconds, self._is_sent = function, seconds, False

    @property
    def seconds_left(self) -> float:
        return 0 if self.is_over else self._seconds

    @property
    def longest_task(self) -> float:
        return self._seconds

    def next_task(self, workers: int) -> Task | None:
        if self._is_sent:
            return None
        self._is_sent = True
        arguments = (need.error or need.result for need in self.needs)
        return Task(self, partial(_on_one_thread, self._function, *arguments), self._seconds)

    def add(self, returned: Any) -> bool:
        self.result = returned
        return True


class Trials(Step):
    def __init__(self, tally: Tally, place: Place, setup_seconds: float) -> None:
        super().__init__(place)
        self.tally, self._bundles = tally, tally.bundles()
        self.saved_trials = self._sent_trials = tally.state.trials
        self._under_way = 0
        self._setup_seconds = setup_seconds  # each process spends them in its first task
        if tally.done:
            self.is_over, self.result = True, tally.result

    @property
    def seconds_left(self) -> float:
        return 0 if self.is_over else self._setup_seconds + self.tally.seconds_left

    @property
    def longest_task(self) -> float:
        return min(self.seconds_left, self._setup_seconds + self.tally.simulation.block_seconds)

    def next_task(self, workers: int) -> Task | None:
        # Blocks past a target are wasted, so beyond those that seem needed each worker gets one.
        is_unknown = self.tally.simulation.target and not self.tally.state.trials
        if self._under_way >= workers and (is_unknown or self._sent_trials >= self.tally.needed):
            return None
        if (bundle := next(self._bundles, None)) is None:
            return None
        self._under_way += 1
        self._sent_trials += sum(bundle.sizes)
        seconds = sum(bundle.sizes) * self.tally.simulation.trial_seconds
        is_first = self._under_way == 1
        return Task(self, bundle.run, seconds + (self._setup_seconds if is_first else 0))

    def add(self, returned: Finished) -> bool:
        self._under_way, self._setup_seconds = self._under_way - 1, 0
        self.tally.add(returned)
        if self.tally.done:
            self.result = self.tally.result
        return self.result is not None
