"""Trials that share a fit are not independent, so the fit is the unit of replication."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.moments import Estimates, Moments, Name, TrialBounds, interval
from sslmc_cli.simulation.monte_carlo import (
    LEARNER,
    MonteCarlo,
    Plain,
    from_the_floor,
    trials_at_once,
)
from sslmc_cli.simulation.scenario import Part, Scenario
from sslmc_cli.streams import stream

# A fit that was not seen may lie this many standard deviations out: a few fits are far worse.
UNSEEN_FIT = 3
FEWEST_TO_STOP = 10  # the spread of fewer fits is too uncertain to meet a target


@dataclass(frozen=True)
class OverFits(MonteCarlo):
    """To the runner a fit is one trial of one block, and its values are its trials' means."""

    plain: Plain
    trials_per_fit: int

    name = "plain"
    sees_rare_failures = False

    def supports(self, part: Part) -> bool:
        return self.plain.supports(part)

    def block_size(self, scenario: Scenario) -> int:
        return 1

    def trials_behind(self, estimates: Estimates) -> int:
        return estimates.trials * self.trials_per_fit

    def farthest(self, scenario: Scenario, rule: Rule) -> float:
        return 1.0

    def interval(self, moments: Moments, limits: TrialBounds) -> tuple[Array, Array]:
        spread = np.nan_to_num(moments.stderr) * np.sqrt(moments.trials)
        # A few fits may all have found one optimum, and then their spread says nothing of others.
        unseen = 1 / self.trials_per_fit + 1 / moments.trials
        farthest = limits.farthest * unseen + UNSEEN_FIT * spread
        return interval(moments, replace(limits, farthest=farthest))

    def precision(self, limits: Mapping[Name, TrialBounds], estimates: Estimates) -> float:
        return super().precision(limits, estimates) if estimates.trials >= FEWEST_TO_STOP else inf

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        return self.one_fit(scenario, stream(rng, "fit"), rng)

    def one_fit(
        self, scenario: Scenario, fit_rng: np.random.Generator, rng: np.random.Generator
    ) -> Estimates:
        stage1 = scenario.learner.learn(scenario.truth, fit_rng, 1)
        size, count = trials_at_once(stage1.K, stage1.M), self.trials_per_fit
        blocks = (
            self.plain.run_trials(scenario, stage1, stream(rng, f"from {n}"), min(size, count - n))
            for n in range(0, count, size)
        )
        pooled = from_the_floor(scenario, stage1, sum(blocks, next(blocks)))
        means = {name: moments.mean[..., None] for name, moments in pooled.moments.items()}
        return Estimates.of(means | {(key, LEARNER): own for key, own in stage1.reports.items()})
