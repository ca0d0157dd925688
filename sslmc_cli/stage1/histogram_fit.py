"""Improve EM's fit of Gaussians that share a variance to each trial's histogram.

Throughout, x holds the cells' centres, shares[trial, cell] the share of the points in each cell,
and u the number of points.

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

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.gaussian_line import normal_mass

CELL = 0.2  # the width of a histogram's cell, in units of σ

NEAR = 0.1  # a fit this close to its optimum, in sampling errors, has converged
NEWTON_STEPS = 100
CORRECTIONS = 2  # after each Newton step
FIRST_DAMPING, MOST_DAMPING = 1e-4, 1e3
DAMPING_AFTER_GAIN, DAMPING_AFTER_LOSS = 1 / 5, 8  # factors
LEAST_LOG_RATIO = -60  # a responsibility is at least exp of this, times the cell's greatest
ROUNDING = 4e-15  # of a mean log-likelihood
FLAT = 1e-13  # a curvature below this is rounding

MERGES = 2  # how many pairs of neighbours are tried for merging
SURPLUSES = 2  # how many places are tried for the freed component
HALF_SPLIT = 0.7  # how far each half of a split component moves, in units of the fitted σ
HALF_WINDOW = 2.5 * CELL  # points are counted this far around a cell
LEAST_VARIANCE = CELL**2 / 6  # the likelihood of a few occupied cells is otherwise unbounded


@dataclass
class Fit:
    """A mixture of Gaussians on a line, with one shared variance, for each trial."""

    means: Array  # [component, trial]
    weights: Array  # [component, trial]
    variance: Array  # [trial]

    def at(self, trials: Array) -> "Fit":
        """Return a copy of the fits of these trials, given as indices or as a mask."""
        return Fit(self.means[:, trials], self.weights[:, trials], self.variance[trials])

    def put(self, trials: Array, fit: "Fit") -> None:
        """Overwrite the fits of these trials with `fit`, in place."""
        self.means[:, trials], self.weights[:, trials] = fit.means, fit.weights
        self.variance[trials] = fit.variance

    def in_order(self) -> "Fit":
        """Return the fits with each trial's components sorted by their means."""
        order = np.argsort(self.means, axis=0)
        means, weights = (
            np.take_along_axis(values, order, 0) for values in (self.means, self.weights)
        )
        return Fit(means, weights, self.variance)


def responsibilities(fit: Fit, x: Array, shares: Array) -> tuple[Array, Array, Array]:
    """Do EM's E step: return z, the responsibilities, and each trial's mean log-likelihood.

    z is a cell's distance from a component's mean, in units of σ. It and the responsibilities are
    [component, trial, cell].
    """
    z = x - fit.means[..., None]
    z /= np.sqrt(fit.variance)[:, None]
    joint = z * z
    joint *= -0.5
    joint += np.log(fit.weights)[..., None]
    top = joint.max(axis=0)
    joint -= top
    np.exp(np.maximum(joint, LEAST_LOG_RATIO, out=joint), out=joint)
    density = joint.sum(axis=0)
    joint /= density
    return z, joint, np.vecdot(shares, np.log(density) + top) - np.log(fit.variance) / 2


def log_likelihood(fit: Fit, x: Array, shares: Array) -> Array:
    """Return each trial's mean log-likelihood per point, up to a constant."""
    return responsibilities(fit, x, shares)[2]


def _scores(z: Array, responsibility: Array) -> Array:
    """Return the derivatives of a point's log density, as [trial, parameter, cell].

    The parameters are the log weights, the means and the variance, in that order.
    """
    mean_scores = responsibility * z
    variance_score = (np.einsum("ktc,ktc->tc", mean_scores, z) - 1) / 2
    return np.concatenate([responsibility, mean_scores, variance_score[None]]).swapaxes(0, 1)


def _slope(fit: Fit, scores: Array, shares: Array) -> Array:
    """Return the gradient [trial, parameter] of the mean log-likelihood less the weights' sum."""
    slope = np.vecdot(scores, shares[:, None])
    slope[:, : len(fit.weights)] -= fit.weights.T
    slope[_is_variance_at_bound(fit, slope), -1] = 0
    return slope


def _is_variance_at_bound(fit: Fit, slope: Array) -> Array:
    """Mark the trials whose variance is at its lower bound, with a gradient that points below."""
    return (fit.variance <= LEAST_VARIANCE) & (slope[:, -1] <= 0)


