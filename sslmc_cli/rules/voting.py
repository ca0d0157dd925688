"""Voting (eq. 7): the assignment that puts the most labels in their class's region."""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Mixture, Truth
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.rules.base import Batch, BlockContext, ClassicRule, Needs, Tilts
from sslmc_cli.solvers.base import Ties, Votes
from sslmc_cli.solvers.one_assignment import class_scores, tie_noise
from sslmc_cli.theory import exponents


class Voting(ClassicRule):
    needs = Needs(one_to_one=True)
    random_tie_bias = 0.01  # noise on the scores chooses among tied counts almost uniformly

    def evidence(self, batch: Batch, block: BlockContext) -> Votes:
        return Votes(batch.regions)

    def ties(self, block: BlockContext) -> Ties:
        return Ties.EXACTLY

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

    def tilted_walk(
        self,
        model: GaussianLine,
        tilts: Tilts,
        drawn: Indices,
        steps: Indices,
        rng: np.random.Generator,
    ) -> tuple[Array, Iterator[Array]]:
        K = len(model.priors)
        mass = (model.region_mass(model) * np.exp(tilts.weights)).reshape(-1, K * K)
        chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]

        def scores() -> Iterator[Array]:
            votes = np.zeros((K, K, len(drawn)), np.int32)
            for step in steps:
                votes += rng.multinomial(step, chance).T.reshape(votes.shape)
                yield votes

        return mass.sum(axis=1), scores()

    def scores_of_set(self, log_joint: Array, labels: Indices, rng: np.random.Generator) -> Array:
        K, in_region = log_joint.shape[1], log_joint == log_joint.max(axis=1, keepdims=True)
        votes = class_scores(in_region / in_region.sum(axis=1, keepdims=True), labels, K)
        return votes + tie_noise((K, K), rng)


RULE = Voting("voting", "Voting")
