"""How a scenario's mean error is estimated, and the paper's way: plain Monte Carlo (Section 8).

Each trial's labelled set grows one label at a time, so one pass gives the whole curve. No test
points are drawn: eq. 11 gives the error of an assignment exactly.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import ClassVar

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Array
from sslmc_cli.rules import REFERENCE
from sslmc_cli.rules.base import BlockContext, Rule
from sslmc_cli.simulation.labelling import Labelling
from sslmc_cli.simulation.moments import (
    RULE_OF_THREE,
    Estimates,
    Moments,
    Name,
    TrialBounds,
    interval,
    uncertainty,
)
from sslmc_cli.simulation.scenario import Part, Scenario, refusal
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.stage1.base import Stage1
from sslmc_cli.streams import stream

HALF_DIFFERENCE = "half_difference"
LEARNER = "(learner)"  # in place of a rule's name, for how the learning went

MISNAMED_AT_ONCE = 4


@dataclass(frozen=True)
class MonteCarlo(ABC):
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

    def limits(self, scenario: Scenario, rule: Rule, quantity: str = "excess") -> TrialBounds:
        """Of its excess, its mismatch or, on a table, its error."""
        is_random = np.asarray(scenario.measurements.ls) > 0  # with no label the error is exact
        if quantity == "mismatch":
            return TrialBounds(1, is_random * 1.0)
        farthest = is_random * self.farthest(scenario, rule)
        if scenario.measured_on_rows:
            # A rule that does not go by the clusters can beat their floor.
            return TrialBounds(
                1, farthest, least=0 if rule.makes_match or quantity == "error" else -1
            )
        return TrialBounds(1 - scenario.bayes_error, farthest, scenario.integration_stderr)

    def interval(self, moments: Moments, limits: TrialBounds) -> tuple[Array, Array]:
        """The 95% interval of a mean."""
        return interval(moments, limits)

    def precision(self, limits: Mapping[Name, TrialBounds], estimates: Estimates) -> float:
        """What target_stderr watches: the largest standard error, and the widest interval."""
        worst = [0.0 if self.sees_rare_failures else RULE_OF_THREE / self.trials_behind(estimates)]
        for name, own in limits.items():
            moments = estimates[name]
            # More trials cannot reduce the error of integration, so they do not wait for it.
            bounds = self.interval(moments, replace(own, integration=0))
            worst.append(uncertainty(bounds, moments.stderr) if moments.trials > 1 else inf)
        return max(worst)

    def refusal(self, scenario: Scenario) -> SettingError | None:
        if self.max_classes < scenario.K:
            return SettingError("estimator", f"{self.name} needs K ≤ {self.max_classes}")
        for part in scenario.parts:
            if not self.supports(part):
                return refusal(f"estimator: {self.name}", part)
        return None


def moments_of(outcomes: Mapping[Rule, Outcome], reference: Rule | None = REFERENCE) -> Estimates:
    """Of each rule's results, and of its gap to the reference on the same trials."""
    values, messages = {}, dict[tuple[str, ...], str]()
    for rule, outcome in outcomes.items():
        name = rule.name
        values["excess", name] = outcome.loss
        if reference and rule != reference and reference in outcomes:
            values["gap", name] = outcome.loss - outcomes[reference].loss
        if outcome.mismatch is not None:
            values["mismatch", name] = outcome.mismatch
        if outcome.unconverged is not None:
            values["unconverged", name] = outcome.unconverged
        messages |= {(name, *key): text for key, text in outcome.messages.items()}
    return replace(Estimates.of(values), messages=messages)


def _half_differences(outcomes: Mapping[Rule, Outcome], trials: int) -> Estimates:
    """Measure half the difference between the mean losses of the even and of the odd trials.

    It has a mean of 0 and the variance of the mean loss. Unlike a standard error it can be
    subtracted between any two rules, and averaged over l. A single trial gives 0.
    """
    paired = trials - trials % 2
    signs = np.zeros(trials)
    signs[:paired] = np.resize([1, -1], paired) * np.sqrt(trials / max(paired, 1))
    return Estimates.of(
        {(HALF_DIFFERENCE, rule.name): signs * outcome.loss for rule, outcome in outcomes.items()}
    )


