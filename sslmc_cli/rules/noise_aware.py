"""PC_SSL for labels that may be wrong: no one label can outweigh all the others."""

import numpy as np
from scipy.special import softmax

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.learnt import Models
from sslmc_cli.rules import pcssl
from sslmc_cli.rules.base import AssignmentRule, Batch, Briefing, LongRun
from sslmc_cli.solvers.base import Ties, Weights
from sslmc_cli.solvers.posterior import doubted
from sslmc_cli.theory.exponents import Confusions


def log_likelihood(log_joint: Array, noise: float) -> Array:
    """[component, ...]: of a point's label, if its class is that component; up to a constant."""
    if not noise:
        return log_joint
    return np.log(doubted(softmax(log_joint.astype(float), axis=0), noise, len(log_joint)))


class NoiseAware(AssignmentRule):
    """It knows the annotator's rate of noise. Without noise it is PC_SSL."""

    def evidence(self, batch: Batch, briefing: Briefing) -> Weights:
        return Weights(log_likelihood(batch.log_joint, briefing.noise))

    def ties(self, briefing: Briefing) -> Ties:
        """Far from every boundary, labels score alike, as votes do."""
        return Ties.BUT_FOR_ROUNDING if briefing.noise else pcssl.RULE.ties(briefing)

    def limit(self, models: Models, labels: LongRun) -> Array | None:
        """For random labels it is the likelihood, which finds the true match."""
        if models.classifying is models.true and labels.is_random and labels.noise:
            return np.zeros(1)
        return None if labels.noise else pcssl.RULE.limit(models, labels)

    def confusions(self, model: Mixture) -> Confusions:
        return pcssl.RULE.confusions(model)


RULE = NoiseAware("noise_aware", "Noise-aware")
