"""The rule with the least error: average over assignments instead of choosing one.

It decides argmax_c Σ_j M[c, j] η_j f_j(x), where M[c, j] is the posterior probability that class
c is component j. That is no assignment, so eq. 11 does not give its error; a sum over cells does.
"""

from math import prod

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.coarsening import coarse_cells
from sslmc_cli.models.learnt import Models
from sslmc_cli.rules import pcssl
from sslmc_cli.rules.base import Batch, Briefing, LongRun, Needs, Rule, Tracker
from sslmc_cli.solvers import subsets
from sslmc_cli.solvers.base import Outcome, Weights
from sslmc_cli.solvers.posterior import Posterior
from sslmc_cli.solvers.running_scores import RunningScores
from sslmc_cli.theory.exponents import Confusions

TILE_VALUES = 1 << 16
SAMPLED_POINTS = 64  # in each trial


def _loss_of_deciding(belief: Array, loss: Array) -> Array:
    """[trial, cell], from belief[class, trial, cell]. Classes without a label tie, and share."""
    chosen = belief >= belief.max(axis=0) * (1 - 1e-9)
    total = np.einsum("c...,c...->...", chosen, loss)
    return total / chosen.sum(axis=0, dtype=np.uint8)


class _Sample:
    """Each trial's own points, which measure what deciding by coarse cells leaves out.

    On a line the cells are fine enough. In six dimensions they lose most of the rule's gain.
    """

    def __init__(self, models: Models, trials: int, rng: np.random.Generator) -> None:
        fine = models.true.cells(models.classifying)
        mass = fine.true_mass.sum(axis=0)
        points = rng.choice(len(mass), (trials, SAMPLED_POINTS), p=mass / mass.sum())
        self.cell = coarse_cells(models.true, models.classifying)[1][points]
        self.believed = fine.learnt_mass[:, points]  # [component, trial, point]
        self.loss = -fine.true_mass[:, points] / mass[points]  # up to a constant for each point

    def gain(self, match: Array, belief: Array, trials: Indices) -> Array:
        """[trial]: the error of deciding by cell, less that of deciding by point. Unbiased."""
        by_cell = np.take_along_axis(belief, self.cell[None, trials], axis=2)
        by_point = np.einsum("cjt,jtp->ctp", match, self.believed[:, trials])
        loss = self.loss[:, trials]
        return (_loss_of_deciding(by_cell, loss) - _loss_of_deciding(by_point, loss)).mean(axis=1)


class _Predicting:
    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        models, self.trials = briefing.models, briefing.trials
        self.scores, self.floor = RunningScores(models.K, briefing.l_max), np.trace(models.regret)
        self.cells, _ = coarse_cells(models.true, models.classifying)
        true_mass = self.cells.true_mass
        # [decision, cell], measured from giving each learnt region its own class.
        self.loss = (self.cells.share * true_mass).sum(axis=0) - true_mass
        is_line = isinstance(models.true, Mixture) and prod(models.true.point_shape) == 1
        self.sample = None if is_line else _Sample(models, briefing.trials, rng)

    def track(self, batch: Batch) -> Outcome:
        log_likelihood = self.scores.add(batch.classes, Weights(batch.log_joint), batch.wanted)
        K, _, sets = log_likelihood.shape
        excess, tile = np.empty(sets), max(32, TILE_VALUES // max(self.loss.size, K * 2 ** (K - 2)))
        for start in range(0, sets, tile):
            part = slice(start, start + tile)
            match = Posterior(log_likelihood[..., part]).pairs
            belief = match.transpose(0, 2, 1) @ self.cells.learnt_mass  # [class, trial, cell]
            regret = _loss_of_deciding(belief, self.loss[:, None]).sum(axis=1)
            # Rounding must not take it below the Bayes error.
            excess[part] = (self.floor + regret).clip(min=0)
            if self.sample:
                trials = (start + np.arange(len(regret))) % self.trials
                excess[part] -= self.sample.gain(match, belief, trials)
        return Outcome(excess.reshape(-1, self.trials))


class Predictive(Rule):
    """With many labels the posterior settles on one match, so it ends as PC_SSL does."""

    # The cells are cut once, so all trials must believe one model.
    needs = Needs(
        one_to_one=True, probabilities=True, one_model=True, max_classes=subsets.MAX_CLASSES
    )
    makes_match = False

    def start(self, briefing: Briefing, rng: np.random.Generator) -> Tracker:
        return _Predicting(briefing, rng).track

    def limit(self, models: Models, labels: LongRun) -> Array | None:
        return pcssl.RULE.limit(models, labels)

    def confusions(self, model: Mixture) -> Confusions:
        return pcssl.RULE.confusions(model)


RULE = Predictive("predictive", "Predictive")
