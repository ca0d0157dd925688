"""Rows that lie far from every label. Each model gives them a class, often with confidence."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.stage1.chunks import Matrix, chunks, sample
from sslmc_cli.stage1.views import Scaling

MOST_COMPARED = 2500  # far rows; no fewer than the labels that a model learns from
TIMES_THE_MEDIAN = 5  # of the rows' distances to a label
TIMES_THE_LABELS_GAPS = 2  # of nearly the largest distance from a label to the next
FEWEST_GAPS = 8
TIMES_ITS_NEIGHBOURS = 6
COMPANY = 3  # a far row counts only with this many others near it
SMALLEST_SHARE = 0.005
SAME_PLACE = 1e-6


def _distances(X: Matrix, scaling: Scaling, rows: Indices, to: Indices, rank: int) -> Array:
    """From each of rows to the one of `to` that is nearest, second nearest, and so on."""
    chosen = to[sample(len(to), MOST_COMPARED, np.random.default_rng(0))]
    index = NearestNeighbors(n_neighbors=rank, algorithm="brute").fit(scaling(X, chosen))
    scaled = (scaling(X, rows[span]) for span in chunks(len(rows), scaling.width))
    return np.concatenate([index.kneighbors(Z)[0][:, -1] for Z in scaled])


def _far_distance(X: Matrix, scaling: Scaling, labelled: Indices, to_label: Array) -> float:
    """Beyond this a row is far. The median serves few labels; their gaps, many far rows."""
    apart = to_label[to_label > SAME_PLACE]
    distance = TIMES_THE_MEDIAN * np.median(apart) if len(apart) else np.inf
    if len(labelled) >= FEWEST_GAPS:
        gaps = _distances(X, scaling, labelled, labelled, 2)
        if len(gaps := gaps[gaps > SAME_PLACE]) >= FEWEST_GAPS:
            distance = min(distance, TIMES_THE_LABELS_GAPS * np.quantile(gaps, 0.9))
    return float(distance)


def outlying_groups(X: Matrix, scaling: Scaling, labelled: Indices, rows: Indices) -> Indices:
    """Those of rows that are much nearer to each other than to any label. Lone outliers are not."""
    if len(rows) <= COMPANY:
        return rows[:0]
    to_label = _distances(X, scaling, rows, labelled, 1)
    is_far = to_label > _far_distance(X, scaling, labelled, to_label)
    if len(far := rows[is_far]) <= COMPANY:
        return rows[:0]
    to_others = _distances(X, scaling, far, far, COMPANY + 1)
    far = far[to_label[is_far] > TIMES_ITS_NEIGHBOURS * to_others]
    return far if len(far) > max(COMPANY, SMALLEST_SHARE * len(rows)) else rows[:0]
