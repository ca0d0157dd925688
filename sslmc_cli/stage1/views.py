"""Ways to put columns on one scale. None wins everywhere, so several are used."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.stage1.chunks import Matrix, chunks, dense, sample

MAX_DIMENSIONS = 100
LEADING_COMPONENTS = (MAX_DIMENSIONS, 30, 10)  # of embeddings, in each view
FEWEST_DIMENSIONS = 16  # of embeddings that are recognised as such
FEW_VALUES = 5
FARTHEST_NEW_VALUE = 1000  # beyond a column's values, in units of their range
OUT_OF_RANGE = 1e30  # the largest overshoot; nothing is known of a row so far away
PCA_ROWS, PCA_CELLS = 1000, 5_000_000  # it is fitted to this much, whichever is more


def _is_a_code(column: Array) -> bool:
    """A few values, each common: a year, a batch or a flag."""
    counts = np.unique(column, return_counts=True)[1]
    return len(counts) <= FEW_VALUES and counts.max() < 0.9 * len(column)


class Columns:
    """Fills empty cells with the median, and reins in values far outside the rest, as −999.

    Each column is then divided by its magnitude, a power of two. That changes no digit, and keeps
    the squares of very large or very small values in range. The mean, deviation and extent are
    those after that division.
    """

    def __init__(self, X: Matrix) -> None:
        rows, width = X.shape
        self.median, self.low, self.high, self.magnitude = np.empty((4, width))
        self.mean, self.deviation, self.extent = np.empty((3, width))
        self.is_code = np.empty(width, bool)
        by_column = X.tocsc() if issparse(X) else X
        for span in chunks(width, rows):
            # In one order, so that sparse and dense input round alike.
            self._measure(np.ascontiguousarray(dense(by_column[:, span])), span)

    def _measure(self, X: Array, span: slice) -> None:
        X = np.where(np.isnan(X).all(axis=0), 0, X)
        low, self.median[span], high = np.nanquantile(
            X, [0.02, 0.5, 0.98], axis=0, method="nearest"
        )
        with np.errstate(over="ignore"):  # a bound past the largest float is no bound
            margin = np.where(high > low, high - low, np.inf)
            self.low[span], self.high[span] = low - margin, high + margin
            X = self.clean(X, span)
            # A nearly constant column keeps its few other values, but a new row needs some bound.
            margin = FARTHEST_NEW_VALUE * np.ptp(X, axis=0)
            self.low[span] = np.maximum(self.low[span], X.min(axis=0) - margin)
            self.high[span] = np.minimum(self.high[span], X.max(axis=0) + margin)
        self.magnitude[span] = np.ldexp(0.5, np.frexp(np.abs(X).max(axis=0))[1])
        X = X / self.magnitude[span]
        self.mean[span], self.extent[span] = X.mean(axis=0), np.ptp(X, axis=0)
        self.deviation[span] = X.std(axis=0) * (self.extent[span] > 0)
        self.is_code[span] = [_is_a_code(column) for column in X.T]

    def clean(self, X: Array, span: slice = slice(None)) -> Array:
        """Fill the gaps of X and rein in its values, in the table's units."""
        return np.where(np.isnan(X), self.median[span], X).clip(self.low[span], self.high[span])

    def shared_unit(self) -> Array:
        """Return the units that undo the magnitudes, so that all columns have one scale again."""
        varies = self.extent > 0
        with np.errstate(over="ignore"):  # such a column is as nothing beside the largest
            return np.where(varies, self.magnitude.max(where=varies, initial=0) / self.magnitude, 0)


