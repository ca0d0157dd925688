"""The rows most worth labelling: those that are typical of parts that have no label yet."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.stage1.chunks import StepCount, chunks
from sslmc_cli.stage1.views import are_embeddings, scalings

MAX_PARTS = 1000
MAX_FITTED_ROWS = 20_000


def suggest_rows(
    X: Array,
    labelled: Array,
    count: int,
    seed: int = 0,
    embeddings: bool | None = None,
    report: Callable[[int, int], None] | None = None,
    column_of_axis: Indices | None = None,
) -> tuple[Indices, Indices]:
    """Return typical rows, and how many rows each stands for.

    labelled is a mask, which must leave count rows free. The data is cut into a part for each
    label, old or new. The parts with the most rows for each label that they hold give up their most
    central free row.
    """
    views = list(scalings(X, are_embeddings(X, embeddings), column_of_axis))
    rows = len(X)
    parts = min(count + int(labelled.sum()), MAX_PARTS, rows)
    chosen = np.random.default_rng(seed).permutation(rows)[:MAX_FITTED_ROWS]
    fitted = np.hstack([scaling(X, chosen) for scaling in views])
    parts_of_table, starts = chunks(rows, fitted.shape[1]), 10 if parts <= 50 else 1
    steps = StepCount(report, left=1 + len(parts_of_table))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than parts
        means = KMeans(parts, n_init=starts, random_state=seed).fit(fitted)
    steps.advance()

    part, distance = np.empty(rows, np.int32), np.empty(rows)
    for span in parts_of_table:
        Z = np.hstack([scaling(X[span]) for scaling in views])
        part[span] = means.predict(Z)
        distance[span] = np.linalg.norm(Z - means.cluster_centers_[part[span]], axis=1)
        steps.advance()
    size, held = np.bincount(part, minlength=parts), np.bincount(part[labelled], minlength=parts)

    free = np.flatnonzero(~labelled)
    free = free[np.lexsort((distance[free], part[free]))]
    rank = np.arange(len(free)) - np.searchsorted(part[free], part[free])
    labels_before = held[part[free]] + rank
    chosen = free[np.argsort((labels_before + 1e-9) / size[part[free]], kind="stable")[:count]]
    return chosen, size[part[chosen]]
