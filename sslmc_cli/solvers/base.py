"""What a solver is given, and what it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from math import inf
from typing import ClassVar, Protocol

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import TIE_TOLERANCE

SINGLE_PRECISION_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Votes:
    """Each label adds 1 to the score of its class and one component."""

    component: Indices  # [label, trial]


@dataclass(frozen=True)
class Weights:
    """Each label adds a number to the score of its class and every component."""

    values: Array  # [component, label, trial]


Evidence = Votes | Weights


class Ties(Enum):
    """How classes that have labels can tie. Those without always do."""

    NEVER = auto()
    EXACTLY = auto()  # the scores are counts
    BUT_FOR_ROUNDING = auto()


@dataclass(frozen=True)
class Problem:
    """The assignments to be found in one block of trials."""

    regret: Array  # [class, component, trial or 1]
    trials: int
    l_max: int
    ties: Ties
    mismatch: bool = False  # whether it is asked for


@dataclass(frozen=True)
class Outcome:
    """How a rule fared, as [wanted label, trial]."""

    excess: Array
    mismatch: Array | None = None  # the chance that its match is not the true one
    unconverged: Array | None = None  # 1 where a classifier's fit did not converge


class SolverState(Protocol):
    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        """Add a batch of labels, classes[label, trial], and solve after each one that is wanted."""


@dataclass(frozen=True)
class Solver(ABC):
    name: ClassVar[str]
    setting: ClassVar[str]  # how a config asks for it
    max_classes: ClassVar[float] = inf

    @property
    def advice(self) -> str | None:
        """For whoever ends up with it."""
        return None

    @abstractmethod
    def start(self, problem: Problem, rng: np.random.Generator) -> SolverState: ...


def tolerance_for(problem: Problem, evidence: Evidence) -> float:
    """Relative to the scores; 0 unless rounding can hide the problem's ties."""
    if problem.ties is not Ties.BUT_FOR_ROUNDING:
        return 0.0
    is_single = isinstance(evidence, Weights) and evidence.values.dtype == np.float32
    return SINGLE_PRECISION_TOLERANCE if is_single else TIE_TOLERANCE


def least_tie(best: Array, tolerance: float) -> Array:
    """The least score that ties with the best."""
    return best - tolerance * (1 + np.abs(best)) if tolerance else best
