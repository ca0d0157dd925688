"""Plurality, with a label counting in each cluster by its probability of being there."""

import numpy as np
from scipy.special import softmax

from sslmc_cli.rules import plurality
from sslmc_cli.rules.base import Batch, BlockContext, Needs, Rule, Tracker, naming_tracker
from sslmc_cli.solvers.base import Outcome, Weights


def _shares(batch: Batch) -> Weights:
    return Weights(softmax(batch.log_joint.astype(float), axis=0), can_tie=True)


class SoftPlurality(Rule):
    needs = Needs(probabilities=True)

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        if block.needs_namings:
            return naming_tracker(block, rng, _shares, is_one_to_one=False)
        stage1, each = block.stage1, np.arange(block.trials)
        votes = np.zeros((stage1.K, stage1.M, block.trials))

        def track(batch: Batch) -> Outcome:
            excess, hits, shares = [], [], _shares(batch).values
            for n, (classes, wanted) in enumerate(zip(batch.classes, batch.wanted, strict=True)):
                votes[classes, :, each] += shares[:, n].T
                if wanted:
                    leads = plurality.leading_classes(votes)
                    leaders = leads.sum(axis=0)
                    excess.append(((leads * stage1.regret).sum(axis=0) / leaders).sum(axis=0))
                    if block.mismatch:
                        hits.append(plurality.chance_of_match(stage1, leads, np.ones(1), leaders))
            return Outcome(np.array(excess), 1 - np.array(hits) if block.mismatch else None)

        return track

    def chance_of_match_without_labels(self, K: int) -> float:
        return plurality.RULE.chance_of_match_without_labels(K)


RULE = SoftPlurality("soft_plurality", "Soft plurality")
