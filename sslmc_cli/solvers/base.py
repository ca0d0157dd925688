"""What a solver is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import TIE_TOLERANCE

# Scores that are closer than this, relative to their size, tie. By the bytes of a score.
TOLERANCE = {4: 1e-6, 8: TIE_TOLERANCE}
SINGLE_PRECISION_LABELS = 2000


@dataclass(frozen=True)
class Votes:
    """Each label adds 1 to the score of its class and one component."""

    component: Indices  # [label, trial]


@dataclass(frozen=True)
class Weights:
    """Each label adds a number to the score of its class and every component."""

    values: Array  # [component, label, trial]
    can_tie: bool  # whether classes that have labels can, but for rounding; the others always do


Evidence = Votes | Weights


@dataclass(frozen=True)
class Solver:
    ties: str  # the value of that key
    max_classes: float

    @property
    def setting(self) -> str:
        return f"ties: {self.ties}"


AVERAGED_TIES, RANDOM_TIES = Solver("average", 12), Solver("random", inf)
SOLVERS = {solver.ties: solver for solver in (AVERAGED_TIES, RANDOM_TIES)}


@dataclass(frozen=True)
class Problem:
    """The assignments to be found in one block of trials."""

    regret: Array  # [class, component, trial or 1]
    trials: int
    l_max: int
    mismatch: bool = False  # whether it is asked for


@dataclass(frozen=True)
class Outcome:
    """How a rule fared, as [wanted label, trial]."""

    loss: Array  # the excess risk, or the error itself where it is measured on rows
    mismatch: Array | None = None  # the chance that its match is not the true one
    unconverged: Array | None = None  # 1 where a classifier's fit did not converge
    messages: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by kind and place


class SolverState(Protocol):
    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        """Add a batch of labels, classes[label, trial], and solve after each one that is wanted."""
