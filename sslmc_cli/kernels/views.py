"""Views of a table: ways to put its columns on one scale. None is best on every table."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.kernels.chunks import Matrix, chunks, dense, sample

MAX_DIMENSIONS = 100  # a wider table is reduced by PCA
LEADING_COMPONENTS = (MAX_DIMENSIONS, 30, 10)  # of embeddings, in each view
FEWEST_DIMENSIONS = 16  # of embeddings that are recognised as such
FEW_VALUES = 5  # a column with no more distinct values may be a code
COMMONEST_SHARE = 0.9  # a column with this share of one value is nearly constant, and no code
TAIL = 0.02  # the share of a column, at each end, that does not count toward its usual range
FARTHEST_NEW_VALUE = 1000  # beyond a column's values, in units of their range
OUT_OF_RANGE = 1e30  # the largest overshoot; nothing is known of a row so far away
PCA_ROWS, PCA_CELLS = 1000, 5_000_000  # PCA is fitted to a sample of the larger size


def _is_a_code(column: Array) -> bool:
    """Return whether a column looks like a year, a batch or a flag: a few values, none dominant."""
    counts = np.unique(column, return_counts=True)[1]
    return len(counts) <= FEW_VALUES and counts.max() < COMMONEST_SHARE * len(column)


class Columns:
    """The statistics by which each column of a table is cleaned and scaled.

    An empty cell gets the median, and a value far outside the rest, such as −999, is clipped.
    Each column is then divided by its magnitude, a power of two. That changes no digit, and keeps
    the squares of very large or very small values in range. The mean, deviation and extent are
    those after that division.
    """

    def __init__(self, X: Matrix) -> None:
        """Measure the columns of X, a few at a time."""
        rows, width = X.shape
        self.median, self.low, self.high, self.magnitude = np.empty((4, width))
        self.mean, self.deviation, self.extent = np.empty((3, width))
        self.is_code = np.empty(width, bool)
        by_column = X.tocsc() if issparse(X) else X
        for span in chunks(width, rows):
            # In one order, so that sparse and dense input round alike.
            self._measure(np.ascontiguousarray(dense(by_column[:, span])), span)

    def _measure(self, X: Array, span: slice) -> None:
        """Compute and store the statistics of X, which holds the table's columns in `span`."""
        X = np.where(np.isnan(X).all(axis=0), 0, X)
        low, self.median[span], high = np.nanquantile(
            X, [TAIL, 0.5, 1 - TAIL], axis=0, method="nearest"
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
        """Fill the empty cells of X and clip its outliers. X holds the columns in `span`."""
        return np.where(np.isnan(X), self.median[span], X).clip(self.low[span], self.high[span])

    def shared_unit(self) -> Array:
        """Return the units that undo the magnitudes, so that all columns have one scale again."""
        varies = self.extent > 0
        with np.errstate(over="ignore"):  # an overflow means a negligible column
            return np.where(varies, self.magnitude.max(where=varies, initial=0) / self.magnitude, 0)


class Scaling:
    """One view of a table: it cleans and centres each column, and divides it by its unit.

    A column with a unit of 0 is dropped. More columns than `most` are reduced to that many
    principal components.
    """

    def __init__(
        self, X: Matrix, columns: Columns, unit: Array, most: int = MAX_DIMENSIONS
    ) -> None:
        """Compute each column's factor from its unit, and fit PCA if X is wider than `most`."""
        self.columns = columns
        self.factor = np.divide(1, unit, out=np.zeros_like(unit), where=unit > 0)
        # A mean variance of 1, so that the same regularisation suits every table.
        self.factor /= np.sqrt(np.mean((columns.deviation * self.factor) ** 2)) or 1
        self.pca = None
        rows, self.width = X.shape
        if self.width > most:
            chosen = sample(rows, max(PCA_ROWS, PCA_CELLS // self.width), np.random.default_rng(0))
            width = min(most, len(chosen))
            with np.errstate(invalid="ignore"):  # PCA's unused variance ratios may be 0 / 0
                self.pca = PCA(width, copy=False, random_state=0).fit(self(X, chosen))
            self.width = width

    def __call__(self, X: Matrix, rows: Indices | None = None) -> Array:
        """Return the given rows of X, or all its rows, cleaned and scaled: [row, axis]."""
        Z = np.empty((X.shape[0] if rows is None else len(rows), self.width))
        for span in chunks(len(Z), X.shape[1]):
            chunk = self.columns.clean(dense(X[span if rows is None else rows[span]]))
            chunk = (chunk / self.columns.magnitude - self.columns.mean) * self.factor
            if self.pca is not None:
                chunk = (chunk - self.pca.mean_) @ self.pca.components_.T
            Z[span] = chunk
        return Z

    def overshoot(self, X: Matrix) -> Array:
        """Return how far clipping moves each row, in scaled units, up to OUT_OF_RANGE."""
        X, is_used = dense(X), self.factor > 0
        with np.errstate(over="ignore"):
            excess = np.nan_to_num(X - self.columns.clean(X)) / self.columns.magnitude
            distance = np.linalg.norm(np.where(is_used, excess, 0) * self.factor, axis=1)
        return distance.clip(max=OUT_OF_RANGE)


class Directions(Scaling):
    """A view of embeddings, with one unit for all columns.

    If it reduces them to principal components, it also gives every row the same length.
    """

    def __init__(self, X: Matrix, columns: Columns, most: int) -> None:
        super().__init__(X, columns, columns.shared_unit(), most)

    def __call__(self, X: Matrix, rows: Indices | None = None) -> Array:
        """Return the given rows of X scaled, and all of one length if PCA has reduced them."""
        Z = super().__call__(X, rows)
        return Z if self.pca is None else normalize(Z, copy=False) * np.sqrt(self.width)


def are_embeddings(X: Matrix, declared: bool | None = None) -> bool:
    """Return whether the rows of X are embeddings, or return `declared` if it is given.

    Embeddings are recognised by many columns and rows of length 1, as sentence models give them.
    """
    if declared is not None:
        return declared
    if issparse(X) or X.shape[1] < FEWEST_DIMENSIONS:
        return False
    return np.allclose(np.einsum("ij,ij->i", X, X), 1, atol=0.02)  # they may have been rounded


def scalings(
    X: Matrix, embeddings: bool, column_of_axis: Indices | None = None
) -> Iterator[Scaling]:
    """Yield the views of X: scaled by deviation, by range, and by deviation without the codes.

    Scaling by range keeps a nearly constant column from dominating. A code (a column of a few
    values) splits the rows into perfect clusters, which may have nothing to do with the classes.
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
