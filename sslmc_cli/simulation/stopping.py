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
    """Trials that take labels until the likeliest match has a posterior of `confidence`.

    The result goes under the name of the scenario's one rule. The scenario's last l caps the
    labels.
    """

    confidence: float

    def run_trials(
        self, scenario: Scenario, stage1: Stage1, rng: np.random.Generator, trials: int
    ) -> Estimates:
        """Label each trial until it is confident or reaches the cap, and take its likeliest match.

        Return the moments of that match's loss and mismatch, of the labels used, and of whether the
        trial reached the cap.
        """
        block = scenario.block_context(stage1, trials)
        labelling = Labelling(scenario.chooser, scenario.annotator, block, rng)
        posterior = MatchPosterior(block)
        labels, unsure_trials = np.zeros(trials), np.arange(trials)
        for l in range(block.l_max + 1):
            unsure_trials = unsure_trials[posterior.of(unsure_trials).best < self.confidence]
            if l == block.l_max or not len(unsure_trials):
                break
            posterior.add(labelling.ask(1, unsure_trials), unsure_trials)
            labels[unsure_trials] += 1

        order = stage1.true_match.argsort()  # solvers take the identity for the true match
        scores, regret = posterior.scores[order], stage1.regret[order]
        outcome = mean_outcome(scores, regret, tolerance=TIE_TOLERANCE, mismatch=True)
        assert outcome.mismatch is not None
        values = {
            "excess": outcome.loss,
            "mismatch": outcome.mismatch,
            "labels": labels,
            "capped": np.isin(np.arange(trials), unsure_trials).astype(float),
        }
        (rule,) = scenario.rules
        return Estimates.of({(key, rule.name): by_trial[None] for key, by_trial in values.items()})
