"""A large table in pieces, so that it is never copied whole. It may be sparse."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sslmc_cli.models.arrays import Array, Indices

Matrix = Any  # a NumPy array, or a sparse matrix in rows
BLOCK_CELLS = 500_000


def dense(X: Matrix) -> Array:
    return X.toarray() if issparse(X) else X


def spans(count: int, cells_each: int) -> Iterator[slice]:
    size = max(BLOCK_CELLS // cells_each, 1)
    return (slice(start, start + size) for start in range(0, count, size))


def sample(rows: int, most: int, rng: np.random.Generator) -> Indices:
    return np.arange(rows) if rows <= most else rng.choice(rows, most, replace=False)
