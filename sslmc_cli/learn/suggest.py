"""The rows most worth labelling: typical rows, from parts of the data that have no label yet."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.learn.views import scalings

MAX_PARTS = 1000
MAX_FITTED_ROWS = 20_000


def suggest_rows(X: Array, labelled: Array, count: int, seed: int = 0) -> tuple[Indices, Indices]:
    """Rows, and how many rows each stands for. labelled is a mask; count rows must be left.

    The data is cut into a part for each label, old or new. The parts with the most rows for each
    label that they hold give up their most central unlabelled row.
    """
    Z = np.hstack([scaling(X) for scaling in scalings(X)])
    parts = min(count + int(labelled.sum()), MAX_PARTS, len(Z))
    fitted = Z[np.random.default_rng(seed).permutation(len(Z))[:MAX_FITTED_ROWS]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than parts
        means = KMeans(parts, n_init=10 if parts <= 50 else 1, random_state=seed).fit(fitted)
    part = means.predict(Z)
    distance = np.linalg.norm(Z - means.cluster_centers_[part], axis=1)
    size, held = np.bincount(part, minlength=parts), np.bincount(part[labelled], minlength=parts)

    free = np.flatnonzero(~labelled)
    free = free[np.lexsort((distance[free], part[free]))]
    rank = np.arange(len(free)) - np.searchsorted(part[free], part[free])
    labels_before = held[part[free]] + rank
    chosen = free[np.argsort((labels_before + 1e-9) / size[part[free]], kind="stable")[:count]]
    return chosen, size[part[chosen]]
