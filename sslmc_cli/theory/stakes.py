"""What any rule loses where it cannot tell whether two classes are swapped, bounded from below.

Let j be the likeliest class at x, and let Δ_k = η_j f_j(x) − η_k f_k(x). A rule that doubts between
j and k may also answer a third class. So the stake of that swap at x is min(Δ_k, 2Δ_m), where m is
the runner-up. It is integrated over pieces of the sample space: one for each j and m.
"""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.gaussian_line import GaussianLine, normal_mass

LINE_VALUES = 2**20  # the cells of a Gaussian line, times its classes
FEWEST_CELLS, MOST_CELLS = 32, 2048  # of each region of that line
REACH = 8  # standard deviations, beyond which a Gaussian's mass is left out


@dataclass(frozen=True)
class Stakes:
    """The stake of each swap, integrated over each piece of the sample space."""

    regions: Indices  # [piece]: the likeliest class j there
    values: Array  # [piece, k]: the stake of the swap of j and k

    def less(self, allowance: Array | float) -> "Stakes":
        """Return the stakes, lowered by an allowance for their error."""
        return Stakes(self.regions, np.maximum(self.values - allowance, 0))


def _at_points(joint: Array) -> tuple[Indices, Array]:
    """Return each point's piece, coded as j·K + m, and stake[k, point], from η_k f_k there."""
    points, likeliest = np.arange(joint.shape[1]), joint.argmax(axis=0)
    gaps = joint[likeliest, points] - joint
    gaps[likeliest, points] = np.inf
    runner_up = gaps.argmin(axis=0)
    stake = np.minimum(gaps, 2 * gaps[runner_up, points])
    stake[likeliest, points] = 0
    return likeliest * len(joint) + runner_up, stake


def _summed(pieces: Indices, stake: Array) -> Stakes:
    """Add up stake[k, cell] over the cells of each piece."""
    codes, piece_of_cell = np.unique(pieces, return_inverse=True)
    values = np.zeros((len(codes), len(stake)))
    np.add.at(values, piece_of_cell, stake.T)
    return Stakes(codes // len(stake), values)


def of_points(mass: Array) -> Stakes:
    """Integrate the stakes of a discrete mixture, from mass[class, value]."""
    return _summed(*_at_points(mass))


def of_replicates(mass: Array, replicate: Indices, standard_errors: float) -> Stakes:
    """Integrate the stakes over mass[class, node], less some standard errors of the replicates."""
    pieces, stake = _at_points(mass)
    codes, piece_of_node = np.unique(pieces, return_inverse=True)
    count = replicate.max() + 1
    estimates = np.zeros((count, len(codes), len(mass)))
    np.add.at(estimates, (replicate, piece_of_node), count * stake.T)
    stderr = estimates.std(axis=0, ddof=1) / np.sqrt(count)
    return Stakes(codes // len(mass), estimates.mean(axis=0)).less(standard_errors * stderr)


def of_intervals(mass: Array) -> Stakes:
    """Integrate the stakes of densities on the line, from mass[class, cell] of small intervals.

    A cell's masses overstate its stakes, since a minimum is concave. So each cell counts with the
    least stake for each unit of mass among itself and its two neighbours.
    """
    mass = mass[:, mass.any(axis=0)]
    pieces, stake = _at_points(mass)
    total = mass.sum(axis=0)
    rate = np.pad(stake / total, ((0, 0), (1, 1)), mode="edge")
    return _summed(pieces, total * np.minimum.reduce([rate[:, :-2], rate[:, 1:-1], rate[:, 2:]]))


def _of_line_region(line: GaussianLine, j: int, cells: int) -> Stakes:
    """Integrate the stakes over region j of a line of unit Gaussians.

    Divided by η_j f_j, a stake is concave in x. So on each cell it lies above its chord.
    """
    lower, upper = line.edges[j : j + 2] - line.means[j]
    z = np.linspace(max(lower, min(upper, 0) - REACH), min(upper, max(lower, 0) + REACH), cells + 1)
    distance = (line.means - line.means[j])[:, None]
    log_ratio = np.log(line.priors / line.priors[j])[:, None] + distance * (z - distance / 2)
    gaps = -np.expm1(np.minimum(log_ratio, 0))  # [k, edge]: Δ_k / η_j f_j
    gaps[j] = np.inf
    stake = np.minimum(gaps, 2 * gaps.min(axis=0))
    stake[j] = 0
    # A cell's centre of mass is at most this share of its width away from its middle.
    offset = np.maximum(np.abs(z[:-1]), np.abs(z[1:])) * np.diff(z) / 12
    chord = (stake[:, :-1] + stake[:, 1:]) / 2 - np.minimum(offset, 0.5) * np.abs(np.diff(stake))
    runner_up = (gaps[:, :-1] + gaps[:, 1:]).argmin(axis=0)
    cell_stakes = chord * line.priors[j] * normal_mass(z[:-1], z[1:])
    in_piece = np.unique(runner_up)[:, None] == runner_up
    return Stakes(np.full(len(in_piece), j), in_piece @ cell_stakes.T)


def of_gaussian_line(line: GaussianLine) -> Stakes:
    """Integrate the stakes of a line of unit Gaussians."""
    K = len(line.priors)
    cells = int(np.clip(LINE_VALUES // K**2, FEWEST_CELLS, MOST_CELLS))
    parts = [_of_line_region(line, j, cells) for j in range(K) if line.edges[j] < line.edges[j + 1]]
    return Stakes(
        np.concatenate([part.regions for part in parts]), np.vstack([part.values for part in parts])
    )
