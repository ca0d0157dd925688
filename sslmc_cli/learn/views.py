"""Ways to put columns on one scale. None wins everywhere, so several are used."""

import numpy as np
from sklearn.decomposition import PCA

from sslmc_cli.arrays import Array

MAX_DIMENSIONS = 100
FEW_VALUES = 5


class Columns:
    """Fills empty cells with the median, and reins in values far outside the rest, as −999."""

    def __init__(self, X: Array) -> None:
        X = np.where(np.isnan(X).all(axis=0), 0, X)
        low, self.median, high = np.nanquantile(X, [0.02, 0.5, 0.98], axis=0, method="nearest")
        reach = np.where(high > low, high - low, np.inf)
        self.low, self.high = low - reach, high + reach

    def __call__(self, X: Array) -> Array:
        return np.where(np.isnan(X), self.median, X).clip(self.low, self.high)


class Scaling:
    """Divides each column by its unit. A column with a unit of 0 is dropped."""

    def __init__(self, columns: Columns, clean: Array, unit: Array) -> None:
        self.columns, self.centre = columns, clean.mean(axis=0)
        self.factor = np.divide(1, unit, out=np.zeros_like(unit), where=unit > 0)
        # A mean variance of 1, so that the same regularisation suits every table.
        self.factor /= np.sqrt(np.mean((clean.std(axis=0) * self.factor) ** 2)) or 1
        self.pca = None
        if clean.shape[1] > MAX_DIMENSIONS:
            self.pca = PCA(min(MAX_DIMENSIONS, len(clean)), random_state=0).fit(self(clean))

    def __call__(self, X: Array) -> Array:
        Z = (self.columns(X) - self.centre) * self.factor
        return Z if self.pca is None else (Z - self.pca.mean_) @ self.pca.components_.T


def _is_a_code(column: Array) -> bool:
    """A few values, each common: a year, a batch or a flag."""
    counts = np.unique(column, return_counts=True)[1]
    return len(counts) <= FEW_VALUES and counts.max() < 0.9 * len(column)


def scalings(X: Array) -> list[Scaling]:
    """By deviation; by range, under which a nearly constant column stays quiet; without codes.

    A code splits the rows into perfect clusters, which may have nothing to do with the classes.
    """
    columns = Columns(X)
    clean = columns(X)
    extent = np.ptp(clean, axis=0)
    units = [clean.std(axis=0) * (extent > 0), extent]
    codes = np.array([_is_a_code(column) for column in clean.T])
    if codes.any() and np.any(extent[~codes] > 0):
        units.append(units[0] * ~codes)
    return [Scaling(columns, clean, unit) for unit in units]
