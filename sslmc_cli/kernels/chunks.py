"""Work through a large table, dense or sparse, in chunks, so that it is never copied whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sslmc_cli.arrays import Array, Indices, slices

Matrix = Any  # a NumPy array, or a sparse matrix in rows
CHUNK_CELLS = 500_000


@dataclass
class StepCount:
    """A counter of progress. A step is one view fitted, or one chunk of the table predicted."""

    report: Callable[[int, int], None] | None = None  # called with (steps done, steps left)
    left: int = 0
    done: int = 0

    def advance(self) -> None:
        """Count one more step as done, and report the progress."""
        self.done, self.left = self.done + 1, self.left - 1
        if self.report:
            self.report(self.done, self.left)


def dense(X: Matrix) -> Array:
    """Return X as a NumPy array, converting it if it is sparse."""
    return X.toarray() if issparse(X) else X


def rows_of(X: Any, rows: Indices | slice) -> Any:
    """Select rows by position from an array, a data frame or a list of texts."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return getattr(X, "iloc", X)[rows]


def chunks(count: int, cells_each: int) -> list[slice]:
    """Cut `count` rows or columns, of cells_each cells, into slices of at most CHUNK_CELLS."""
    return slices(count, cells_each, CHUNK_CELLS)


def sample(rows: int, most: int, rng: np.random.Generator) -> Indices:
    """Return the indices of `most` distinct random rows, or of all if there are no more."""
    return np.arange(rows) if rows <= most else rng.choice(rows, most, replace=False)
