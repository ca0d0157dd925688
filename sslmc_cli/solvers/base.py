"""What a solver is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import TIE_TOLERANCE

# Scores that are closer than this, relative to their size, tie. The key is a score's bytes.
TOLERANCE = {4: 1e-6, 8: TIE_TOLERANCE}
SINGLE_PRECISION_LABELS = 2000  # the most labels whose scores are summed in float32


@dataclass(frozen=True)
class Votes:
    """Evidence in which each label adds 1 to the score of its class with one component."""

    component: Indices  # [label, trial]


@dataclass(frozen=True)
class Weights:
    """Evidence in which each label adds a number to its class's score with every component."""

    values: Array  # [component, label, trial]
    can_tie: bool  # whether labelled classes can tie, up to rounding; unlabelled ones always do


Evidence = Votes | Weights


@dataclass(frozen=True)
class Solver:
    """A way to treat tied best assignments, and the most classes that it supports."""

    ties: str  # the value of the config key `ties` that selects it
    max_classes: float

    @property
    def setting(self) -> str:
        return f"ties: {self.ties}"


AVERAGED_TIES, RANDOM_TIES = Solver("average", 12), Solver("random", inf)
SOLVERS = {solver.ties: solver for solver in (AVERAGED_TIES, RANDOM_TIES)}


@dataclass(frozen=True)
class Problem:
    """The assignments to be found in one block of trials."""

    regret: Array  # [class, component, trial or 1]: the excess error that each pair adds
    trials: int
    l_max: int
    mismatch: bool = False  # whether to report the chance of a wrong match


@dataclass(frozen=True)
class Outcome:
    """A rule's results after each wanted label. The arrays are [wanted label, trial]."""

    loss: Array  # the excess risk, or the error itself where it is measured on rows
    mismatch: Array | None = None  # the chance that its match is not the true one
    unconverged: Array | None = None  # 1 where a classifier's fit did not converge
    # A user's classifier's warnings and failures.
    messages: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by kind and place


class SolverState(Protocol):
    """A solver's running scores for one block of trials."""

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        """Add a batch of labels, classes[label, trial], and solve after each one that is wanted."""
