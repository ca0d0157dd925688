"""`learner: kmeans`. It starts once, as in scikit-learn: more starts barely lower the floor."""

from typing import Any

from sslmc_cli.models.arrays import Array


def fit(x: Array, clusters: int, seed: int) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler

    # By its range: its standard deviation would blow up a column that is nearly always 0.
    scaler = MinMaxScaler().fit(x)
    scaler.scale_[scaler.data_range_ == 0] = 0  # a constant column says nothing of new points
    kmeans = KMeans(clusters, n_init=1, random_state=seed).fit(scaler.transform(x))
    del kmeans.labels_  # as long as x, and many fits are kept
    return make_pipeline(scaler, kmeans)
