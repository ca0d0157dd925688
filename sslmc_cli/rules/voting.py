"""Voting (eq. 7): the assignment that puts the most labels in their class's region.

π = argmax over π of the number of labels n whose x_n lies in the region π(class of label n)
"""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Mixture, Truth
from sslmc_cli.rules.base import Batch, BlockContext, ClassicRule, Needs
from sslmc_cli.solvers.base import Votes
from sslmc_cli.solvers.one_assignment import best_assignment, class_scores, tie_noise
from sslmc_cli.theory import exponents


def match(log_joint: Array, labels: Indices, rng: np.random.Generator) -> Indices:
    """Eq. 7 for one labelled set. log_joint[n, j] is log(η_j f_j(x_n))."""
    K, in_region = log_joint.shape[1], log_joint == log_joint.max(axis=1, keepdims=True)  # eq. 5
    votes = class_scores(in_region / in_region.sum(axis=1, keepdims=True), labels, K)
    return best_assignment(votes + tie_noise((K, K), rng), rng)


class Voting(ClassicRule):
    """The same in many trials at once. A solver counts the votes, and finds each best π."""

    needs = Needs(one_to_one=True)
    random_tie_bias = 0.01  # noise on the scores chooses among tied counts almost uniformly

    def evidence(self, batch: Batch, block: BlockContext) -> Votes:
        return Votes(batch.regions)

    def expected_evidence(self, true: Truth, learnt: Clustering) -> Array:
        return true.region_mass(learnt)

    def confusions(self, model: Mixture) -> exponents.Confusions | None:
        K = len(model.priors)
        if K > exponents.MAX_CYCLED:
            return None
        wrong = exponents.voting_confusions(model.region_mass(model))
        overlap = np.isfinite(model.log_bhattacharyya()[np.triu_indices(K, 1)]).any()
        # Components that overlap can be confused, even if the masses are too fine to show it.
        return None if overlap and wrong.least_exponent == np.inf else wrong


RULE = Voting("voting", "Voting")
