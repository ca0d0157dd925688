"""The baseline without unlabelled data: the nearest class mean, from the labels alone.

A class without a label is never predicted.
"""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import Batch, BlockContext, LabelDistribution, Needs, Rule, Tracker
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.stage1.base import Stage1

TEST_POINTS = 32  # in each trial, where the error has no closed form
TEST_VALUES = 1 << 22
FAR = 1e150  # the heaviest tails overflow, and a distance must survive being squared

# From the class means [class, trial, axis], infinite where there is no label, to [trial].
Judge = Callable[[Array], Array]


def _exact_excess(true: Mixture, means: Array) -> Array:
    """On a line, each class gets the interval between the midpoints to its neighbours."""
    order = means[..., 0].argsort(axis=0)
    ordered = np.take_along_axis(means[..., 0], order, axis=0)
    end = np.full((1, means.shape[1]), np.inf)
    edges, rank = np.vstack([-end, (ordered[:-1] + ordered[1:]) / 2, end]), order.argsort(axis=0)
    lower, upper = (np.take_along_axis(edges, rank + side, axis=0) for side in (0, 1))
    return (true.mass_outside(lower, upper).sum(axis=0) - true.least_error).clip(min=0)


def _tested_excess(x: Array, loss: Array, means: Array) -> Array:
    """On each trial's own points x[point, trial, axis]. Classes that tie share the decision."""
    squared = np.array([np.square(x - mean).sum(axis=-1) for mean in means])
    nearest = squared <= squared.min(axis=0) * (1 + 1e-9)
    return ((nearest * loss).sum(axis=0) / nearest.sum(axis=0)).mean(axis=0)


def _split_error(split: Split, means: Array) -> Array:
    """On every test row."""
    has_label, origin = np.isfinite(means[..., 0].T), split.pool_x.mean(axis=0)
    means = np.where(has_label[..., None], means.swapaxes(0, 1) - origin, 0)
    x = split.test_x - origin
    scores = (2 * means.reshape(-1, x.shape[1]) @ x.T).reshape(*has_label.shape, -1)
    scores -= np.where(has_label, np.vecdot(means, means), np.inf)[..., None]
    scores -= np.vecdot(x, x)  # for the tolerance, which is relative
    return split.error_of_scores(scores, has_label)


def _judge(stage1: Stage1, trials: int, rng: np.random.Generator) -> Judge:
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
    needs = Needs(features=True)
    makes_match = False
    uses_clusters = False

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        true, K, trials = block.stage1.true, block.stage1.K, block.trials
        judge, each = _judge(block.stage1, trials, rng), np.arange(trials)
        counts, sums = np.zeros((K, trials, 1)), np.zeros((K, trials, prod(true.point_shape)))

        def track(batch: Batch) -> Outcome:
            excess, points = [], batch.x.astype(float).clip(-FAR, FAR)
            for classes, x, wanted in zip(batch.classes, points, batch.wanted, strict=True):
                counts[classes, each] += 1
                sums[classes, each] += x.reshape(trials, -1)
                if wanted:
                    excess.append(judge(np.where(counts, sums / np.maximum(counts, 1), np.inf)))
            return Outcome(np.reshape(excess, (-1, trials)))

        return track

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """For the paper's Gaussians, each class mean settles at that of the points so labelled."""
        true, weights = stage1.true, labels.weights
        if weights is None or not isinstance(true, GaussianLine):
            return None
        means = weights @ (true.priors * true.means) / (weights @ true.priors)
        return _exact_excess(true, means[:, None, None])


RULE = Supervised("supervised", "Supervised")