class Scaling:
    """Divides each column by its unit. A column with a unit of 0 is dropped.

    More columns than `most` are reduced to that many principal components.
    """

    def __init__(
        self, X: Matrix, columns: Columns, unit: Array, most: int = MAX_DIMENSIONS
    ) -> None:
        self.columns = columns
        self.factor = np.divide(1, unit, out=np.zeros_like(unit), where=unit > 0)
        # A mean variance of 1, so that the same regularisation suits every table.
        self.factor /= np.sqrt(np.mean((columns.deviation * self.factor) ** 2)) or 1
        self.pca = None
        rows, self.width = X.shape
        if self.width > most:
            chosen = sample(rows, max(PCA_ROWS, PCA_CELLS // self.width), np.random.default_rng(0))
            width = min(most, len(chosen))
            with np.errstate(invalid="ignore"):  # its shares of no variance at all are not used
                self.pca = PCA(width, copy=False, random_state=0).fit(self(X, chosen))
            self.width = width

    def __call__(self, X: Matrix, rows: Indices | None = None) -> Array:
        """Of the given rows, or else of all."""
        Z = np.empty((X.shape[0] if rows is None else len(rows), self.width))
        for span in chunks(len(Z), X.shape[1]):
            chunk = self.columns.clean(dense(X[span if rows is None else rows[span]]))
            chunk = (chunk / self.columns.magnitude - self.columns.mean) * self.factor
            Z[span] = (
                chunk if self.pca is None else (chunk - self.pca.mean_) @ self.pca.components_.T
            )
        return Z

    def overshoot(self, X: Matrix) -> Array:
        """Return the distance by which each row's values were reined in, up to OUT_OF_RANGE."""
        X, used = dense(X), self.factor > 0
        with np.errstate(over="ignore"):
            excess = np.nan_to_num(X - self.columns.clean(X)) / self.columns.magnitude
            distance = np.linalg.norm(np.where(used, excess, 0) * self.factor, axis=1)
        return distance.clip(max=OUT_OF_RANGE)


class Directions(Scaling):
    """Of embeddings: one unit for all columns, and of the leading components only the direction."""

    def __init__(self, X: Matrix, columns: Columns, most: int) -> None:
        super().__init__(X, columns, columns.shared_unit(), most)

    def __call__(self, X: Matrix, rows: Indices | None = None) -> Array:
        Z = super().__call__(X, rows)
        return Z if self.pca is None else normalize(Z, copy=False) * np.sqrt(self.width)


def are_embeddings(X: Matrix, declared: bool | None = None) -> bool:
    """As declared; or else by many columns, and rows of length 1, as sentence models give them."""
    if declared is not None:
        return declared
    if issparse(X) or X.shape[1] < FEWEST_DIMENSIONS:
        return False
    return np.allclose(np.einsum("ij,ij->i", X, X), 1, atol=0.02)  # they may have been rounded


def scalings(
    X: Matrix, embeddings: bool, column_of_axis: Indices | None = None
) -> Iterator[Scaling]:
    """Yield the views of X: scaled by deviation, by range, and by deviation without the codes.

    By range, a nearly constant column stays quiet.
    A code splits the rows into perfect clusters, which may have nothing to do with the classes.
    Embeddings have one scale already, and their views differ in how many components they keep.
    The axes that column_of_axis gives to one text column together weigh as one column.
    """
    columns = Columns(X)
    if embeddings:
        widths = {min(most, X.shape[1]) for most in LEADING_COMPONENTS}
        yield from (Directions(X, columns, most) for most in sorted(widths, reverse=True))
        return
    deviation, extent, is_code = columns.deviation, columns.extent, columns.is_code
    if column_of_axis is not None:
        # Such axes hold 0 and 1, so their magnitude is 1. Two values differ on two of them.
        is_shared = np.bincount(column_of_axis)[column_of_axis] > 1
        variance = np.bincount(column_of_axis, deviation**2)[column_of_axis]
        deviation = np.where(is_shared, np.sqrt(variance), deviation)
        extent = np.where(is_shared, np.sqrt(2) * extent, extent)
        is_code = is_code | is_shared
    yield Scaling(X, columns, deviation)
    yield Scaling(X, columns, extent)
    if is_code.any() and np.any(extent[~is_code] > 0):
        yield Scaling(X, columns, deviation * ~is_code)
