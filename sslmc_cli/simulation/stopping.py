"""Label until one match is likely enough, and take it."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.base import TIE_TOLERANCE
from sslmc_cli.rules.noise_aware import MatchPosterior
from sslmc_cli.simulation.labelling import Labelling
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.monte_carlo import Plain
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.solvers.averaged_ties import mean_outcome
from sslmc_cli.stage1.base import Stage1


@dataclass(frozen=True)
class Stopping(Plain):
    """The scenario's one rule gives its name to the likeliest match, and its last l is the cap."""

    confidence: float

    def run_trials(
        self, scenario: Scenario, stage1: Stage1, rng: np.random.Generator, trials: int
    ) -> Estimates:
        block = scenario.block_context(stage1, trials)
        labelling = Labelling(scenario.chooser, scenario.annotator, block, rng)
        belief = MatchPosterior(block)
        labels, going = np.zeros(trials), np.arange(trials)
        for l in range(block.l_max + 1):
            going = going[belief.of(going).best < self.confidence]
            if l == block.l_max or not len(going):
                break
            belief.add(labelling.ask(1, going), going)
            labels[going] += 1

        order = stage1.true_match.argsort()  # solvers take the identity for the true match
        scores, regret = belief.scores[order], stage1.regret[order]
        outcome = mean_outcome(scores, regret, tolerance=TIE_TOLERANCE, mismatch=True)
        assert outcome.mismatch is not None
        values = {
            "excess": outcome.loss,
            "mismatch": outcome.mismatch,
            "labels": labels,
            "capped": np.isin(np.arange(trials), going).astype(float),
        }
        (rule,) = scenario.rules
        return Estimates.of({(key, rule.name): own[None] for key, own in values.items()})
