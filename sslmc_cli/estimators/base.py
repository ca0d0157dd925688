"""What an estimator is. It says what it supports, and refuses everything else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import ClassVar

import numpy as np

from sslmc_cli.engines.moments import Estimates
from sslmc_cli.errors import SettingError
from sslmc_cli.rules import REFERENCE
from sslmc_cli.scenario import Part, Scenario, refusal
from sslmc_cli.solvers.base import Outcome

LEARNER = "(learner)"  # in place of a rule's name, for how the learning went


@dataclass(frozen=True)
class Estimator(ABC):
    name: ClassVar[str]
    max_classes: ClassVar[float] = inf
    sees_rare_failures: ClassVar[bool]  # those far rarer than one in nRep

    @abstractmethod
    def supports(self, part: Part) -> bool: ...

    @abstractmethod
    def block_size(self, K: int) -> int:
        """Trials in a block. It depends on K alone, so that all settings see the same labels."""

    @abstractmethod
    def trial_seconds(self, scenario: Scenario) -> float:
        """A rough time on one core. It shapes the schedule, and the budgets of plan."""

    @abstractmethod
    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        """Each rule's excess and gap, at each l, from one block of trials."""

    def refusal(self, scenario: Scenario) -> SettingError | None:
        if self.max_classes < scenario.K:
            return SettingError("estimator", f"{self.name} needs K ≤ {self.max_classes}")
        for part in scenario.parts:
            if not self.supports(part):
                return refusal(f"estimator: {self.name}", part)
        return None


def paired(outcomes: Mapping[str, Outcome]) -> Estimates:
    """Each rule's results, and its gap to PC_SSL on the same trials."""
    values = {}
    for name, outcome in outcomes.items():
        values["excess", name] = outcome.excess
        if name != REFERENCE.name:
            values["gap", name] = outcome.excess - outcomes[REFERENCE.name].excess
        if outcome.mismatch is not None:
            values["mismatch", name] = outcome.mismatch
    return Estimates.of(values)
