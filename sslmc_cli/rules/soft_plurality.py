"""Plurality, with a label counting in each cluster by its probability of being there."""

import numpy as np
from scipy.special import softmax

from sslmc_cli.arrays import Indices
from sslmc_cli.rules import plurality
from sslmc_cli.rules.base import Batch, BlockContext, Needs, Rule, Tracker, naming_tracker
from sslmc_cli.solvers.base import Outcome, Weights


def _soft_votes(batch: Batch) -> Weights:
    """Return each label's probability of lying in each cluster: [cluster, label, trial]."""
    return Weights(softmax(batch.log_joint.astype(float), axis=0), can_tie=True)


class SoftPlurality(Rule):
    """The rule that gives each cluster the class with the greatest sum of soft votes."""

    needs = Needs(probabilities=True)

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        """Return a tracker that sums the soft votes, and averages the regret over tied classes."""
        if block.needs_namings or block.takes_one_optimum:
            return naming_tracker(block, rng, _soft_votes, is_one_to_one=False)
        stage1, all_trials = block.stage1, np.arange(block.trials)
        votes = np.zeros((stage1.K, stage1.M, block.trials))

        def track(batch: Batch) -> Outcome:
            """Add a batch's soft votes, and return the excess risk after each wanted label."""
            excess, match_chances, shares = [], [], _soft_votes(batch).values
            for n, (classes, is_wanted) in enumerate(zip(batch.classes, batch.wanted, strict=True)):
                votes[classes, :, all_trials] += shares[:, n].T
                if is_wanted:
                    is_leader = plurality.leading_classes(votes)
                    leaders = is_leader.sum(axis=0)
                    excess.append(((is_leader * stage1.regret).sum(axis=0) / leaders).sum(axis=0))
                    if block.mismatch:
                        chance = plurality.chance_of_match(stage1, is_leader, np.ones(1), leaders)
                        match_chances.append(chance)
            mismatch = 1 - np.array(match_chances) if block.mismatch else None
            return Outcome(np.array(excess), mismatch)

        return track

    def guess(self, K: int, M: int, trials: int, rng: np.random.Generator) -> Indices:
        """Draw a class [cluster, trial] for each cluster by itself, since all classes tie."""
        return rng.integers(K, size=(M, trials))

    def chance_of_match_without_labels(self, K: int) -> float:
        return plurality.RULE.chance_of_match_without_labels(K)


RULE = SoftPlurality("soft_plurality", "Soft plurality")
