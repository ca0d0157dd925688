"""Starts that lead from a lesser peak to a higher one, after split-and-merge EM (Ueda et al. 2000).

At a lesser peak two components share one class, and another class has none of its own. So each
start merges two neighbours, and spends the component that is freed where the fit is poor.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import kl_div

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.gaussian_line import normal_mass
from sslmc_cli.models.histogram_fit import CELL, Fit, responsibilities

MERGES = 2  # how many pairs are tried
SURPLUSES = 2  # how many places are tried
HALF_WINDOW = 2.5 * CELL  # points are counted this far around a cell
HALF_SPLIT = 0.7  # in units of the fitted σ


def rearranged(fit: Fit, x: Array, shares: Array, u: int) -> Iterator[Fit]:
    """Starts for EM, from the fit and the sample alone."""
    fit = fit.in_order()
    left, right = fit.weights[:-1], fit.weights[1:]
    added_variance = np.diff(fit.means, axis=0) ** 2 * left * right / (left + right)
    surpluses = list(_surpluses(fit, x, shares, u))
    for pair in np.argsort(added_variance, axis=0)[:MERGES]:
        merged = _merged(fit, pair)
        for mean, weight in surpluses:
            yield _with_component(merged, mean, weight)
        yield _with_widest_split(merged, pair, x, shares)


def _surpluses(fit: Fit, x: Array, shares: Array, u: int) -> Iterator[tuple[Array, Array]]:
    """A mean and a weight, [trial], for each place with most points beyond what the fit expects."""
    below = np.pad(shares.cumsum(axis=1), ((0, 0), (1, 0)))
    lower, upper = x - HALF_WINDOW, x + HALF_WINDOW
    seen = below[:, np.searchsorted(x, upper)] - below[:, np.searchsorted(x, lower)]
    means, sigma = fit.means[..., None], np.sqrt(fit.variance)[:, None]
    mass = normal_mass((lower - means) / sigma, (upper - means) / sigma)
    expected = np.einsum("kt,ktc->tc", fit.weights, mass) + 1e-300
    surprise = kl_div(np.maximum(seen, expected), expected)
    surprise[shares <= 0] = -np.inf  # cells that only other trials occupy
    trials = np.arange(len(shares))
    for _ in range(SURPLUSES):
        cell = surprise.argmax(axis=1)
        # The window holds about half of a class.
        yield x[cell], np.maximum(2 * (seen - expected)[trials, cell], 1 / u)
        is_near = np.abs(x - x[cell, None]) < 2 * sigma
        np.minimum(surprise, -1, out=surprise, where=is_near)  # look elsewhere next


def _merged(fit: Fit, pair: Indices) -> Fit:
    """K − 1 components: in each trial, pair and pair + 1 become one."""
    old = np.arange(len(fit.means))[:, None]
    becomes = old - (old > pair) == old[:-1, None]  # [new, old, trial]
    weights = (becomes * fit.weights).sum(axis=1)
    return Fit((becomes * fit.weights * fit.means).sum(axis=1) / weights, weights, fit.variance)


def _with_component(fit: Fit, mean: Array, weight: Array) -> Fit:
    weights = np.vstack([fit.weights, weight])
    return Fit(np.vstack([fit.means, mean]), weights / weights.sum(axis=0), fit.variance)


def _with_widest_split(fit: Fit, just_merged: Indices, x: Array, shares: Array) -> Fit:
    """Halve the component whose points spread most clearly beyond the shared variance."""
    trials = np.arange(len(shares))
    z, responsibility, _ = responsibilities(fit, x, shares)
    width = np.vecdot(responsibility * (z * z - 1), shares) / np.sqrt(fit.weights)
    width[just_merged, trials] = -np.inf
    widest = width.argmax(axis=0), trials
    halved, shift = fit.at(trials), HALF_SPLIT * np.sqrt(fit.variance)
    halved.means[widest] -= shift
    halved.weights[widest] /= 2
    return _with_component(halved, fit.means[widest] + shift, halved.weights[widest])
