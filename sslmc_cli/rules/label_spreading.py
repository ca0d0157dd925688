"""Label spreading (Zhou et al., 2004), on a graph of the pool's near neighbours.

The scores F = (I − αS)⁻¹ Y are linear in the labels Y, and a test row takes the sum of its
neighbours'. So one inverse for each split gives the influence of any label on every test row.
"""

from dataclasses import replace

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import BlockContext, Tracker
from sslmc_cli.rules.classifier import (
    ClassifierRule,
    Influence,
    centred,
    running_scores,
    squared_distances,
    tabulated,
)

NEIGHBOURS = 10
ALPHA = 0.9  # the share of a score that moves on at each step
MAX_POOL = 12_000  # rows, whose inverse takes 1.2 GB
DISTANCES_AT_ONCE = 1 << 18


def _nearest(x: Array, pool: Array, count: int) -> Indices:
    """[row of x, neighbour]: rows of the pool. If x is the pool, not itself."""
    size, found = max(64, DISTANCES_AT_ONCE // len(pool)), []
    for start in range(0, len(x), size):
        distances = squared_distances(x[start : start + size], pool)
        if x is pool:
            np.fill_diagonal(distances[:, start:], np.inf)
        # The rows' numbers part equal distances, as rounding otherwise would.
        keys = distances.astype(np.float32).view(np.uint32).astype(np.int64) << 32
        keys |= np.arange(len(pool))
        found.append(np.partition(keys, count - 1, axis=1)[:, :count] & 0xFFFFFFFF)
    return np.concatenate(found)


def _influence(split: Split) -> Influence:
    from scipy.linalg.lapack import dpotrf, dpotri  # slow to import
    from scipy.sparse import csr_array

    pool, test = centred(split)
    count = min(NEIGHBOURS, len(pool) - 1)

    def links(x: Array) -> csr_array:
        to, starts = _nearest(x, pool, count).ravel(), count * np.arange(len(x) + 1)
        return csr_array((np.ones(len(to)), to, starts), (len(x), len(pool)))

    graph = links(pool)
    graph = graph + graph.T
    root = graph.sum(axis=1) ** -0.5
    system = (-ALPHA * graph * root * root[:, None]).toarray(order="F")
    np.fill_diagonal(system, 1)
    # In place, LAPACK leaves the inverse's upper triangle, and zeros below it.
    half = dpotri(dpotrf(system, overwrite_a=True)[0], overwrite_c=True)[0]
    half[np.diag_indices_from(half)] /= 2
    to_test = links(test)
    return tabulated(lambda rows: (to_test @ (half[:, rows] + half[rows].T)).T, split)


class LabelSpreading(ClassifierRule):
    """In a piece of the graph without a label, the classes that have one tie."""

    needs = replace(ClassifierRule.needs, max_pool=MAX_POOL)

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        split = block.stage1.split
        assert split
        return running_scores(
            split, block.trials, split.prepared(_influence), np.add, np.float64(0)
        )


RULE = LabelSpreading("label_spreading", "Label spreading")
