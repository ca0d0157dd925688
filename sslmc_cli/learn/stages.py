"""What the estimator asks of a model, and the mixture that its models share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.mixture import GaussianMixture

from sslmc_cli.learn.accuracy import Check
from sslmc_cli.learn.blocks import Matrix
from sslmc_cli.learn.views import Scaling
from sslmc_cli.models.arrays import Array, Indices


@dataclass(frozen=True)
class Prediction:
    probability: Array  # [row, class]
    clusters: Indices  # [row]: its component in the leading clustering


class Model(Protocol):
    match: Indices  # [class]: its component in the leading clustering
    held_out: Array  # [label]: its probability by the clusters alone, given the other labels
    cluster_weight: float  # the clusters' share in the predictions
    check: Check  # of the whole model
    scaling: Scaling  # by each column's deviation
    row_seconds: float  # a guess at the time to predict a row

    def predict(self, X: Matrix) -> Prediction: ...


def gaussian_mixture(K: int, covariance: str, rng: np.random.Generator) -> GaussianMixture:
    seed = int(rng.integers(2**31))
    return GaussianMixture(K, covariance_type=covariance, reg_covar=0.01, random_state=seed)
