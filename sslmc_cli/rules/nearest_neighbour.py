"""The class of the nearest labelled row. Rows that are equally near share the decision."""

import numpy as np

from sslmc_cli.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted, centred, one_hot
from sslmc_cli.solvers.base import Outcome

TABULATED_PAIRS = 1 << 23  # the most distances from pool rows to test rows that are held at once
SAME_DISTANCE = 1e-6  # the relative difference below which two distances tie


def squared_distances(x: Array, to: Array) -> Array:
    """Return the squared distance from each row of x to each row of `to`, as [..., row of to].

    Both must be centred, or rounding cancels their digits.
    """
    squares = np.vecdot(x, x)[..., None] + np.vecdot(to, to)
    distances = squares - 2 * x @ to.T
    distances[distances < 1e-12 * squares] = 0  # so that equal rows tie
    return distances.astype(np.float32)


def _distance_table(split: Split) -> Array | None:
    """Return the squared distances [pool row, test row], or None if they are too many to keep."""
    pool, test = split.prepared(centred)
    return squared_distances(pool, test) if len(pool) * len(test) <= TABULATED_PAIRS else None


def nearest_classes(split: Split, rows: Indices, labels: Indices) -> Array:
    """Count each class among a test row's nearest labelled rows, as [trial, class, test row].

    The counts sum to 1 unless several labelled rows are equally near.
    """
    (pool, test), table = split.prepared(centred), split.prepared(_distance_table)
    indicators, counts = one_hot(labels, split.K).mT, []
    for part in slices(len(test), rows.size, TABULATED_PAIRS):
        distances = (
            squared_distances(pool[rows], test[part]) if table is None else table[rows, part]
        )
        is_nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + SAME_DISTANCE)
        counts.append(indicators @ is_nearest.astype(np.float32))
    return np.concatenate(counts, axis=-1)


class NearestNeighbour(Refitted):
    """The classifier that gives a row the class of the nearest labelled row."""

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Return each trial's test error when a row takes the class of its nearest label."""
        parts = slices(len(rows), max(rows.shape[1], split.K) * len(split.test_x))
        counts_by_part = (nearest_classes(split, rows[part], labels[part]) for part in parts)
        return Outcome(np.concatenate([split.error_of_shares(counts) for counts in counts_by_part]))


RULE = NearestNeighbour("nearest_neighbour", "Nearest neighbour")
