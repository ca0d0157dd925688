"""The class of the nearest labelled row. Rows that are equally near share the decision."""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted, centred, one_hot
from sslmc_cli.solvers.base import Outcome

TABULATED_PAIRS = 1 << 23  # of a pool row and a test row
SAME_DISTANCE = 1e-6  # relative, in single precision


def squared_distances(x: Array, to: Array) -> Array:
    """[..., row of to]. Both must be centred, or the digits cancel."""
    squares = np.vecdot(x, x)[..., None] + np.vecdot(to, to)
    distances = squares - 2 * x @ to.T
    distances[distances < 1e-12 * squares] = 0  # so that equal rows tie
    return distances.astype(np.float32)


def _distance_table(split: Split) -> Array | None:
    pool, test = split.prepared(centred)
    return squared_distances(pool, test) if len(pool) * len(test) <= TABULATED_PAIRS else None


def nearest_classes(split: Split, rows: Indices, labels: Indices) -> Array:
    """[trial, class, test row]: how many of the nearest labelled rows have each class."""
    (pool, test), table = split.prepared(centred), split.prepared(_distance_table)
    given, counts = one_hot(labels, split.K).mT, []
    for part in slices(len(test), rows.size, TABULATED_PAIRS):
        distances = (
            squared_distances(pool[rows], test[part]) if table is None else table[rows, part]
        )
        is_nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + SAME_DISTANCE)
        counts.append(given @ is_nearest.astype(np.float32))
    return np.concatenate(counts, axis=-1)


class NearestNeighbour(Refitted):
    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        parts = slices(len(rows), max(rows.shape[1], split.K) * len(split.test_x))
        shares = (nearest_classes(split, rows[part], labels[part]) for part in parts)
        return Outcome(np.concatenate([split.error_of_shares(own) for own in shares]))


RULE = NearestNeighbour("nearest_neighbour", "Nearest neighbour")
