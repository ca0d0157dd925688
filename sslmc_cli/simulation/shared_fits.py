"""Trials that share a fit are not independent, so the fit is the unit of replication."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.moments import Estimates, Moments, Name, TrialBounds
from sslmc_cli.simulation.monte_carlo import (
    HALF_DIFFERENCE,
    LEARNER,
    MonteCarlo,
    Plain,
    from_the_floor,
    trials_at_once,
)
from sslmc_cli.simulation.scenario import Part, Scenario
from sslmc_cli.simulation.spread import EXCEEDS
from sslmc_cli.streams import stream

FEWEST_TO_STOP = 10  # the spread of fewer fits is too uncertain to meet a target


@dataclass(frozen=True)
class SharedFits(MonteCarlo):
    """Plain trials in groups, each of which shares one fit of the clusters.

    To the runner a fit is one trial of one block, and its values are the means of its trials.
    """

    plain: Plain
    trials_per_fit: int
    keeps_scores: bool = False  # whether to keep each fit's mean error, beside the moments

    name = "plain"
    sees_rare_failures = False

    def supports(self, part: Part) -> bool:
        return self.plain.supports(part)

    def block_size(self, scenario: Scenario) -> int:
        return 1

    def trials_behind(self, estimates: Estimates) -> int:
        """Return the number of labelled sets in all, since the estimates count only the fits."""
        return estimates.trials * self.trials_per_fit

    def farthest(self, scenario: Scenario, rule: Rule) -> float:
        return 1.0

    def limits(self, scenario: Scenario, rule: Rule, quantity: str = "excess") -> TrialBounds:
        """Bound one fit's mean of a rule's "excess", "mismatch" or "error", at each l.

        After n fits that agree, another local optimum may still have a chance of 3/n. Assume that
        it has an error of at most 1 − 1/K, that of a guess.
        """
        limits = super().limits(scenario, rule, quantity)
        is_from_floor = scenario.measured_on_rows and quantity == "excess"
        # An unseen fit may change a chance by all of its range. On rows it moves the floor too.
        is_moved = scenario.depends_on_fit(rule) or (
            quantity == EXCEEDS and scenario.measured_on_rows
        )
        if quantity in ("mismatch", EXCEEDS) and is_moved:
            return limits
        if is_from_floor or scenario.depends_on_fit(rule):
            return replace(limits, farthest=limits.farthest * (1 - 1 / scenario.K))
        return replace(limits, farthest=limits.farthest / self.trials_per_fit)  # one more trial

    def precision(self, limits: Mapping[Name, TrialBounds], estimates: Estimates) -> float:
        """Return the largest uncertainty of the means, or infinity while the fits are too few."""
        return super().precision(limits, estimates) if estimates.trials >= FEWEST_TO_STOP else inf

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        return self.one_fit(scenario, stream(rng, "fit"), rng)

    def one_fit(
        self, scenario: Scenario, fit_rng: np.random.Generator, rng: np.random.Generator
    ) -> Estimates:
        """Fit the clusters once, run that fit's trials, and return their means as one trial."""
        stage1 = scenario.learner.learn(scenario.truth, fit_rng, 1)
        block_size = (
            stage1.split.trials_at_once if stage1.split else trials_at_once(stage1.K, stage1.M)
        )
        trials = self.trials_per_fit
        blocks = (
            self.plain.run_trials(
                scenario, stage1, stream(rng, f"from {first}"), min(block_size, trials - first)
            )
            for first in range(0, trials, block_size)
        )
        pooled = from_the_floor(scenario, stage1, sum(blocks, next(blocks)))
        means = {name: moments.mean[..., None] for name, moments in pooled.moments.items()}
        means |= {(key, LEARNER): report for key, report in stage1.reports.items()}
        moments = {name: Moments.of(mean) for name, mean in means.items()}
        for name, mean in means.items():
            if self.keeps_scores and name[0] in ("error", HALF_DIFFERENCE):
                moments[name] = replace(moments[name], values=mean)
        return Estimates(moments, pooled.messages)