def trials_at_once(K: int, M: int) -> int:
    sizes = (5000, 2500, 1000, 500, 250, 100, 50, 25, 10, 5, 2)
    most = np.clip(10_000 * M, 200_000, 2_000_000)  # scores in a block
    return next((size for size in sizes if size * K * M <= most), 1)


def _without_labels(rule: Rule, block: BlockContext) -> Outcome:
    """With no label every assignment ties, and so does every decision (Theorem 1)."""
    K, shape = block.stage1.K, (1, block.trials)
    excess = np.broadcast_to(block.stage1.regret.sum(axis=(0, 1)) / K, shape)
    if block.mismatch and rule.makes_match:
        return Outcome(excess, np.full(shape, 1 - rule.chance_of_match_without_labels(K)))
    return Outcome(excess, unconverged=np.zeros(shape) if rule.reports_convergence else None)


def floor_of(scenario: Scenario, stage1: Stage1) -> float:
    """Where no Bayes error is known, the excess is measured from the best naming's error."""
    return stage1.reports["floor"].item() if scenario.measured_on_rows else 0.0


def from_the_floor(scenario: Scenario, stage1: Stage1, estimates: Estimates) -> Estimates:
    """On a real table the regrets sum to the error itself."""
    if not scenario.measured_on_rows:
        return estimates
    moments = dict(estimates.moments)
    for (quantity, whose), own in estimates.moments.items():
        if quantity == "excess":
            above = (own.mean - floor_of(scenario, stage1)).round(14)
            moments["error", whose], moments["excess", whose] = own, replace(own, mean=above)
    return replace(estimates, moments=moments)


class Plain(MonteCarlo):
    name = "plain"
    sees_rare_failures = False

    def supports(self, part: Part) -> bool:
        """It only calls each part, so any will do."""
        return True

    def block_size(self, scenario: Scenario) -> int:
        return trials_at_once(scenario.K, scenario.M or scenario.K)

    def farthest(self, scenario: Scenario, rule: Rule) -> float:
        """The most that misnaming a few regions can cost.

        With many classes, allowing for all of them at once would drown the standard error.
        """
        costs = np.sort(np.ptp(scenario.typical_stage1.regret[..., 0], axis=0))
        return float(costs[-MISNAMED_AT_ONCE:].sum() if rule.errs_locally else costs.sum())

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        stage1 = scenario.learner.learn(scenario.truth, stream(rng, "fit"), trials)
        learning = Estimates.of({(key, LEARNER): own for key, own in stage1.reports.items()})
        estimates = self.run_trials(scenario, stage1, rng, trials)
        return from_the_floor(scenario, stage1, estimates) | learning

    def run_trials(
        self, scenario: Scenario, stage1: Stage1, rng: np.random.Generator, trials: int
    ) -> Estimates:
        """Stages 2 and 3: draw the labels, let each rule score them, and count what it loses."""
        block, rules = scenario.block_context(stage1, trials), scenario.computed_rules
        trackers = {rule: rule.start(block, stream(rng, rule.name)) for rule in rules}
        ls, reference = np.asarray(scenario.measurements.ls), scenario.measurements.reference

        def measure(outcomes: Mapping[Rule, Outcome]) -> Estimates:
            estimates = moments_of(outcomes, reference)
            if scenario.measurements.halves:
                estimates |= _half_differences(outcomes, trials)
            return estimates

        parts = []
        if ls[0] == 0:
            parts.append(measure({rule: _without_labels(rule, block) for rule in rules}))
        for batch in Labelling(scenario.chooser, scenario.annotator, block, rng).batches(ls):
            outcomes = {rule: track(batch) for rule, track in trackers.items()}
            if batch.wanted.any():
                parts.append(measure(outcomes))
        return Estimates.side_by_side(parts)
