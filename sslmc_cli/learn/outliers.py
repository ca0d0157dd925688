"""Find groups of rows far from every label. A model gives them a class, often with confidence."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.kernels.chunks import Matrix, chunks, sample
from sslmc_cli.kernels.views import Scaling

MOST_COMPARED = 2500  # rows that distances are measured to; no fewer than the training labels
# A row is far if its distance to the nearest label passes either of two multiples:
TIMES_THE_MEDIAN = 5  # of that distance over all the rows
TIMES_THE_LABELS_GAPS = 2  # of a high quantile of the gaps from a label to the next
GAP_QUANTILE = 0.9
FEWEST_GAPS = 8  # to estimate that quantile
# A far row counts only if several other far rows are many times nearer to it than any label is.
FEWEST_NEIGHBOURS = 3
TIMES_ITS_NEIGHBOURS = 6
SMALLEST_SHARE = 0.005  # of the rows, for the far ones to be reported
SAME_PLACE = 1e-6  # a distance below which two rows are duplicates


def _distances(X: Matrix, scaling: Scaling, rows: Indices, to: Indices, rank: int) -> Array:
    """Return each row's distance to its rank-th nearest among the rows `to`, after scaling."""
    chosen = to[sample(len(to), MOST_COMPARED, np.random.default_rng(0))]
    index = NearestNeighbors(n_neighbors=rank, algorithm="brute").fit(scaling(X, chosen))
    scaled = (scaling(X, rows[span]) for span in chunks(len(rows), scaling.width))
    return np.concatenate([index.kneighbors(Z)[0][:, -1] for Z in scaled])


def _far_distance(X: Matrix, scaling: Scaling, labelled: Indices, to_label: Array) -> float:
    """Return the distance from the nearest label beyond which a row counts as far.

    to_label holds each row's distance. Its median works with few labels. The gaps between the
    labels work even where many rows are far.
    """
    nonzero = to_label[to_label > SAME_PLACE]
    distance = TIMES_THE_MEDIAN * np.median(nonzero) if len(nonzero) else np.inf
    if len(labelled) >= FEWEST_GAPS:
        gaps = _distances(X, scaling, labelled, labelled, 2)
        if len(gaps := gaps[gaps > SAME_PLACE]) >= FEWEST_GAPS:
            distance = min(distance, TIMES_THE_LABELS_GAPS * np.quantile(gaps, GAP_QUANTILE))
    return float(distance)


def outlying_groups(X: Matrix, scaling: Scaling, labelled: Indices, rows: Indices) -> Indices:
    """Return the rows that lie in groups far from every label. Lone outliers are left out."""
    if len(rows) <= FEWEST_NEIGHBOURS:
        return rows[:0]
    to_label = _distances(X, scaling, rows, labelled, 1)
    is_far = to_label > _far_distance(X, scaling, labelled, to_label)
    if len(far := rows[is_far]) <= FEWEST_NEIGHBOURS:
        return rows[:0]
    to_others = _distances(X, scaling, far, far, FEWEST_NEIGHBOURS + 1)
    far = far[to_label[is_far] > TIMES_ITS_NEIGHBOURS * to_others]
    return far if len(far) > max(FEWEST_NEIGHBOURS, SMALLEST_SHARE * len(rows)) else rows[:0]
