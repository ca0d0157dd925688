"""What an estimator is. It says what it supports, and refuses everything else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import ClassVar

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Array
from sslmc_cli.rules import REFERENCE
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.intervals import RULE_OF_THREE, Limits, interval, uncertainty
from sslmc_cli.simulation.moments import Estimates, Moments, Name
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

    def trials_behind(self, estimates: Estimates) -> int:
        return estimates.trials

    def limits(self, scenario: Scenario, rule: Rule) -> Limits:
        is_random = np.asarray(scenario.readout.ls) > 0  # with no label the error is exact
        farthest = is_random * self.farthest(scenario, rule)
        if scenario.is_real:  # a rule that does not go by the clusters can beat their floor
            return Limits(1, farthest, least=0 if rule.makes_match else -1)
        return Limits(1 - scenario.bayes_error, farthest, scenario.integration_stderr)

    def interval(self, moments: Moments, limits: Limits) -> tuple[Array, Array]:
        """The 95% interval of a mean."""
        return interval(moments, limits)

    def precision(self, limits: Mapping[Name, Limits], estimates: Estimates) -> float:
        """What target_stderr watches: the largest standard error, and the widest interval."""
        worst = [0.0 if self.sees_rare_failures else RULE_OF_THREE / self.trials_behind(estimates)]
        for name, own in limits.items():
            moments = estimates[name]
            # More trials cannot reduce the error of integration, so they do not wait for it.
            bounds = self.interval(moments, replace(own, integration=0))
            worst.append(uncertainty(bounds, np.nan_to_num(moments.stderr, nan=np.inf)))
        return max(worst)

    def refusal(self, scenario: Scenario) -> SettingError | None:
        if self.max_classes < scenario.K:
            return SettingError("estimator", f"{self.name} needs K ≤ {self.max_classes}")
        for part in scenario.parts:
            if not self.supports(part):
                return refusal(f"estimator: {self.name}", part)
        return None


def moments_of(outcomes: Mapping[Rule, Outcome]) -> Estimates:
    """Of each rule's results, and of its gap to PC_SSL on the same trials."""
    values = {}
    for rule, outcome in outcomes.items():
        name = rule.name
        values["excess", name] = outcome.excess
        if rule != REFERENCE and REFERENCE in outcomes:
            values["gap", name] = outcome.excess - outcomes[REFERENCE].excess
        if outcome.mismatch is not None:
            values["mismatch", name] = outcome.mismatch
    return Estimates.of(values)
