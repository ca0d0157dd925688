"""Two ways to put columns on one scale. Neither wins everywhere, so both are used."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from sslmc_cli.arrays import Array

MAX_DIMENSIONS = 100


def _view(scaler: object, X: Array) -> Pipeline:
    view = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), scaler)
    scaled = view.fit_transform(X)
    # A mean variance of 1, so that the same regularisation suits every table.
    spread = float(np.sqrt(scaled.var(axis=0).mean())) or 1.0
    steps = [
        FunctionTransformer(_rescaled, kw_args={"centre": scaled.mean(axis=0), "spread": spread})
    ]
    if X.shape[1] > MAX_DIMENSIONS:
        steps.append(PCA(min(MAX_DIMENSIONS, len(X)), random_state=0))
    return make_pipeline(*view, *steps).fit(X)


def _rescaled(X: Array, centre: Array, spread: float) -> Array:
    return (X - centre) / spread


def by_deviation(X: Array) -> Pipeline:
    """Every column gets the same variance, so an outlier cannot flatten its column."""
    return _view(StandardScaler(), X)


def by_range(X: Array) -> Pipeline:
    """Every column gets the same range, so a column that is nearly constant stays quiet."""
    return _view(MinMaxScaler(), X)
