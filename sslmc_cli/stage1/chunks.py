"""A large table in chunks, so that it is never copied whole. It may be sparse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sslmc_cli.models.arrays import Array, Indices, slices

Matrix = Any  # a NumPy array, or a sparse matrix in rows
CHUNK_CELLS = 500_000


@dataclass
class StepCount:
    """Progress. A step is one view fitted, or one chunk of the table predicted."""

    report: Callable[[int, int], None] | None = None  # is told the steps done, and those left
    left: int = 0
    done: int = 0

    def advance(self) -> None:
        self.done, self.left = self.done + 1, self.left - 1
        if self.report:
            self.report(self.done, self.left)


def dense(X: Matrix) -> Array:
    return X.toarray() if issparse(X) else X


def rows_of(X: Any, rows: Indices | slice) -> Any:
    """Of an array, a table or a list of texts."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return getattr(X, "iloc", X)[rows]


def chunks(count: int, cells_each: int) -> list[slice]:
    return slices(count, cells_each, CHUNK_CELLS)


def sample(rows: int, most: int, rng: np.random.Generator) -> Indices:
    return np.arange(rows) if rows <= most else rng.choice(rows, most, replace=False)
