"""Error against the number of labels, by plain Monte Carlo (Section 8).

Each trial's labelled set grows one label at a time, so one pass gives the whole curve. No test
points are drawn: eq. 11 gives the error of an assignment exactly.
"""

from dataclasses import replace

import numpy as np

from sslmc_cli.models.learnt import Models
from sslmc_cli.rules.base import Briefing, Rule
from sslmc_cli.simulation.estimator import LEARNER, Estimator, moments_of
from sslmc_cli.simulation.labelling import Labelling
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.scenario import Part, Scenario
from sslmc_cli.simulation.streams import stream
from sslmc_cli.solvers.base import Outcome

MISNAMED_AT_ONCE = 4


def trials_at_once(K: int, M: int) -> int:
    sizes = (5000, 2500, 1000, 500, 250, 100, 50, 25, 10, 5, 2)
    most = np.clip(10_000 * M, 200_000, 2_000_000)  # scores in a block
    return next((size for size in sizes if size * K * M <= most), 1)


def _blind(rule: Rule, briefing: Briefing) -> Outcome:
    """With no label every assignment ties, and so does every decision (Theorem 1)."""
    K, shape = briefing.models.K, (1, briefing.trials)
    excess = np.broadcast_to(briefing.models.regret.sum(axis=(0, 1)) / K, shape)
    if briefing.mismatch and rule.makes_match:
        return Outcome(excess, np.full(shape, 1 - rule.chance_of_blind_match(K)))
    return Outcome(excess)


def floor_of(scenario: Scenario, models: Models) -> float:
    """Where no Bayes error is known, the excess is measured from the best naming's error."""
    return models.reports["floor"].item() if scenario.is_real else 0.0


def from_the_floor(scenario: Scenario, models: Models, estimates: Estimates) -> Estimates:
    """On a real table the regrets sum to the error itself."""
    if not scenario.is_real:
        return estimates
    moments = dict(estimates.moments)
    for (quantity, whose), own in estimates.moments.items():
        if quantity == "excess":
            above = (own.mean - floor_of(scenario, models)).round(14)
            moments["error", whose], moments["excess", whose] = own, replace(own, mean=above)
    return Estimates(moments)


class Plain(Estimator):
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
        costs = np.sort(np.ptp(scenario.typical_models.regret[..., 0], axis=0))
        return float(costs[-MISNAMED_AT_ONCE:].sum() if rule.errs_locally else costs.sum())

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        models = scenario.learner.learn(scenario.truth, stream(rng, "fit"), trials)
        learning = Estimates.of({(key, LEARNER): own for key, own in models.reports.items()})
        estimates = self.run_trials(scenario, models, rng, trials)
        return from_the_floor(scenario, models, estimates) | learning

    def run_trials(
        self, scenario: Scenario, models: Models, rng: np.random.Generator, trials: int
    ) -> Estimates:
        """Stages 2 and 3: draw the labels, let each rule score them, and count what it loses."""
        briefing, rules = scenario.briefing(models, trials), scenario.computed_rules
        trackers = {rule: rule.start(briefing, stream(rng, rule.name)) for rule in rules}
        parts, ls = [], np.asarray(scenario.readout.ls)
        if ls[0] == 0:
            parts.append(moments_of({rule: _blind(rule, briefing) for rule in rules}))
        for batch in Labelling(scenario, briefing, rng).batches(ls):
            outcomes = {rule: track(batch) for rule, track in trackers.items()}
            if batch.wanted.any():
                parts.append(moments_of(outcomes))
        return Estimates.side_by_side(parts)
