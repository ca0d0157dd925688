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
PCA_ROWS, PCA_CELLS = 1000, 5_000_000  # it is fitted to this much, whichever is more


def _is_a_code(column: Array) -> bool:
    """A few values, each common: a year, a batch or a flag."""
    counts = np.unique(column, return_counts=True)[1]
    return len(counts) <= FEW_VALUES and counts.max() < 0.9 * len(column)


class Columns:
    """Fills empty cells with the median, and reins in values far outside the rest, as −999."""

    def __init__(self, X: Matrix) -> None:
        rows, width = X.shape
        self.median, self.low, self.high, self.mean, self.deviation, self.extent = np.empty(
            (6, width)
        )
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
        margin = np.where(high > low, high - low, np.inf)
        self.low[span], self.high[span] = low - margin, high + margin
        X = self.clean(X, span)
        self.mean[span], self.extent[span] = X.mean(axis=0), np.ptp(X, axis=0)
        self.deviation[span] = X.std(axis=0) * (self.extent[span] > 0)
        self.is_code[span] = [_is_a_code(column) for column in X.T]

    def clean(self, X: Array, span: slice = slice(None)) -> Array:
        return np.where(np.isnan(X), self.median[span], X).clip(self.low[span], self.high[span])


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
            self.pca = PCA(width, copy=False, random_state=0).fit(self(X, chosen))
            self.width = width

    def __call__(self, X: Matrix, rows: Indices | None = None) -> Array:
        """Of the given rows, or else of all."""
        Z = np.empty((X.shape[0] if rows is None else len(rows), self.width))
        for span in chunks(len(Z), X.shape[1]):
            chunk = self.columns.clean(dense(X[span if rows is None else rows[span]]))
            chunk = (chunk - self.columns.mean) * self.factor
            Z[span] = (
                chunk if self.pca is None else (chunk - self.pca.mean_) @ self.pca.components_.T
            )
        return Z

    def overshoot(self, X: Matrix) -> Array:
        """[row]: the distance by which its values were reined in."""
        X = dense(X)
        return np.linalg.norm(np.nan_to_num(X - self.columns.clean(X)) * self.factor, axis=1)


class Directions(Scaling):
    """Of embeddings: one unit for all columns, and of the leading components only the direction."""

    def __init__(self, X: Matrix, columns: Columns, most: int) -> None:
        super().__init__(X, columns, np.ones(X.shape[1]), most)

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


def scalings(X: Matrix, embeddings: bool) -> Iterator[Scaling]:
    """By deviation; by range, under which a nearly constant column stays quiet; without codes.

    A code splits the rows into perfect clusters, which may have nothing to do with the classes.
    Embeddings have one scale already, and their views differ in how many components they keep.
    """
    columns = Columns(X)
    if embeddings:
        widths = {min(most, X.shape[1]) for most in LEADING_COMPONENTS}
        yield from (Directions(X, columns, most) for most in sorted(widths, reverse=True))
        return
    yield Scaling(X, columns, columns.deviation)
    yield Scaling(X, columns, columns.extent)
    if columns.is_code.any() and np.any(columns.extent[~columns.is_code] > 0):
        yield Scaling(X, columns, columns.deviation * ~columns.is_code)
