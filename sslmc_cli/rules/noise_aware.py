"""PC_SSL for labels that may be wrong: no one label can outweigh all the others."""

import numpy as np
from scipy.special import softmax

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.rules import pcssl
from sslmc_cli.rules.base import AssignmentRule, Batch, Block
from sslmc_cli.simulation.learners import Models
from sslmc_cli.simulation.sources import LabelSource, Noisy, RandomLabels
from sslmc_cli.solvers.base import Ties, Weights
from sslmc_cli.theory.exponents import Confusions


def doubted(responsibility: Array, noise: float, classes: int) -> Array:
    """The chance of a label, if its class is a component with this responsibility for its point.

    With probability noise, a label is replaced by one of the other classes.
    """
    return (1 - noise) * responsibility + noise * (1 - responsibility) / (classes - 1)


class NoiseAware(AssignmentRule):
    """It knows the source's rate of noise. Without noise it is PC_SSL."""

    def evidence(self, batch: Batch, block: Block) -> Weights:
        if not block.source.noise:
            return pcssl.RULE.evidence(batch, block)
        responsibility = softmax(batch.log_joint.astype(float), axis=0)
        return Weights(np.log(doubted(responsibility, block.source.noise, block.models.K)))

    def ties(self, block: Block) -> Ties:
        """Far from every boundary, labels score alike, as votes do."""
        return Ties.BUT_FOR_ROUNDING if block.source.noise else pcssl.RULE.ties(block)

    def limit(self, models: Models, source: LabelSource) -> Array | None:
        """For random labels it is the likelihood, which finds the true match."""
        if models.classifying is models.true and source == Noisy(RandomLabels(), source.noise):
            return np.zeros(1)
        return None if source.noise else pcssl.RULE.limit(models, source)

    def confusions(self, model: Mixture) -> Confusions:
        return pcssl.RULE.confusions(model)


RULE = NoiseAware("noise_aware", "Noise-aware")
