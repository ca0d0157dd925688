"""The spread of the error: how often one labelled set leaves an excess risk above a tolerance.

A rule's usual loss is the mean over its tied optima. That mean can lie under the tolerance while
some of the optima lie above it. So here each trial takes one of them, at random.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.rules.base import Batch, BlockContext, Rule, loss_of_naming
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.streams import stream

EXCEEDS = "exceeds"
ROUNDING = 1e-6  # relative; on a table an excess can equal the tolerance, and must not pass it


def is_above(loss: Array, floor: float, tolerance: float) -> Array:
    """Return 1 where a loss lies more than the tolerance above the floor, and 0 elsewhere."""
    return (loss > (floor + tolerance) * (1 + ROUNDING)).astype(float)


class Spread:
    """Follows each rule through a block of trials once more, with its ties broken at random.

    It has random streams of its own, so the other columns are as they would be without it.
    """

    def __init__(
        self, scenario: Scenario, block: BlockContext, floor: float, rng: np.random.Generator
    ) -> None:
        self._block = replace(block, mismatch=False, takes_one_optimum=True)
        self._floor, self._tolerance = floor, scenario.measurements.tolerance or 0.0
        has_tolerance = scenario.measurements.tolerance is not None
        self._rngs = {
            rule: stream(rng, f"one optimum of {rule}")
            for rule in scenario.rules
            if has_tolerance and scenario.has_exact_loss(rule)
        }
        self._trackers = {
            rule: rule.start(self._block, rule_rng)
            for rule, rule_rng in self._rngs.items()
            if rule.averages_ties
        }

    def without_labels(self) -> Estimates:
        """Measure each rule's guess at l = 0. It is NaN where that is unknown."""
        stage1, trials, values = self._block.stage1, self._block.trials, {}
        for rule, rng in self._rngs.items():
            above = np.full(trials, np.nan)
            if (guess := rule.guess(stage1.K, stage1.M, trials, rng)) is not None:
                above = is_above(loss_of_naming(stage1, guess), self._floor, self._tolerance)
            values[EXCEEDS, rule.name] = above[None]
        return Estimates.of(values)

    def follow(self, batch: Batch, outcomes: Mapping[Rule, Outcome]) -> Estimates:
        """Add a batch of labels, and measure each rule after each wanted label.

        outcomes are the rules' usual ones, which do for a rule that averages no ties.
        """
        values = {}
        for rule in self._rngs:
            outcome = self._trackers[rule](batch) if rule in self._trackers else outcomes[rule]
            if batch.wanted.any():
                values[EXCEEDS, rule.name] = is_above(outcome.loss, self._floor, self._tolerance)
        return Estimates.of(values)
