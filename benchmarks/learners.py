"""The floor that each Stage 1 leaves on real tables, in %, and the time that `gaussian` takes.

`learners.py floors` or `learners.py speed` runs one of the two.
"""

import sys
import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, minmax_scale
from tables import GROUPS, load
from timing import header, row, simulated, timed

import sslmc_cli

FITS = 5
SHAPES = ((10_000, 10, 16), (10_000, 10, 40), (10_000, 100, 16))
TABLES = {"chosen on": GROUPS["five"], "others": GROUPS["held out"]}
LEARNERS = {
    "**`kmeans`**: scaled by range": "kmeans",
    "k-means, standardised": make_pipeline(StandardScaler(), KMeans()),
    "k-means, not scaled": KMeans(),
    "**`gaussian`**: scaled by range, full covariances": "gaussian",
    "scikit-learn's Gaussians, standardised, full": make_pipeline(
        StandardScaler(), GaussianMixture()
    ),
    **{
        f"the same, scaled by range, {kind}": make_pipeline(
            MinMaxScaler(), GaussianMixture(covariance_type=kind)
        )
        for kind in ("tied", "diag")
    },
}


def floor(name, learner):
    X, y = load(name)
    config = {"data": (X, y), "learner": learner, "clusters": int(y.max()) + 1, "fits": FITS}
    if not isinstance(learner, str):
        config["scale"] = "none"  # the peers bring their own scaler, or none
    with warnings.catch_warnings(action="ignore"):
        result = sslmc_cli.run(config | {"l": 0, "nRep": FITS, "methods": "plurality"})
    return 100 * result.table["floor"][0]


def floors():
    header("learner", *(f"{len(names)} tables, {group}" for group, names in TABLES.items()))
    for title, learner in LEARNERS.items():
        means = (
            np.mean([floor(name, learner) for name in table_names])
            for table_names in TABLES.values()
        )
        row(title, *(f"{mean:.1f}" for mean in means))


def speed():
    """A whole run of FITS fits to four blobs, beside as many fits by scikit-learn."""
    header("rows × columns", "clusters", "`GaussianMixture(n_init=3)`, s", "sslmc, s", "relative")
    for rows, columns, clusters in SHAPES:
        X, y = make_blobs(rows, columns, centers=4, random_state=0)
        config = {"data": (X, y), "clusters": clusters, "fits": FITS, "l": 1}
        ours = timed(simulated, config, FITS, 0)[0]
        peers = (GaussianMixture(clusters, n_init=3, random_state=seed) for seed in range(FITS))
        theirs = sum(timed(peer.fit, minmax_scale(X))[0] for peer in peers)
        times = (f"{seconds / FITS:.2f}" for seconds in (theirs, ours))
        row(f"{rows:,} × {columns}", clusters, *times, f"**{ours / theirs:.2f}**")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("floors", "speed"):
        {"floors": floors, "speed": speed}[part]()
