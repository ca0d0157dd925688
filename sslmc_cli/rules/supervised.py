"""The baseline without unlabelled data: the nearest class mean, from the labels alone.

A class without a label is never predicted.
"""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import (
    Batch,
    BlockContext,
    LabelDistribution,
    Needs,
    Rule,
    Tracker,
    one_class_everywhere,
)
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.stage1.base import Stage1

TEST_POINTS = 32  # in each trial, where the error has no closed form
TEST_VALUES = 1 << 22  # the most coordinates in all trials' test points together
SAME_DISTANCE = 1e-9  # the relative difference below which two classes tie
FAR = 1e150  # the heaviest tails overflow, and a distance must survive being squared

# Maps the class means [class, trial, axis] to each trial's loss. Without a label a mean is inf.
LossOfMeans = Callable[[Array], Array]


def _exact_excess(true: Mixture, means: Array) -> Array:
    """Return each trial's exact excess risk of classifying by the nearest mean, on a line.

    means is [class, trial, 1]. Each class gets the interval between the midpoints to its
    neighbours.
    """
    order = means[..., 0].argsort(axis=0)
    ordered = np.take_along_axis(means[..., 0], order, axis=0)
    end = np.full((1, means.shape[1]), np.inf)
    edges = np.vstack([-end, (ordered[:-1] + ordered[1:]) / 2, end])
    rank = order.argsort(axis=0)
    lower, upper = (np.take_along_axis(edges, rank + side, axis=0) for side in (0, 1))
    return (true.mass_outside(lower, upper).sum(axis=0) - true.least_error).clip(min=0)


def _tested_excess(x: Array, loss: Array, means: Array) -> Array:
    """Estimate each trial's excess risk of classifying by the nearest mean, on sampled points.

    x is [point, trial, axis], and loss[class, point, trial] is the cost of each decision. Classes
    that tie share the decision.
    """
    squared_distances = np.array([np.square(x - mean).sum(axis=-1) for mean in means])
    is_nearest = squared_distances <= squared_distances.min(axis=0) * (1 + SAME_DISTANCE)
    return ((is_nearest * loss).sum(axis=0) / is_nearest.sum(axis=0)).mean(axis=0)


def _split_error(split: Split, means: Array) -> Array:
    """Return each trial's error on the split's test rows, classified by the nearest class mean."""
    has_label, origin = np.isfinite(means[..., 0].T), split.pool_x.mean(axis=0)
    means = np.where(has_label[..., None], means.swapaxes(0, 1) - origin, 0)
    x = split.test_x - origin
    scores = (2 * means.reshape(-1, x.shape[1]) @ x.T).reshape(*has_label.shape, -1)
    scores -= np.where(has_label, np.vecdot(means, means), np.inf)[..., None]
    scores -= np.vecdot(x, x)  # for the tolerance, which is relative
    return split.error_of_scores(scores, has_label)


def _loss_function(stage1: Stage1, trials: int, rng: np.random.Generator) -> LossOfMeans:
    """Return the function that measures the loss of classifying by the nearest class mean.

    It uses the test rows if there are any, a closed form on a line, and otherwise random points.
    """
    true = stage1.true
    if stage1.split:
        return partial(_split_error, stage1.split)
    if isinstance(true, Mixture) and true.is_continuous_line:
        return partial(_exact_excess, true)
    count = int(np.clip(TEST_VALUES // (trials * prod(true.point_shape)), 1, TEST_POINTS))
    _, points = true.draw(rng, (count, trials))
    # A decision loses what its posterior lacks of the best one: less noisy than counting errors.
    x, posterior = stage1.scaling(true.features(points)), true.class_chances(points)
    return partial(_tested_excess, x.reshape(count, trials, -1), posterior.max(axis=0) - posterior)


class Supervised(Rule):
    """The rule that gives a point the class whose labelled points have the nearest mean."""

    needs = Needs(features=True)
    makes_match = False
    uses_clusters = False
    averages_ties = False  # where its loss is exact, no two means coincide

    def has_exact_loss(self, mixture: Mixture | None) -> bool:
        return mixture is not None and mixture.is_continuous_line

    def guess(self, K: int, M: int, trials: int, rng: np.random.Generator) -> Indices:
        """Draw one class for all clusters [cluster, trial], since all classes tie everywhere."""
        return one_class_everywhere(K, M, trials, rng)

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        """Return a tracker that updates the class means, and measures their loss when wanted."""
        true, K, trials = block.stage1.true, block.stage1.K, block.trials
        loss_of_means, all_trials = _loss_function(block.stage1, trials, rng), np.arange(trials)
        counts, sums = np.zeros((K, trials, 1)), np.zeros((K, trials, prod(true.point_shape)))

        def track(batch: Batch) -> Outcome:
            """Add a batch to the class means, and return their loss after each wanted label."""
            excess, points = [], batch.x.astype(float).clip(-FAR, FAR)
            for classes, x, is_wanted in zip(batch.classes, points, batch.wanted, strict=True):
                counts[classes, all_trials] += 1
                sums[classes, all_trials] += x.reshape(trials, -1)
                if is_wanted:
                    means = np.where(counts, sums / np.maximum(counts, 1), np.inf)
                    excess.append(loss_of_means(means))
            return Outcome(np.reshape(excess, (-1, trials)))

        return track

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Return the excess risk with unlimited labels for Gaussians on a line, or else None.

        Each class's estimated mean settles at the mean of the points that get its label.
        """
        true, weights = stage1.true, labels.weights
        if weights is None or not isinstance(true, GaussianLine):
            return None
        means = weights @ (true.priors * true.means) / (weights @ true.priors)
        return _exact_excess(true, means[:, None, None])


RULE = Supervised("supervised", "Supervised")
