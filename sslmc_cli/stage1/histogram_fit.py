"""Gaussians that share a variance, fitted to a histogram in each trial: what EM leaves undone.

Newton's method finishes where EM would need millions of steps. Its parameters are each log weight,
each mean in units of σ, and the variance as a multiple of its present value. The weights are left
free: the log-likelihood less their sum peaks where they sum to 1. Every derivative of a Gaussian
density is that density times a Hermite polynomial.

At a lesser peak two components share one class, and another class has none of its own. So a new
start merges two neighbours, and spends the one that is freed where the fit is poor, as in
split-and-merge EM (Ueda et al. 2000).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import kl_div

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.gaussian_line import normal_mass

CELL = 0.2  # the histogram's, in units of σ

NEAR = 0.1  # a fit this close to its optimum, in sampling errors, has converged
NEWTON_STEPS = 100
CORRECTIONS = 2
ROUNDING = 4e-15  # of a mean log-likelihood
FLAT = 1e-13  # a curvature below this is rounding

MERGES = 2  # how many pairs are tried
SURPLUSES = 2  # how many places are tried
HALF_SPLIT = 0.7  # in units of the fitted σ
LEAST_VARIANCE = CELL**2 / 6  # the likelihood of a few occupied cells is otherwise unbounded


@dataclass
class Fit:
    means: Array  # [component, trial]
    weights: Array  # [component, trial]
    variance: Array  # [trial]

    def at(self, trials: Array) -> "Fit":
        return Fit(self.means[:, trials], self.weights[:, trials], self.variance[trials])

    def put(self, trials: Array, fit: "Fit") -> None:
        self.means[:, trials], self.weights[:, trials] = fit.means, fit.weights
        self.variance[trials] = fit.variance

    def in_order(self) -> "Fit":
        """With each trial's means increasing."""
        order = np.argsort(self.means, axis=0)
        means, weights = (np.take_along_axis(each, order, 0) for each in (self.means, self.weights))
        return Fit(means, weights, self.variance)


def responsibilities(fit: Fit, x: Array, shares: Array) -> tuple[Array, Array, Array]:
    """z and the responsibilities, both [component, trial, cell], and the mean log-likelihood."""
    z = x - fit.means[..., None]
    z /= np.sqrt(fit.variance)[:, None]
    joint = z * z
    joint *= -0.5
    joint += np.log(fit.weights)[..., None]
    top = joint.max(axis=0)
    joint -= top
    np.exp(np.maximum(joint, -60, out=joint), out=joint)
    density = joint.sum(axis=0)
    joint /= density
    return z, joint, np.vecdot(shares, np.log(density) + top) - np.log(fit.variance) / 2


def log_likelihood(fit: Fit, x: Array, shares: Array) -> Array:
    """[trial]: per point, and up to a constant."""
    return responsibilities(fit, x, shares)[2]


def _scores(z: Array, responsibility: Array) -> Array:
    """[trial, parameter, cell]: the derivatives of one point's log density."""
    pull = responsibility * z
    spread = (np.einsum("ktc,ktc->tc", pull, z) - 1) / 2
    return np.concatenate([responsibility, pull, spread[None]]).swapaxes(0, 1)


def _slope(fit: Fit, scores: Array, shares: Array) -> Array:
    slope = np.vecdot(scores, shares[:, None])
    slope[:, : len(fit.weights)] -= fit.weights.T
    slope[_is_held(fit, slope), -1] = 0
    return slope


def _is_held(fit: Fit, slope: Array) -> Array:
    return (fit.variance <= LEAST_VARIANCE) & (slope[:, -1] <= 0)


@dataclass
class Curvature:
    """The log-likelihood near a fit, along the axes of its curvature."""

    height: Array  # [trial]
    axes: Array  # [trial, parameter, axis], in units in which a step of EM has curvature 1
    curvature: Array  # [trial, axis], positive at a peak
    slope: Array  # [trial, axis]

    def at(self, trials: Array) -> "Curvature":
        return Curvature(*(values[trials] for values in vars(self).values()))

    def is_near_peak(self, u: int) -> Array:
        distance = u * (self.slope**2 / (np.abs(self.curvature) + FLAT)).sum(axis=1)
        is_saddle = -self.curvature[:, 0] > NEAR / u + FLAT
        return (distance <= NEAR**2) & ~is_saddle

    def step(self, slope: Array, damping: Array) -> Array:
        """[trial, parameter]. The curvature's size is used, so that a saddle repels."""
        along = slope / (np.abs(self.curvature) + damping[:, None])
        return np.vecdot(self.axes, along[:, None])


