"""Choose the rows most worth labelling: typical rows of the parts that have no label yet."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.kernels.chunks import StepCount, chunks
from sslmc_cli.kernels.views import are_embeddings, scalings

MAX_PARTS = 1000
MAX_FITTED_ROWS = 20_000
KMEANS_STARTS, MOST_PARTS_FOR_RESTARTS = 10, 50  # with more parts, k-means starts only once


def suggest_rows(
    X: Array,
    labelled: Array,
    count: int,
    seed: int = 0,
    embeddings: bool | None = None,
    report: Callable[[int, int], None] | None = None,
    column_of_axis: Indices | None = None,
) -> tuple[Indices, Indices]:
    """Return count typical rows to label, and how many rows each stands for.

    labelled is a mask, which must leave count rows free. k-means cuts the data into one part for
    each label, old or new. The parts with the fewest labels for their size then give their most
    central free rows.
    """
    views = list(scalings(X, are_embeddings(X, embeddings), column_of_axis))
    row_count = len(X)
    part_count = min(count + int(labelled.sum()), MAX_PARTS, row_count)
    fitted_rows = np.random.default_rng(seed).permutation(row_count)[:MAX_FITTED_ROWS]
    fitted = np.hstack([scaling(X, fitted_rows) for scaling in views])
    spans = chunks(row_count, fitted.shape[1])
    starts = KMEANS_STARTS if part_count <= MOST_PARTS_FOR_RESTARTS else 1
    steps = StepCount(report, left=1 + len(spans))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than parts
        kmeans = KMeans(part_count, n_init=starts, random_state=seed).fit(fitted)
    steps.advance()

    part, distance = np.empty(row_count, np.int32), np.empty(row_count)
    for span in spans:
        Z = np.hstack([scaling(X[span]) for scaling in views])
        part[span] = kmeans.predict(Z)
        distance[span] = np.linalg.norm(Z - kmeans.cluster_centers_[part[span]], axis=1)
        steps.advance()
    size = np.bincount(part, minlength=part_count)
    labels_in_part = np.bincount(part[labelled], minlength=part_count)

    # Rank each part's free rows from its centre outward.
    free = np.flatnonzero(~labelled)
    free = free[np.lexsort((distance[free], part[free]))]
    rank = np.arange(len(free)) - np.searchsorted(part[free], part[free])
    labels_before = labels_in_part[part[free]] + rank
    # The tiny term puts the larger of two parts without a label first.
    labels_per_row = (labels_before + 1e-9) / size[part[free]]
    chosen = free[np.argsort(labels_per_row, kind="stable")[:count]]
    return chosen, size[part[chosen]]
