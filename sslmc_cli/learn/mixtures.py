"""Stage 1's estimators: the built-in Gaussian mixture, and a user's own."""

import warnings
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline


def gaussian_mixture(K: int, covariance: str, rng: np.random.Generator) -> GaussianMixture:
    seed = int(rng.integers(2**31))
    return GaussianMixture(K, covariance_type=covariance, reg_covar=0.01, random_state=seed)


def sized_and_seeded(mixture: Any, K: int, rng: np.random.Generator) -> Any:
    """A clone with K clusters. A frozen estimator has neither a size nor a seed to set."""
    if not hasattr(mixture, "predict_proba") and not hasattr(mixture, "transform"):
        raise ValueError("mixture must have predict_proba, or a transform that gives distances")
    last = mixture = clone(mixture)
    # The n_components of a step that does not cluster, as PCA, is not ours.
    while isinstance(last, Pipeline) and hasattr(last, "predict"):
        last = last[-1]
    for name, own in last.get_params(deep=False).items():
        if name in ("n_components", "n_clusters"):
            if own not in (K, signature(type(last)).parameters[name].default):
                message = f"mixture has {name}={own}, but is fitted with {K}, one for each class"
                warnings.warn(message, stacklevel=5)
            last.set_params(**{name: K})
    for name, value in mixture.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            mixture.set_params(**{name: int(rng.integers(2**31))})
    return mixture


def dense_copy(X: Any) -> Any:
    """X for a user's mixture, in which a step may work in place."""
    return X.toarray() if issparse(X) else deepcopy(X)


def input_of_last_step(mixture: Any, X: Any) -> Any:
    """What a fitted mixture clusters. In a pipeline, X itself may hold text."""
    if isinstance(mixture, FrozenEstimator):
        return input_of_last_step(mixture.estimator, X)
    if isinstance(mixture, Pipeline):
        return input_of_last_step(mixture[-1], mixture[:-1].transform(X) if len(mixture) > 1 else X)
    return X
