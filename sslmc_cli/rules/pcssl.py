"""PC_SSL (eq. 8): the most probable assignment."""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Mixture, Truth
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.rules.base import Batch, BlockContext, ClassicRule, Tilts
from sslmc_cli.solvers.base import Ties, Weights
from sslmc_cli.solvers.one_assignment import class_scores
from sslmc_cli.theory.exponents import Confusions, pcssl_confusions


class PCSSL(ClassicRule):
    def evidence(self, batch: Batch, block: BlockContext) -> Weights:
        # Eq. 8 prints the class's prior η_i, which cancels. The component's weight belongs there.
        return Weights(batch.log_likelihood(block))

    def ties(self, block: BlockContext) -> Ties:
        return Ties.BUT_FOR_ROUNDING if block.stage1.matching.can_tie else Ties.NEVER

    def expected_evidence(self, true: Truth, learnt: Clustering) -> Array | None:
        return true.expected_log_joint(learnt)

    def confusions(self, model: Mixture) -> Confusions:
        return pcssl_confusions(model.priors, model.log_bhattacharyya(), model.region_mass(model))

    def tilted_walk(
        self,
        model: GaussianLine,
        tilts: Tilts,
        drawn: Indices,
        steps: Indices,
        rng: np.random.Generator,
    ) -> tuple[Array, Iterator[Array]]:
        """Tilted, both classes of a swapped pair are drawn halfway between their means."""
        partner, K = tilts.assignment, len(model.priors)
        mass = np.sqrt(model.priors * model.priors[partner])
        mass = np.maximum(mass * np.exp(model.log_bhattacharyya()[np.arange(K), partner]), 1e-300)
        chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]
        means = ((model.means + model.means[partner]) / 2 - model.centre)[drawn].T

        def scores() -> Iterator[Array]:
            count, total = np.zeros((2, K, len(drawn)))
            for step in steps:
                new = rng.multinomial(step, chance).T
                count += new
                total += new * means + np.sqrt(new) * rng.standard_normal(new.shape)
                table = count[:, None] * model.intercepts[:, None]
                table += total[:, None] * model.slopes[:, None]
                # Measured from each class's own component, so that large scores do not cancel.
                yield table - table[np.arange(K), np.arange(K)][:, None]

        return mass.sum(axis=1), scores()

    def scores_of_set(self, log_joint: Array, labels: Indices, rng: np.random.Generator) -> Array:
        possible = np.isfinite(log_joint)
        top = log_joint.max(axis=1, keepdims=True)
        relative = np.where(possible, log_joint - np.where(np.isfinite(top), top, 0), 0)
        # One impossible label costs more than all the possible ones together.
        evidence = np.where(possible, relative, relative.min(axis=1).sum() - 1)
        return class_scores(evidence, labels, log_joint.shape[1])


RULE = PCSSL("pcssl", "PC_SSL")
