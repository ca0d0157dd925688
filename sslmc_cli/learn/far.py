"""Rows that lie far from every label. Each model gives them a class, often with confidence."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.learn.blocks import Matrix, sample, spans
from sslmc_cli.learn.views import Scaling

MOST_COMPARED = 2000  # labels, and far rows
TIMES_THE_MEDIAN = 5
TIMES_ITS_NEIGHBOURS = 4
COMPANY = 3  # a far row counts only with this many others near it
SMALLEST_SHARE = 0.005


def _distances(X: Matrix, scaling: Scaling, rows: Indices, to: Indices, rank: int) -> Array:
    """From each of rows to the one of `to` that is nearest, second nearest, and so on."""
    chosen = to[sample(len(to), MOST_COMPARED, np.random.default_rng(0))]
    index = NearestNeighbors(n_neighbors=rank, algorithm="brute").fit(scaling(X, chosen))
    blocks = (scaling(X, rows[span]) for span in spans(len(rows), scaling.width))
    return np.concatenate([index.kneighbors(Z)[0][:, -1] for Z in blocks])


def far_groups(X: Matrix, scaling: Scaling, labelled: Indices, rows: Indices) -> Indices:
    """Those of rows that are much nearer to each other than to any label. Lone outliers are not."""
    if len(rows) <= COMPANY:
        return rows[:0]
    to_label = _distances(X, scaling, rows, labelled, 1)
    apart = to_label[to_label > 1e-6]  # copies of a labelled row give no scale
    is_far = to_label > TIMES_THE_MEDIAN * np.median(apart) if len(apart) else to_label > 1
    far = rows[is_far]
    if len(far) <= COMPANY:
        return rows[:0]
    to_others = _distances(X, scaling, far, far, COMPANY + 1)
    far = far[to_label[is_far] > TIMES_ITS_NEIGHBOURS * to_others]
    return far if len(far) > max(COMPANY, SMALLEST_SHARE * len(rows)) else rows[:0]
