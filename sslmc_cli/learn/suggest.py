"""The rows most worth labelling: typical rows, from parts of the data that have no label yet."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from sslmc_cli.learn.blocks import spans
from sslmc_cli.learn.views import scalings
from sslmc_cli.learn.workload import Workload
from sslmc_cli.models.arrays import Array, Indices

MAX_PARTS = 1000
MAX_FITTED_ROWS = 20_000
PASSES = 50  # a guess, for the progress line


def suggest_rows(
    X: Array, labelled: Array, count: int, seed: int = 0, workload: Workload | None = None
) -> tuple[Indices, Indices]:
    """Rows, and how many rows each stands for. labelled is a mask; count rows must be left.

    The data is cut into a part for each label, old or new. The parts with the most rows for each
    label that they hold give up their most central unlabelled row.
    """
    rows, views, workload = len(X), scalings(X), workload or Workload()
    parts = min(count + int(labelled.sum()), MAX_PARTS, rows)
    chosen = np.random.default_rng(seed).permutation(rows)[:MAX_FITTED_ROWS]
    fitted = np.hstack([scaling(X, chosen) for scaling in views])
    starts, row_seconds = 10 if parts <= 50 else 1, (20 + parts / 10) * fitted.shape[1] * 1e-9
    fitting = starts * PASSES * len(fitted) * row_seconds
    workload.expect(fitting + rows * row_seconds)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than parts
        means = KMeans(parts, n_init=starts, random_state=seed).fit(fitted)
    workload.advance(fitting)

    part, distance = np.empty(rows, np.int32), np.empty(rows)
    for span in spans(rows, fitted.shape[1]):
        Z = np.hstack([scaling(X[span]) for scaling in views])
        part[span] = means.predict(Z)
        distance[span] = np.linalg.norm(Z - means.cluster_centers_[part[span]], axis=1)
        workload.advance(len(Z) * row_seconds)
    size, held = np.bincount(part, minlength=parts), np.bincount(part[labelled], minlength=parts)

    free = np.flatnonzero(~labelled)
    free = free[np.lexsort((distance[free], part[free]))]
    rank = np.arange(len(free)) - np.searchsorted(part[free], part[free])
    labels_before = held[part[free]] + rank
    chosen = free[np.argsort((labels_before + 1e-9) / size[part[free]], kind="stable")[:count]]
    return chosen, size[part[chosen]]
