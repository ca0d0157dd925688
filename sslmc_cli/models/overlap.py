"""How much two components overlap: the Bhattacharyya coefficient BC = ∫ √(f g), as a sum.

An atom is one term of that sum: a value of a discrete distribution, or a node of a quadrature.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from sslmc_cli.arrays import Array

NEGLIGIBLE = 40  # a term this far below the largest, in logarithms, is lost to rounding
NODES, WEIGHTS = np.polynomial.legendre.leggauss(4)
SPLIT = np.linspace(0, 1, 9)[1:-1]  # where a cell is cut, as fractions of its width
ROUNDS = 12
MAX_LOG_RANGE = 4  # a cell is split if log(f g) varies by more than this inside it
MAX_TERMS = 1 << 22  # cells times components


def log_overlaps(log_mass: Array) -> Array:
    """Return [i, j]: the log Bhattacharyya coefficient (BC) of each pair of distributions.

    They share their atoms, and log_mass[component, atom] is the log of each atom's probability.
    """
    overlaps = np.zeros((len(log_mass), len(log_mass)))
    log_root = log_mass / 2
    for i, j in combinations(range(len(log_mass)), 2):
        terms = log_root[i] + log_root[j]
        log_bc = largest = terms.max()
        if largest > -np.inf:
            log_bc += np.log(np.exp(terms[terms >= largest - NEGLIGIBLE] - largest).sum())
        if log_bc > -0.1:  # 1 − BC = ½ Σ (√f − √g)² does not cancel
            log_bc = np.log1p(-np.square(np.exp(log_root[i]) - np.exp(log_root[j])).sum() / 2)
        overlaps[i, j] = overlaps[j, i] = log_bc
    return overlaps


def gauss_atoms(log_density: Callable[[Array], Array], edges: Array) -> Array:
    """Return [component, node, cell]: the log of each term of a Gauss–Legendre quadrature."""
    radius = np.diff(edges) / 2
    values = log_density(edges[:-1] + radius * (1 + NODES[:, None]))
    return np.where(np.isfinite(values), values, -np.inf) + np.log(WEIGHTS[:, None] * radius)


def _too_coarse(atoms: Array) -> Array:
    """Return, for each cell, whether it must be split for the overlaps to be precise.

    That is so if some pair's √(f g) matters there, and changes too fast for the quadrature.
    """
    coarse = np.zeros(atoms.shape[-1], bool)
    highest, lowest = atoms.max(axis=1), atoms.min(axis=1)
    log_range = np.where(np.isfinite(lowest), highest - lowest, 0)
    for i, j in combinations(range(len(atoms)), 2):
        threshold = (lowest[i] + lowest[j]).max() - 2 * NEGLIGIBLE
        cells = np.flatnonzero(highest[i] + highest[j] > threshold)  # the others cannot matter
        terms = (atoms[i][:, cells] + atoms[j][:, cells]) / 2
        peaks = terms.max(axis=0)
        relevant_cells = cells[peaks > peaks.max(initial=-np.inf) - NEGLIGIBLE]
        # The true peak can lie just beyond the cell that holds the highest node.
        near = (relevant_cells[:, None] + [-1, 0, 1]).clip(0, len(coarse) - 1)
        coarse[near] |= log_range[i, near] + log_range[j, near] > MAX_LOG_RANGE
    return coarse


def refined_atoms(log_density: Callable[[Array], Array], edges: Array) -> tuple[Array, Array]:
    """Split the cells that are too coarse, and return the new edges and their quadrature terms.

    Components that are far apart overlap in the gap between them, where the first cells are wide.
    """
    atoms = gauss_atoms(log_density, edges)
    for _ in range(ROUNDS):
        to_split = np.flatnonzero(_too_coarse(atoms))
        new_edge_count = len(edges) + len(to_split) * len(SPLIT)
        if not len(to_split) or len(atoms) * new_edge_count > MAX_TERMS:
            break
        edges = np.union1d(edges, edges[to_split, None] + np.diff(edges)[to_split, None] * SPLIT)
        atoms = gauss_atoms(log_density, edges)
    return edges, atoms