def _expand(fit: Fit, x: Array, shares: Array) -> Curvature:
    K = len(fit.means)
    z, responsibility, height = responsibilities(fit, x, shares)
    scores = _scores(z, responsibility)
    slope = _slope(fit, scores, shares)
    information = (scores * shares[:, None]) @ scores.swapaxes(1, 2)

    term, moments = responsibility * shares, []
    for _ in range(5):
        moments.append(term.sum(axis=2).T)
        term *= z
    m0, m1, m2, m3, m4 = moments
    weight, mean = np.arange(K), K + np.arange(K)
    second = np.zeros_like(information)  # the upper half of the mean of p″ / p
    second[:, weight, weight] = m0 - fit.weights.T
    second[:, weight, mean] = m1
    second[:, mean, mean] = m2 - m0
    second[:, weight, -1] = (m2 - m0) / 2
    second[:, mean, -1] = (m3 - 3 * m1) / 2
    second[:, -1, -1] = (m4 - 6 * m2 + 3 * m0).sum(axis=1) / 4
    information -= second
    held = _is_held(fit, slope)
    information[held, :, -1] = 0
    information[held, -1, -1] = 1

    unit = np.vstack([fit.weights, fit.weights, np.full(len(height), 0.5)]).T ** -0.5
    curvature, axes = np.linalg.eigh(information * unit[:, None] * unit[..., None], UPLO="U")
    axes *= unit[..., None]
    return Curvature(height, axes, curvature, np.vecdot(axes.mT, slope[:, None]))


def _moved(fit: Fit, step: Array) -> Fit:
    K = len(fit.means)
    step = step.T / np.maximum(2 * np.abs(step).max(axis=1), 1)  # the expansion is local
    weights = np.maximum(fit.weights * np.exp(step[:K]), 1e-30)
    return Fit(
        fit.means + step[K:-1] * np.sqrt(fit.variance),
        weights / weights.sum(axis=0),
        np.maximum(fit.variance * (1 + step[-1]), LEAST_VARIANCE),
    )


def _try_step(
    fit: Fit, near: Curvature, damping: Array, x: Array, shares: Array
) -> tuple[Fit, Array]:
    """The ridge of the likelihood is narrow and bends, so more damped steps lead back onto it."""
    trial = _moved(fit, near.step(near.slope, damping))
    for _ in range(CORRECTIONS):
        z, responsibility, _ = responsibilities(trial, x, shares)
        slope = _slope(trial, _scores(z, responsibility), shares)
        along = np.vecdot(near.axes.mT, slope[:, None])
        trial = _moved(trial, near.step(along, np.sqrt(damping)))
    return trial, log_likelihood(trial, x, shares)


def climb(fit: Fit, x: Array, shares: Array, u: int) -> tuple[Array, Array]:
    """Move the fits that are not near a peak. Returns each height, and whether it got near one."""
    near = _expand(fit, x, shares)
    height, converged = near.height.copy(), near.is_near_peak(u)
    moving = np.flatnonzero(~converged)
    near, damping = near.at(moving), np.full(len(height), 1e-4)
    for _ in range(NEWTON_STEPS):
        if not len(moving):
            break
        trial, reached = _try_step(fit.at(moving), near, damping[moving], x, shares[moving])
        better = reached >= height[moving] - ROUNDING
        fit.put(moving[better], trial.at(better))
        damping[moving] = (damping[moving] * np.where(better, 1 / 5, 8)).clip(FLAT, 1e3)
        near = _expand(fit.at(moving), x, shares[moving])
        height[moving], done = near.height, near.is_near_peak(u)
        converged[moving] = done
        moving, near = moving[~done], near.at(~done)
    return height, converged


HALF_WINDOW = 2.5 * CELL  # points are counted this far around a cell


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
