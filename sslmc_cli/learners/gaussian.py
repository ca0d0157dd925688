"""`learner: gaussian`: a Gaussian mixture with full covariances."""

from typing import Any

import numpy as np

from sslmc_cli.learners import kmeans
from sslmc_cli.models.arrays import Array

STARTS = 3
LEAST_RIDGE = 1e-12  # for clusters of equal points
LEAST_GAIN = 0.01  # EM ends when a step adds less to the log-likelihood of all points together
MAX_STEPS = 1000


def fit(x: Array, clusters: int, seed: int) -> Any:
    from sklearn.mixture import GaussianMixture
    from sklearn.pipeline import make_pipeline

    scaler, means = kmeans.fit(x, clusters, seed)
    x, varying = scaler.transform(x), max(np.count_nonzero(scaler.scale_), 1)
    within = means.inertia_ / len(x) / varying  # the variance in a cluster, along one axis
    # A Gaussian is widened as by one more point, so that the bias falls as 1/u.
    ridge = within * clusters / len(x) + LEAST_RIDGE
    mixture = GaussianMixture(clusters, reg_covar=ridge, n_init=STARTS, random_state=seed).fit(x)
    mixture.set_params(warm_start=True, tol=LEAST_GAIN / len(x), max_iter=MAX_STEPS).fit(x)
    return make_pipeline(scaler, mixture)
