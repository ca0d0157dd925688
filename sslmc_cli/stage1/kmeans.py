"""`learner: kmeans`. It starts once, as in scikit-learn: more starts barely lower the error."""

from typing import Any

from sslmc_cli.arrays import Array
from sslmc_cli.stage1.base import BuiltInClusterer


def fit(x: Array, clusters: int, seed: int) -> Any:
    """Return scikit-learn's k-means fitted to x[point, axis]."""
    from sklearn.cluster import KMeans

    kmeans = KMeans(clusters, n_init=1, random_state=seed).fit(x)
    del kmeans.labels_  # it is as long as x, and many fits are cached
    return kmeans


LEARNER = BuiltInClusterer("kmeans", "k-means", "k-means", fit, is_soft=False)
