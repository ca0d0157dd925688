"""Finish a fit by Newton's method, where EM would need millions of steps.

The parameters are each log weight, each mean in units of σ, and the variance as a multiple of its
present value. The weights are left free: the log-likelihood less their sum peaks where they sum
to 1. Every derivative of a Gaussian density is that density times a Hermite polynomial.
"""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.histogram_fit import LEAST_VARIANCE, Fit, log_likelihood, responsibilities

NEAR = 0.1  # a fit this close to its optimum, in sampling errors, has converged
MAX_STEPS = 100
CORRECTIONS = 2
ROUNDING = 4e-15  # of a mean log-likelihood
FLAT = 1e-13  # a curvature below this is rounding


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
    for _ in range(MAX_STEPS):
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
