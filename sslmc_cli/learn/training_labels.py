"""Choose the labels that the default model learns from, if there are more than it can take."""

import numpy as np

from sslmc_cli.arrays import Indices
from sslmc_cli.kernels.regression import MOST_LABELS
from sslmc_cli.learn.targets import Target

SMALL_CLASS = 100  # labels; a class with no more keeps them all


def training_labels(target: Target, rng: np.random.Generator) -> Indices:
    """Return the indices of up to MOST_LABELS of the target's labels, in a random order.

    Each class first gets a quota, so that none is lost. Then come all the labels of small classes,
    those on random rows, and last a random sample of the others.
    """
    order = rng.permutation(len(target.classes))
    classes, is_chosen_row = target.classes[order], ~target.at_random[order]
    by_class = np.lexsort((is_chosen_row, classes))
    rank = np.empty(len(order), int)  # within the label's class, with random rows first
    rank[by_class] = np.arange(len(order)) - np.searchsorted(classes[by_class], classes[by_class])
    is_small = np.bincount(classes)[classes] <= SMALL_CLASS
    quota = min(SMALL_CLASS, max(MOST_LABELS // (2 * target.K), 1))
    priority = np.select([rank < quota, is_small, ~is_chosen_row], [0, 1, 2], default=3)
    return order[np.sort(np.argsort(priority, kind="stable")[:MOST_LABELS])]
