"""PC_SSL for labels that may be wrong: no one label can outweigh all the others."""

import numpy as np
from scipy.special import softmax

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.rules import pcssl
from sslmc_cli.rules.base import AssignmentRule, Batch, BlockContext, LabelDistribution, Needs
from sslmc_cli.solvers import posterior
from sslmc_cli.solvers.base import Weights
from sslmc_cli.solvers.posterior import Posterior, with_label_noise
from sslmc_cli.stage1.base import Stage1
from sslmc_cli.theory.cycle_bound import PCSSLBound
from sslmc_cli.theory.exponents import Confusions


def log_likelihood(log_joint: Array, noise: float) -> Array:
    """Return a label's log-likelihood if its class is each component, as [component, ...].

    noise is the chance that the label is wrong. The result is correct up to a constant.
    """
    if not noise:
        return log_joint
    return np.log(with_label_noise(softmax(log_joint.astype(float), axis=0), noise, len(log_joint)))


class NoiseAware(AssignmentRule):
    """PC_SSL with a likelihood that allows for a known rate of wrong labels."""

    def evidence(self, batch: Batch, block: BlockContext) -> Weights:
        """Score each label for each cluster by its log-likelihood, allowing for wrong labels."""
        # With noise, labels far from every boundary score alike, as votes do.
        can_tie = block.noise > 0 or block.stage1.matching.can_tie
        return Weights(log_likelihood(batch.log_likelihood(block), block.noise), can_tie)

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Return the excess risk with unlimited labels, or None if it is unknown.

        With the true model and random labels the rule maximises the true likelihood, so it finds
        the true match despite the noise.
        """
        if stage1.classifying is stage1.true and labels.is_random and labels.noise:
            return np.zeros(1)
        return None if labels.noise else pcssl.RULE.limit(stage1, labels)

    def confusions(self, model: Mixture) -> Confusions:
        """Return the ways in which PC_SSL confuses classes: without noise the rules are equal."""
        return pcssl.RULE.confusions(model)

    def cycle_bound(self, model: Mixture) -> PCSSLBound:
        """Return PC_SSL's bound from above: without noise the rules are equal."""
        return PCSSLBound(model)


RULE = NoiseAware("noise_aware", "Noise-aware")

POSTERIOR_NEEDS = Needs(one_to_one=True, probabilities=True, max_classes=posterior.MAX_CLASSES)


class MatchPosterior:
    """The posterior over matches of classes to components, updated one label at a time."""

    def __init__(self, block: BlockContext) -> None:
        K, self._block = block.stage1.K, block
        self.scores = np.zeros((K, K, block.trials))  # [class, component, trial]

    def add(self, batch: Batch, trials: Indices) -> None:
        """Add the batch's one label to the scores of each of these trials."""
        evidence = log_likelihood(batch.log_likelihood(self._block), self._block.noise)[:, 0]
        self.scores[batch.classes[0], :, trials] += evidence.T

    def of(self, trials: Indices) -> Posterior:
        """Return the posterior over matches in these trials, given their labels so far."""
        return Posterior(self.scores.take(trials, axis=-1))
