"""`learner: gaussian`: a Gaussian mixture with full covariances."""

from typing import Any

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.stage1 import kmeans
from sslmc_cli.stage1.base import BuiltInClusterer

STARTS = 3  # of EM
LEAST_RIDGE = 1e-12  # for clusters of equal points
# EM ends when a step adds less, for each parameter, to the log-likelihood of all points together.
# Chance alone adds a half for each, however many the points, so the excess still falls as 1/u.
LEAST_GAIN = 0.002
MAX_STEPS = 1000
MOST_AXES = 100  # a covariance of more has too many parameters to estimate, or to invert


def fit(x: Array, clusters: int, seed: int) -> Any:
    """Return a Gaussian mixture fitted to x[point, axis], after PCA if x has many axes."""
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture
    from sklearn.pipeline import make_pipeline

    if x.shape[1] > MOST_AXES:
        pca = PCA(min(MOST_AXES, len(x)), random_state=seed).fit(x)
        return make_pipeline(pca, fit(pca.transform(x), clusters, seed))

    varying_axes = max(int(np.count_nonzero(np.ptp(x, axis=0))), 1)
    cluster_variance = kmeans.fit(x, clusters, seed).inertia_ / len(x) / varying_axes
    # A Gaussian is widened as by one more point, so that the bias falls as 1/u.
    ridge = cluster_variance * clusters / len(x) + LEAST_RIDGE
    mixture = GaussianMixture(clusters, reg_covar=ridge, n_init=STARTS, random_state=seed).fit(x)
    parameters = clusters * (varying_axes + 1) * (varying_axes + 2) / 2 - 1
    tolerance = min(LEAST_GAIN * parameters / len(x), mixture.tol)
    return mixture.set_params(warm_start=True, tol=tolerance, max_iter=MAX_STEPS).fit(x)


LEARNER = BuiltInClusterer("gaussian", "Gaussian mixture", "EM", fit, is_soft=True)
