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

from sslmc_cli.arrays import Array
from sslmc_cli.errors import SettingError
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
from sslmc_cli.simulation.spread import EXCEEDS, Spread
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.stage1.base import Stage1
from sslmc_cli.streams import stream

HALF_DIFFERENCE = "half_difference"
LEARNER = "(learner)"  # in place of a rule's name, for what Stage 1 reports about its fit

MISNAMED_AT_ONCE = 4  # regions, in a trial that was not seen
BLOCK_SIZES = (5000, 2500, 1000, 500, 250, 100, 50, 25, 10, 5, 2)


@dataclass(frozen=True)
class MonteCarlo(ABC):
    """A way to estimate the mean error of a scenario's rules, from random trials."""

    name: ClassVar[str]
    max_classes: ClassVar[float] = inf
    sees_rare_failures: ClassVar[bool]  # whether it measures failures far rarer than 1/nRep
    least_excess: ClassVar[float] = 0.0  # below this excess risk, the spread underflows

    @abstractmethod
    def supports(self, part: Part) -> bool:
        """Return whether this kind of Monte Carlo can simulate a scenario with this part."""

    @abstractmethod
    def block_size(self, scenario: Scenario) -> int:
        """Return the number of trials in a block.

        Only the numbers of classes and clusters decide it, so that all settings see the same
        labels.
        """

    @abstractmethod
    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        """Run one block of trials. Return each rule's excess risk and gap, at each l."""

    @abstractmethod
    def farthest(self, scenario: Scenario, rule: Rule) -> Array | float:
        """Bound how far a trial that was not seen could lie from the mean, at each l."""

    def trials_behind(self, estimates: Estimates) -> int:
        """Return the number of labelled sets that the estimates were averaged over."""
        return estimates.trials

    def limits(self, scenario: Scenario, rule: Rule, quantity: str = "excess") -> TrialBounds:
        """Bound one trial's value of a rule's "excess", "mismatch", "exceeds" or "error"."""
        if quantity == EXCEEDS:
            return TrialBounds(1, 1.0)
        is_random = np.asarray(scenario.measurements.ls) > 0  # with no label the error is exact
        if quantity == "mismatch":
            return TrialBounds(1, is_random * 1.0)
        farthest = is_random * self.farthest(scenario, rule)
        if scenario.measured_on_rows:
            # A rule that ignores the clusters can beat their best naming: its excess is below 0.
            can_be_negative = not rule.makes_match and quantity != "error"
            return TrialBounds(1, farthest, least=-1 if can_be_negative else 0)
        return TrialBounds(1 - scenario.bayes_error, farthest, scenario.integration_stderr)

    def interval(self, moments: Moments, limits: TrialBounds) -> tuple[Array, Array]:
        """Return the low and high ends of a mean's 95% interval."""
        return interval(moments, limits)

    def precision(self, limits: Mapping[Name, TrialBounds], estimates: Estimates) -> float:
        """Return the largest uncertainty of the named means, to compare with target_stderr.

        Plain trials are never more precise than 3/trials, since a rarer failure may not have shown.
        """
        uncertainties = [
            0.0 if self.sees_rare_failures else RULE_OF_THREE / self.trials_behind(estimates)
        ]
        for name, trial_bounds in limits.items():
            moments = estimates[name]
            # More trials cannot reduce the error of integration, so they do not wait for it.
            ends = self.interval(moments, replace(trial_bounds, integration=0))
            uncertainties.append(uncertainty(ends, moments.stderr) if moments.trials > 1 else inf)
        return max(uncertainties)

    def refusal(self, scenario: Scenario) -> SettingError | None:
        """Return the error to raise if this Monte Carlo cannot simulate the scenario, else None."""
        if self.max_classes < scenario.K:
            return SettingError("estimator", f"{self.name} needs K ≤ {self.max_classes}")
        for part in scenario.parts:
            if not self.supports(part):
                return refusal(f"estimator: {self.name}", part)
        return None


def moments_of(outcomes: Mapping[Rule, Outcome], reference: Rule | None = REFERENCE) -> Estimates:
    """Compute the moments of each rule's outcome, and of its gap to the reference rule.

    The gap is the difference between the two rules' losses on the same trials.
    """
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
    """Return the largest block of trials whose K × M scores (classes × clusters) stay small."""
    most_scores = np.clip(10_000 * M, 200_000, 2_000_000)
    return next((size for size in BLOCK_SIZES if size * K * M <= most_scores), 1)