@dataclass
class Curvature:
    """A quadratic model of the log-likelihood near a fit, along its Hessian's eigenvectors."""

    height: Array  # [trial]: the mean log-likelihood at the fit
    axes: Array  # [trial, parameter, axis], in units in which a step of EM has curvature 1
    curvature: Array  # [trial, axis], positive at a peak
    slope: Array  # [trial, axis]

    def at(self, trials: Array) -> "Curvature":
        """Return the quadratic models of these trials only."""
        return Curvature(*(values[trials] for values in vars(self).values()))

    def is_near_peak(self, u: int) -> Array:
        """Mark the trials within NEAR sampling errors of a maximum, for a sample of u points."""
        squared_distance = u * (self.slope**2 / (np.abs(self.curvature) + FLAT)).sum(axis=1)
        is_saddle = -self.curvature[:, 0] > NEAR / u + FLAT
        return (squared_distance <= NEAR**2) & ~is_saddle

    def step(self, slope: Array, damping: Array) -> Array:
        """Return a damped Newton step [trial, parameter], for the gradient slope[trial, axis].

        The curvature's absolute value is used, so that the step leads away from a saddle.
        """
        along_axes = slope / (np.abs(self.curvature) + damping[:, None])
        return np.vecdot(self.axes, along_axes[:, None])


def _expand(fit: Fit, x: Array, shares: Array) -> Curvature:
    """Expand each trial's mean log-likelihood to second order around its fit."""
    K = len(fit.means)
    z, responsibility, height = responsibilities(fit, x, shares)
    scores = _scores(z, responsibility)
    slope = _slope(fit, scores, shares)
    information = (scores * shares[:, None]) @ scores.swapaxes(1, 2)

    term, moments = responsibility * shares, []
    for _ in range(5):  # each component's moments of z, of orders 0 to 4
        moments.append(term.sum(axis=2).T)
        term *= z
    m0, m1, m2, m3, m4 = moments
    weight, mean = np.arange(K), K + np.arange(K)
    second_derivatives = np.zeros_like(information)  # the upper half of the mean of p″ / p
    second_derivatives[:, weight, weight] = m0 - fit.weights.T
    second_derivatives[:, weight, mean] = m1
    second_derivatives[:, mean, mean] = m2 - m0
    second_derivatives[:, weight, -1] = (m2 - m0) / 2
    second_derivatives[:, mean, -1] = (m3 - 3 * m1) / 2
    second_derivatives[:, -1, -1] = (m4 - 6 * m2 + 3 * m0).sum(axis=1) / 4
    information -= second_derivatives
    at_bound = _is_variance_at_bound(fit, slope)
    information[at_bound, :, -1] = 0
    information[at_bound, -1, -1] = 1

    unit = np.vstack([fit.weights, fit.weights, np.full(len(height), 0.5)]).T ** -0.5
    curvature, axes = np.linalg.eigh(information * unit[:, None] * unit[..., None], UPLO="U")
    axes *= unit[..., None]
    return Curvature(height, axes, curvature, np.vecdot(axes.mT, slope[:, None]))


def _moved(fit: Fit, step: Array) -> Fit:
    """Return the fit after step[trial, parameter], shortened so that no entry exceeds 1/2."""
    K = len(fit.means)
    step = step.T / np.maximum(2 * np.abs(step).max(axis=1), 1)  # the expansion is local
    weights = np.maximum(fit.weights * np.exp(step[:K]), 1e-30)
    return Fit(
        fit.means + step[K:-1] * np.sqrt(fit.variance),
        weights / weights.sum(axis=0),
        np.maximum(fit.variance * (1 + step[-1]), LEAST_VARIANCE),
    )


def _try_step(
    fit: Fit, expansion: Curvature, damping: Array, x: Array, shares: Array
) -> tuple[Fit, Array]:
    """Take one damped Newton step from the fit, and return the new fit and its log-likelihood.

    The ridge of the likelihood is narrow and bends, so a few more strongly damped steps follow,
    which lead back onto it.
    """
    candidate = _moved(fit, expansion.step(expansion.slope, damping))
    for _ in range(CORRECTIONS):
        z, responsibility, _ = responsibilities(candidate, x, shares)
        slope = _slope(candidate, _scores(z, responsibility), shares)
        slope_along_axes = np.vecdot(expansion.axes.mT, slope[:, None])
        candidate = _moved(candidate, expansion.step(slope_along_axes, np.sqrt(damping)))
    return candidate, log_likelihood(candidate, x, shares)


