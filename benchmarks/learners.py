"""The floor that each Stage 1 leaves on real tables, in %, with one cluster for each class."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from tables import GROUPS, load
from timing import header, row

import sslmc_cli

FITS = 5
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
    with warnings.catch_warnings(action="ignore"):
        result = sslmc_cli.run(config | {"l": 0, "nRep": FITS, "methods": "plurality"})
    return 100 * result.table["floor"][0]


if __name__ == "__main__":
    header("learner", *(f"{len(names)} tables, {group}" for group, names in TABLES.items()))
    for title, learner in LEARNERS.items():
        means = (np.mean([floor(name, learner) for name in own]) for own in TABLES.values())
        row(title, *(f"{mean:.1f}" for mean in means))