def _without_labels(rule: Rule, block: BlockContext) -> Outcome:
    """Return a rule's exact outcome with no labels, where all assignments tie (Theorem 1)."""
    K, shape = block.stage1.K, (1, block.trials)
    loss = np.broadcast_to(block.stage1.regret.sum(axis=(0, 1)) / K, shape)
    if block.mismatch and rule.makes_match:
        return Outcome(loss, np.full(shape, 1 - rule.chance_of_match_without_labels(K)))
    return Outcome(loss, unconverged=np.zeros(shape) if rule.reports_convergence else None)


def floor_of(scenario: Scenario, stage1: Stage1) -> float:
    """Return what to subtract from a loss to get the excess risk.

    A loss that is measured on rows is the error itself, so that is the floor: the error of the best
    naming of the clusters. Any other loss is the excess risk already, so it is 0.
    """
    return stage1.reports["floor"].item() if scenario.measured_on_rows else 0.0


def from_the_floor(scenario: Scenario, stage1: Stage1, estimates: Estimates) -> Estimates:
    """Turn losses measured on rows into an "error", and an "excess" over the best naming.

    The rules' losses arrive under the name "excess". Where they are not measured on rows, that is
    what they are, and the estimates are returned unchanged.
    """
    if not scenario.measured_on_rows:
        return estimates
    moments = dict(estimates.moments)
    for (quantity, rule_name), loss in estimates.moments.items():
        if quantity == "excess":
            excess = (loss.mean - floor_of(scenario, stage1)).round(14)
            moments["error", rule_name] = loss
            moments["excess", rule_name] = replace(loss, mean=excess)
    return replace(estimates, moments=moments)


class Plain(MonteCarlo):
    """Plain Monte Carlo: each trial draws its labels as the scenario says, and all weigh alike."""

    name = "plain"
    sees_rare_failures = False

    def supports(self, part: Part) -> bool:
        """Accept any part of a scenario, since plain trials only call it."""
        return True

    def block_size(self, scenario: Scenario) -> int:
        return trials_at_once(scenario.K, scenario.M or scenario.K)

    def farthest(self, scenario: Scenario, rule: Rule) -> float:
        """Bound an unseen trial's distance from the mean by the cost of misnaming a few regions.

        With many classes, allowing for all of them at once would drown the standard error. Only a
        rule whose errors are not local is allowed all regions.
        """
        costs = np.sort(np.ptp(scenario.typical_stage1.regret[..., 0], axis=0))
        return float(costs[-MISNAMED_AT_ONCE:].sum() if rule.errs_locally else costs.sum())

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        """Learn the clusters and run a block of trials. Return the rules' and learner's moments."""
        stage1 = scenario.learner.learn(scenario.truth, stream(rng, "fit"), trials)
        learner_reports = Estimates.of(
            {(key, LEARNER): report for key, report in stage1.reports.items()}
        )
        estimates = self.run_trials(scenario, stage1, rng, trials)
        return from_the_floor(scenario, stage1, estimates) | learner_reports

    def run_trials(
        self, scenario: Scenario, stage1: Stage1, rng: np.random.Generator, trials: int
    ) -> Estimates:
        """Draw the labels, let each rule use them, and measure its loss at each l.

        These are the paper's Stages 2 and 3. stage1 holds the clusters that were learnt.
        """
        block, rules = scenario.block_context(stage1, trials), scenario.computed_rules
        trackers = {rule: rule.start(block, stream(rng, rule.name)) for rule in rules}
        ls, reference = np.asarray(scenario.measurements.ls), scenario.measurements.reference

        def measure(outcomes: Mapping[Rule, Outcome]) -> Estimates:
            """Reduce the rules' outcomes over the trials to their moments."""
            estimates = moments_of(outcomes, reference)
            if scenario.measurements.halves:
                estimates |= _half_differences(outcomes, trials)
            return estimates

        by_batch, spread = [], Spread(scenario, block, floor_of(scenario, stage1), rng)
        if ls[0] == 0:
            guesses = {rule: _without_labels(rule, block) for rule in rules}
            by_batch.append(measure(guesses) | spread.without_labels())
        for batch in Labelling(scenario.chooser, scenario.annotator, block, rng).batches(ls):
            outcomes = {rule: track(batch) for rule, track in trackers.items()}
            exceeding = spread.follow(batch, outcomes)
            if batch.wanted.any():
                by_batch.append(measure(outcomes) | exceeding)
        return Estimates.side_by_side(by_batch)
