"""The rule with the least error: average over assignments instead of choosing one.

It decides argmax_c Σ_j M[c, j] η_j f_j(x), where M[c, j] is the posterior probability that class
c is component j. That is no assignment, so eq. 11 does not give its error; a sum over cells does.
"""

from functools import lru_cache
from math import prod

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Cells, Clustering, Mixture, Truth
from sslmc_cli.rules import pcssl
from sslmc_cli.rules.base import (
    Batch,
    BlockContext,
    LabelDistribution,
    Needs,
    Rule,
    Tracker,
    one_class_everywhere,
)
from sslmc_cli.solvers import posterior
from sslmc_cli.solvers.averaged_ties import RunningScores
from sslmc_cli.solvers.base import Outcome, Weights
from sslmc_cli.solvers.posterior import Posterior
from sslmc_cli.stage1.base import Stage1
from sslmc_cli.theory.cycle_bound import PCSSLBound
from sslmc_cli.theory.exponents import Confusions

CELLS_PER_CLASS = 48  # after merging
TILE_VALUES = 1 << 16  # in the arrays of one step, so that they stay in the cache
LEAST_TILE = 32  # labelled sets
SAME_BELIEF = 1e-9  # the relative difference below which two classes tie
PREFERENCE = 1e-7  # the relative step between classes in a trial's random order of preference
SAMPLED_POINTS = 64  # in each trial


def _nearest_prototype(features: Array, count: int) -> Indices:
    """Pick `count` columns as prototypes, and return the number of each column's nearest one.

    The columns have unit length. Each new prototype is the column farthest from the earlier ones.
    """
    nearest, closeness = np.zeros(features.shape[1], int), np.full(features.shape[1], -np.inf)
    for prototype in range(count):
        cosine = features[:, closeness.argmin()] @ features
        nearest[cosine > closeness] = prototype
        closeness = np.maximum(cosine, closeness)
    return nearest


@lru_cache(maxsize=4)
def coarse_cells(true: Truth, learnt: Clustering) -> tuple[Cells, Indices]:
    """Merge the cells that lie in one region and have similar posteriors.

    Return the merged cells, and the merged cell of each original one.

    Every assignment can still be expressed, so the best rule on these cells is no worse than
    PC_SSL. It trails the best rule on points by a term of second order in the cells' size.
    """
    fine, count = true.cells(learnt), CELLS_PER_CLASS * len(true.priors)
    if fine.share.shape[1] <= count:
        return fine, np.arange(fine.share.shape[1])
    learnt_mass = fine.learnt_mass + 1e-300
    nearest = _nearest_prototype(np.sqrt(learnt_mass / learnt_mass.sum(axis=0)), count)
    region = 2 ** np.arange(len(true.priors)) @ (fine.share > 0)  # a bit for each region
    _, first, group = np.unique(region * count + nearest, return_index=True, return_inverse=True)

    def merged(mass: Array) -> Array:
        """Sum each row of mass[row, fine cell] over the fine cells of each merged cell."""
        return np.array([np.bincount(group, row) for row in mass])

    return Cells(merged(fine.true_mass), merged(fine.learnt_mass), fine.share[:, first]), group


def _loss_of_deciding(belief: Array, loss: Array) -> Array:
    """Return the loss [trial, cell] of giving each cell the class with the greatest belief.

    belief and loss are [class, trial, cell]. The loss is averaged over classes that tie, as those
    without a label do.
    """
    chosen = belief >= belief.max(axis=0) * (1 - SAME_BELIEF)
    total = np.einsum("c...,c...->...", chosen, loss)
    return total / chosen.sum(axis=0, dtype=np.uint8)


