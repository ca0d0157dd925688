"""What the labels so far say of the match, if the model and the rate of noise are as believed."""

import numpy as np

from sslmc_cli.models.arrays import Indices
from sslmc_cli.rules.base import Batch, Briefing, Needs
from sslmc_cli.rules.noise_aware import log_likelihood
from sslmc_cli.solvers import subsets
from sslmc_cli.solvers.posterior import Posterior

NEEDS = Needs(one_to_one=True, probabilities=True, max_classes=subsets.MAX_CLASSES)


class Belief:
    def __init__(self, briefing: Briefing) -> None:
        K, self._noise = briefing.models.K, briefing.noise
        self.scores = np.zeros((K, K, briefing.trials))  # [class, component, trial]

    def add(self, batch: Batch, trials: Indices) -> None:
        """One more label in each of these trials."""
        evidence = log_likelihood(batch.log_joint, self._noise)[:, 0]
        self.scores[batch.classes[0], :, trials] += evidence.T

    def of(self, trials: Indices) -> Posterior:
        return Posterior(self.scores.take(trials, axis=-1))
