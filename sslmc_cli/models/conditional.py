"""Draws from many discrete distributions at once, by one binary search."""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices


class Conditional:
    """An item given a row, in proportion to weights[row, item]. A row of zeros is never asked."""

    def __init__(self, weights: Array) -> None:
        # Row r owns the whole numbers from r · span, and shares them out among its items.
        self.span = 1 << (62 - len(weights).bit_length())
        below = weights.cumsum(axis=1)
        below /= np.where(below[:, -1:] > 0, below[:, -1:], 1)
        ends = (below * self.span).astype(np.int64)
        rows, self.items = np.nonzero(np.diff(ends, prepend=0))
        self.ends = rows * self.span + ends[rows, self.items]

    def draw(self, rows: Indices, rng: np.random.Generator) -> Indices:
        tickets = rows.astype(np.int64) * self.span + rng.integers(self.span, size=rows.shape)
        return self.items[np.searchsorted(self.ends, tickets, side="right")]
