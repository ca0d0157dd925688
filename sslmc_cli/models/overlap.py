"""How much two components overlap: the Bhattacharyya coefficient BC = ∫ √(f g), as a sum."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from sslmc_cli.models.arrays import Array

NEGLIGIBLE = 40  # a term this far below the largest, in logarithms, is lost to rounding
NODES, WEIGHTS = np.polynomial.legendre.leggauss(4)
SPLIT = np.linspace(0, 1, 9)[1:-1]
ROUNDS = 12
MAX_TERMS = 1 << 22  # cells times components


def log_overlaps(log_mass: Array) -> Array:
    """[i, j]: log BC of distributions on the same atoms, given as log_mass[component, atom]."""
    result = np.zeros((len(log_mass), len(log_mass)))
    half = log_mass / 2
    for i, j in combinations(range(len(log_mass)), 2):
        terms = half[i] + half[j]
        overlap = top = terms.max()
        if top > -np.inf:
            overlap += np.log(np.exp(terms[terms >= top - NEGLIGIBLE] - top).sum())
        if overlap > -0.1:  # 1 − BC = ½ Σ (√f − √g)² does not cancel
            overlap = np.log1p(-np.square(np.exp(half[i]) - np.exp(half[j])).sum() / 2)
        result[i, j] = result[j, i] = overlap
    return result


def gauss_atoms(log_density: Callable[[Array], Array], edges: Array) -> Array:
    """[component, node, cell]: the logarithm of each term of Gauss's quadrature."""
    radius = np.diff(edges) / 2
    values = log_density(edges[:-1] + radius * (1 + NODES[:, None]))
    return np.where(np.isfinite(values), values, -np.inf) + np.log(WEIGHTS[:, None] * radius)


def _too_coarse(atoms: Array) -> Array:
    """[cell]: whether some pair's √(f g) matters there, and changes too fast for the quadrature."""
    coarse = np.zeros(atoms.shape[-1], bool)
    highest, lowest = atoms.max(axis=1), atoms.min(axis=1)
    rise = np.where(np.isfinite(lowest), highest - lowest, 0)
    for i, j in combinations(range(len(atoms)), 2):
        least = (lowest[i] + lowest[j]).max() - 2 * NEGLIGIBLE
        cells = np.flatnonzero(highest[i] + highest[j] > least)  # the others cannot matter
        terms = (atoms[i][:, cells] + atoms[j][:, cells]) / 2
        top = terms.max(axis=0)
        matters = cells[top > top.max(initial=-np.inf) - NEGLIGIBLE]
        # The true peak can lie just beyond the cell that holds the highest node.
        near = (matters[:, None] + [-1, 0, 1]).clip(0, len(coarse) - 1)
        coarse[near] |= rise[i, near] + rise[j, near] > 4
    return coarse


def refined_atoms(log_density: Callable[[Array], Array], edges: Array) -> tuple[Array, Array]:
    """Edges and their atoms, split where needed: far-apart components overlap in a gap."""
    atoms = gauss_atoms(log_density, edges)
    for _ in range(ROUNDS):
        split = np.flatnonzero(_too_coarse(atoms))
        if not len(split) or len(atoms) * (len(edges) + len(split) * len(SPLIT)) > MAX_TERMS:
            break
        edges = np.union1d(edges, edges[split, None] + np.diff(edges)[split, None] * SPLIT)
        atoms = gauss_atoms(log_density, edges)
    return edges, atoms
