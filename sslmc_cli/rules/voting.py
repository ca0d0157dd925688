"""Voting (eq. 7): the assignment that puts the most labels in their class's region.

π = argmax over π of the number of labels n whose x_n lies in the region π(class of label n)
"""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Mixture, Truth
from sslmc_cli.rules.base import Batch, BlockContext, ClassicRule, Needs
from sslmc_cli.solvers.base import Votes
from sslmc_cli.solvers.one_assignment import best_assignment, class_scores, tie_noise
from sslmc_cli.theory import exponents
from sslmc_cli.theory.cycle_bound import VotingBound


def match(log_joint: Array, labels: Indices, rng: np.random.Generator) -> Indices:
    """Return the component of each class that gets the most votes from one labelled set (eq. 7).

    log_joint[n, j] is log(η_j f_j(x_n)), and labels[n] is the class of point n.
    """
    K = log_joint.shape[1]
    in_region = log_joint == log_joint.max(axis=1, keepdims=True)  # eq. 5
    votes = class_scores(in_region / in_region.sum(axis=1, keepdims=True), labels, K)
    return best_assignment(votes + tie_noise((K, K), rng), rng)


class Voting(ClassicRule):
    """Voting in many trials at once. A solver counts the votes, and finds each best π."""

    needs = Needs(one_to_one=True)
    random_tie_bias = 0.01  # noise on the scores chooses among tied counts almost uniformly

    def evidence(self, batch: Batch, block: BlockContext) -> Votes:
        """Give each label one vote, for the region that holds its point."""
        return Votes(batch.regions)

    def expected_evidence(self, true: Truth, learnt: Clustering) -> Array:
        """Return the chance that a random label has each class and lies in each region."""
        return true.region_mass(learnt)

    def confusions(self, model: Mixture) -> exponents.Confusions | None:
        """Return the ways in which Voting confuses classes, or None if they cannot be computed."""
        K = len(model.priors)
        if K > exponents.MAX_CYCLED:
            return None
        confusions = exponents.voting_confusions(model.region_mass(model))
        any_overlap = np.isfinite(model.log_bhattacharyya()[np.triu_indices(K, 1)]).any()
        # Components that overlap can be confused, even if the masses are too fine to show it.
        return None if any_overlap and confusions.least_exponent == np.inf else confusions

    def cycle_bound(self, model: Mixture) -> VotingBound:
        """Return the bound from above on Voting's excess risk."""
        return VotingBound(model)


RULE = Voting("voting", "Voting")