class _Sample:
    """Random points for each trial, which measure the error that the coarse cells add.

    On a line the cells are fine enough. In six dimensions they lose most of the rule's gain.
    """

    def __init__(self, stage1: Stage1, trials: int, rng: np.random.Generator) -> None:
        fine = stage1.true.cells(stage1.classifying)
        mass = fine.true_mass.sum(axis=0)
        points = rng.choice(len(mass), (trials, SAMPLED_POINTS), p=mass / mass.sum())
        self.cell = coarse_cells(stage1.true, stage1.classifying)[1][points]
        self.believed = fine.learnt_mass[:, points]  # [component, trial, point]
        self.loss = -fine.true_mass[:, points] / mass[points]  # up to a constant for each point

    def gain(self, match: Array, belief: Array, trials: Indices) -> Array:
        """Estimate, without bias, how much deciding by point lowers each trial's error.

        The alternative is to decide by cell, with belief[class, trial, cell]. match[class,
        component, trial] is the posterior probability of each pair.
        """
        by_cell = np.take_along_axis(belief, self.cell[None, trials], axis=2)
        by_point = np.einsum("cjt,jtp->ctp", match, self.believed[:, trials])
        loss = self.loss[:, trials]
        return (_loss_of_deciding(by_cell, loss) - _loss_of_deciding(by_point, loss)).mean(axis=1)


class _PredictiveState:
    """The predictive rule's running scores, for a block of trials."""

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        stage1, self.block, self.trials = block.stage1, block, block.trials
        self.scores, self.floor = RunningScores(stage1.K, block.l_max), np.trace(stage1.regret)
        self.cells, _ = coarse_cells(stage1.true, stage1.classifying)
        true_mass = self.cells.true_mass
        # [decision, cell], measured from giving each learnt region its own class.
        self.loss = (self.cells.share * true_mass).sum(axis=0) - true_mass
        is_line = isinstance(stage1.true, Mixture) and prod(stage1.true.point_shape) == 1
        self.sample = None if is_line else _Sample(stage1, block.trials, rng)
        self.preference = None  # [class, trial]: a factor that decides between tied classes
        if block.takes_one_optimum:
            self.preference = 1 + PREFERENCE * rng.random((stage1.K, block.trials)).argsort(axis=0)

    def track(self, batch: Batch) -> Outcome:
        """Add a batch of labels, and return the excess risk after each wanted label."""
        evidence = Weights(batch.log_likelihood(self.block), can_tie=True)
        log_likelihood = self.scores.add(batch.classes, evidence, batch.wanted)
        K, _, sets = log_likelihood.shape
        values_per_set = max(self.loss.size, K * 2 ** (K - 2))
        excess, tile = np.empty(sets), max(LEAST_TILE, TILE_VALUES // values_per_set)
        for start in range(0, sets, tile):
            part = slice(start, start + tile)
            match = Posterior(log_likelihood[..., part]).pairs
            belief = match.transpose(0, 2, 1) @ self.cells.learnt_mass  # [class, trial, cell]
            trials = (start + np.arange(belief.shape[1])) % self.trials
            if self.preference is not None:
                belief = belief * self.preference[:, trials, None]
            regret = _loss_of_deciding(belief, self.loss[:, None]).sum(axis=1)
            # Rounding must not take it below the Bayes error.
            excess[part] = (self.floor + regret).clip(min=0)
            if self.sample:
                excess[part] -= self.sample.gain(match, belief, trials)
        return Outcome(excess.reshape(-1, self.trials))


class Predictive(Rule):
    """The rule that averages over all matches of classes to components, by their posterior."""

    # The cells are cut once, so all trials must believe one model.
    needs = Needs(
        one_to_one=True,
        probabilities=True,
        one_model=True,
        additive_error=True,
        max_classes=posterior.MAX_CLASSES,
    )
    makes_match = False

    def has_exact_loss(self, mixture: Mixture | None) -> bool:
        return mixture is not None and prod(mixture.point_shape) == 1

    def guess(self, K: int, M: int, trials: int, rng: np.random.Generator) -> Indices:
        """Draw one class for all clusters [cluster, trial], since all classes tie everywhere."""
        return one_class_everywhere(K, M, trials, rng)

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        return _PredictiveState(block, rng).track

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Return PC_SSL's excess risk with unlimited labels: the posterior settles on its match."""
        return pcssl.RULE.limit(stage1, labels)

    def confusions(self, model: Mixture) -> Confusions:
        """Return the ways in which PC_SSL confuses classes: with many labels the rules agree."""
        return pcssl.RULE.confusions(model)

    def cycle_bound(self, model: Mixture) -> PCSSLBound:
        """Return PC_SSL's bound from above: this rule is the best one, so it is no worse."""
        return PCSSLBound(model)


RULE = Predictive("predictive", "Predictive")