def climb(fit: Fit, x: Array, shares: Array, u: int) -> tuple[Array, Array]:
    """Move each trial's fit, in place, to a peak of the likelihood by Newton's method.

    Return each trial's mean log-likelihood, and whether it converged.
    """
    expansion = _expand(fit, x, shares)
    likelihood, converged = expansion.height.copy(), expansion.is_near_peak(u)
    moving = np.flatnonzero(~converged)
    expansion, damping = expansion.at(moving), np.full(len(likelihood), FIRST_DAMPING)
    for _ in range(NEWTON_STEPS):
        if not len(moving):
            break
        candidate, new_likelihood = _try_step(
            fit.at(moving), expansion, damping[moving], x, shares[moving]
        )
        is_better = new_likelihood >= likelihood[moving] - ROUNDING
        fit.put(moving[is_better], candidate.at(is_better))
        factor = np.where(is_better, DAMPING_AFTER_GAIN, DAMPING_AFTER_LOSS)
        damping[moving] = (damping[moving] * factor).clip(FLAT, MOST_DAMPING)
        expansion = _expand(fit.at(moving), x, shares[moving])
        likelihood[moving], is_done = expansion.height, expansion.is_near_peak(u)
        converged[moving] = is_done
        moving, expansion = moving[~is_done], expansion.at(~is_done)
    return likelihood, converged


def rearranged(fit: Fit, x: Array, shares: Array, u: int) -> Iterator[Fit]:
    """Yield new starts for EM: each merges two neighbouring components and adds one elsewhere."""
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
    """Yield a mean and a weight for a new component where the fit expects too few points.

    Both are [trial]. The places come in order of how far the points exceed the expectation.
    """
    cumulative = np.pad(shares.cumsum(axis=1), ((0, 0), (1, 0)))
    lower, upper = x - HALF_WINDOW, x + HALF_WINDOW
    observed = cumulative[:, np.searchsorted(x, upper)] - cumulative[:, np.searchsorted(x, lower)]
    means, sigma = fit.means[..., None], np.sqrt(fit.variance)[:, None]
    mass = normal_mass((lower - means) / sigma, (upper - means) / sigma)
    expected = np.einsum("kt,ktc->tc", fit.weights, mass) + 1e-300
    surprise = kl_div(np.maximum(observed, expected), expected)
    surprise[shares <= 0] = -np.inf  # cells that only other trials occupy
    trials = np.arange(len(shares))
    for _ in range(SURPLUSES):
        cell = surprise.argmax(axis=1)
        # The window holds about half of a class.
        yield x[cell], np.maximum(2 * (observed - expected)[trials, cell], 1 / u)
        is_near = np.abs(x - x[cell, None]) < 2 * sigma
        np.minimum(surprise, -1, out=surprise, where=is_near)  # look elsewhere next


def _merged(fit: Fit, pair: Indices) -> Fit:
    """Return the fit with components `pair` and `pair + 1` of each trial merged into one."""
    old = np.arange(len(fit.means))[:, None]
    new_of_old = old - (old > pair)
    becomes = new_of_old == old[:-1, None]  # [new, old, trial]
    weights = (becomes * fit.weights).sum(axis=1)
    return Fit((becomes * fit.weights * fit.means).sum(axis=1) / weights, weights, fit.variance)


def _with_component(fit: Fit, mean: Array, weight: Array) -> Fit:
    """Return the fit with one more component in each trial, and the weights renormalised."""
    weights = np.vstack([fit.weights, weight])
    return Fit(np.vstack([fit.means, mean]), weights / weights.sum(axis=0), fit.variance)


def _with_widest_split(fit: Fit, just_merged: Indices, x: Array, shares: Array) -> Fit:
    """Return the fit with one component split in two, other than the one just merged.

    It is the component whose points spread most clearly beyond the shared variance.
    """
    trials = np.arange(len(shares))
    z, responsibility, _ = responsibilities(fit, x, shares)
    width = np.vecdot(responsibility * (z * z - 1), shares) / np.sqrt(fit.weights)
    width[just_merged, trials] = -np.inf
    widest = width.argmax(axis=0), trials
    halved, shift = fit.at(trials), HALF_SPLIT * np.sqrt(fit.variance)
    halved.means[widest] -= shift
    halved.weights[widest] /= 2
    return _with_component(halved, fit.means[widest] + shift, halved.weights[widest])
