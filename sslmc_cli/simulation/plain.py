"""Error against the number of labels, by plain Monte Carlo (Section 8).

Each trial's labelled set grows one label at a time, so one pass gives the whole curve. No test
points are drawn: eq. 11 gives the error of an assignment exactly.
"""

from collections.abc import Iterator
from math import factorial

import numpy as np

from sslmc_cli.rules.base import AssignmentRule, Batch, Block, Rule
from sslmc_cli.simulation.estimator import LEARNER, Estimator, paired
from sslmc_cli.simulation.learners import Learner, Models
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.scenario import Part, Report, Scenario, Truth
from sslmc_cli.simulation.sources import LabelSource
from sslmc_cli.simulation.streams import stream
from sslmc_cli.solvers.base import Outcome, Solver

MISNAMED_AT_ONCE = 4
BATCH_VALUES = 1 << 17  # evidence held at once by the trials of a few classes


def labelled_batches(
    scenario: Scenario, models: Models, rng: np.random.Generator, trials: int
) -> Iterator[Batch]:
    """Whole batches are drawn even at the end, so that l_max does not change the labels."""
    K, ls = scenario.K, scenario.report.ls
    size = int(np.clip(BATCH_VALUES * (1 if K <= 12 else 4) // (K * trials), 1, 256))
    is_wanted = np.zeros(ls[-1] + 1, bool)
    is_wanted[np.asarray(ls)] = True
    drawn, region_rng = scenario.source.batches(models, (size, trials), rng), stream(rng, "regions")
    for start, labels in zip(range(1, ls[-1] + 1, size), drawn, strict=False):
        wanted = is_wanted[start : start + size]
        classes, x = labels.classes[: len(wanted)], labels.x[: len(wanted)]
        regions = None if labels.regions is None else labels.regions[: len(wanted)]
        yield Batch(classes, x, wanted, models.matching, region_rng, regions)


def _blind(rule: Rule, block: Block) -> Outcome:
    """With no label every assignment ties, and so does every decision (Theorem 1)."""
    K, shape = block.models.K, (1, block.trials)
    excess = np.broadcast_to(block.models.regret.sum(axis=(0, 1)) / K, shape)
    if block.mismatch and rule.makes_match:
        # How often a rule that is not one-to-one hits the truth blindly is not known.
        chance = 1 - 1 / factorial(K) if isinstance(rule, AssignmentRule) else np.nan
        return Outcome(excess, np.full(shape, chance))
    return Outcome(excess)


class Plain(Estimator):
    name = "plain"
    sees_rare_failures = False

    def supports(self, part: Part) -> bool:
        """It only calls each part, so any part of these kinds will do."""
        return isinstance(part, Truth | Learner | LabelSource | Rule | Solver | Report)

    def block_size(self, K: int) -> int:
        sizes = (5000, 2500, 1000, 500, 250, 100, 50, 25, 10, 5, 2)
        most = np.clip(10_000 * K, 200_000, 2_000_000)  # scores in a block
        return next((size for size in sizes if size * K * K <= most), 1)

    def reach(self, scenario: Scenario, rule: Rule) -> float:
        """The most that misnaming a few regions can cost.

        With many classes, allowing for all of them at once would drown the standard error.
        """
        costs = np.sort(np.ptp(scenario.typical_models.regret[..., 0], axis=0))
        return float(costs[-MISNAMED_AT_ONCE:].sum() if rule.errs_locally else costs.sum())

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        truth, report, rules = scenario.truth, scenario.report, scenario.computed_rules
        models = scenario.learner.learn(truth.spec, stream(rng, "fit"), trials)
        block = Block(
            models, scenario.source, scenario.solver, trials, report.ls[-1], truth.unit,
            report.mismatch,
        )  # fmt: skip
        trackers = {rule.name: rule.start(block, stream(rng, rule.name)) for rule in rules}
        parts = []
        if report.ls[0] == 0:
            parts.append(paired({rule.name: _blind(rule, block) for rule in rules}))
        for batch in labelled_batches(scenario, models, rng, trials):
            outcomes = {name: track(batch) for name, track in trackers.items()}
            if batch.wanted.any():
                parts.append(paired(outcomes))
        learning = Estimates.of({(key, LEARNER): own for key, own in models.reports.items()})
        return Estimates({**Estimates.side_by_side(parts).moments, **learning.moments})
