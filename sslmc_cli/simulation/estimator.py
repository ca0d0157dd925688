"""What an estimator is. It says what it supports, and refuses everything else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import ClassVar

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Array
from sslmc_cli.rules import REFERENCE
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.intervals import Limits, interval
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.scenario import Part, Scenario, refusal
from sslmc_cli.solvers.base import Outcome

LEARNER = "(learner)"  # in place of a rule's name, for how the learning went


@dataclass(frozen=True)
class Estimator(ABC):
    name: ClassVar[str]
    max_classes: ClassVar[float] = inf
    sees_rare_failures: ClassVar[bool]  # those far rarer than one in nRep
    least_excess: ClassVar[float] = 0.0  # below this its spread underflows

    @abstractmethod
    def supports(self, part: Part) -> bool: ...

    @abstractmethod
    def block_size(self, scenario: Scenario) -> int:
        """Trials in a block. K and M alone decide it, so that all settings see the same labels."""

    @abstractmethod
    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        """Each rule's excess and gap, at each l, from one block of trials."""

    @abstractmethod
    def farthest(self, scenario: Scenario, rule: Rule) -> Array | float:
        """How far from the mean a trial that was not seen could lie, at each l."""

    def limits(self, scenario: Scenario, rule: Rule) -> Limits:
        is_random = np.asarray(scenario.readout.ls) > 0  # with no label the error is exact
        farthest = is_random * self.farthest(scenario, rule)
        return Limits(1 - scenario.bayes_error, farthest, scenario.integration_stderr)

    def interval(self, estimates: Estimates, rule: Rule, limits: Limits) -> tuple[Array, Array]:
        """The 95% interval of the rule's excess risk."""
        moments = estimates["excess", rule.name]
        low, high = interval(moments, limits)
        is_lost = moments.mean < self.least_excess
        return np.where(is_lost, 0, low), np.where(is_lost, high.clip(self.least_excess), high)

    def refusal(self, scenario: Scenario) -> SettingError | None:
        if self.max_classes < scenario.K:
            return SettingError("estimator", f"{self.name} needs K ≤ {self.max_classes}")
        for part in scenario.parts:
            if not self.supports(part):
                return refusal(f"estimator: {self.name}", part)
        return None


def paired(outcomes: Mapping[Rule, Outcome]) -> Estimates:
    """Each rule's results, and its gap to PC_SSL on the same trials."""
    values = {}
    for rule, outcome in outcomes.items():
        name = rule.name
        values["excess", name] = outcome.excess
        if rule != REFERENCE and REFERENCE in outcomes:
            values["gap", name] = outcome.excess - outcomes[REFERENCE].excess
        if outcome.mismatch is not None:
            values["mismatch", name] = outcome.mismatch
    return Estimates.of(values)
