"""Fewer cells, for a rule that must decide every cell anew in every trial."""

from functools import lru_cache

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Cells, Clustering, Truth

CELLS_PER_CLASS = 48


def _nearest_prototype(features: Array, count: int) -> Indices:
    """For each column of unit length. Each new prototype is the column farthest from the others."""
    nearest, closeness = np.zeros(features.shape[1], int), np.full(features.shape[1], -np.inf)
    for prototype in range(count):
        cosine = features[:, closeness.argmin()] @ features
        nearest[cosine > closeness] = prototype
        closeness = np.maximum(cosine, closeness)
    return nearest


@lru_cache(maxsize=4)
def coarse_cells(true: Truth, learnt: Clustering) -> tuple[Cells, Indices]:
    """Merge cells of one region whose posteriors are alike. Also returns each fine cell's new one.

    Every assignment can still be expressed, so the best rule on these cells is no worse than
    PC_SSL. It trails the best rule on points by a term of second order in the cells' size.
    """
    fine, count = true.cells(learnt), CELLS_PER_CLASS * len(true.priors)
    if fine.share.shape[1] <= count:
        return fine, np.arange(fine.share.shape[1])
    believed = fine.learnt_mass + 1e-300
    nearest = _nearest_prototype(np.sqrt(believed / believed.sum(axis=0)), count)
    region = 2 ** np.arange(len(true.priors)) @ (fine.share > 0)
    _, first, group = np.unique(region * count + nearest, return_index=True, return_inverse=True)

    def merged(mass: Array) -> Array:
        return np.array([np.bincount(group, row) for row in mass])

    return Cells(merged(fine.true_mass), merged(fine.learnt_mass), fine.share[:, first]), group
