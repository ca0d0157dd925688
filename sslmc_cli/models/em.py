"""Stage 1 for real: fit the paper's Gaussians to u unlabelled points, in every trial at once.

The points are counted on a fine grid, so that the cost does not grow with u. EM finds the
neighbourhood of the most likely fit, and Newton's method finishes where EM stops short of it.
"""

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.gaussian_line import GaussianLine, normal_mass
from sslmc_cli.models.histogram_fit import CELL, LEAST_VARIANCE, Fit
from sslmc_cli.models.newton import NEAR, climb, log_likelihood

MAX_STEPS = 1000
TRIAL_STEPS = 10  # from each start, before the more likely one goes on
TOLERANCE = 0.005  # on a step, in units of σ/√u
TILE_VALUES = 1 << 17
GRID_VARIANCE = CELL**2 / 12  # Sheppard's corrections: what the grid adds to the second cumulant,
GRID_KURTOSIS = -(CELL**4) / 120  # and to the fourth


def draw_histograms(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[Array, Array]:
    """The cells' centres, and [trial, cell]: the share of the points in each."""
    reach = np.arange(-36, 37)  # 7σ around each mean
    centres = CELL * np.unique(np.round(model.means / CELL)[:, None] + reach)
    z = centres - model.means[:, None]
    mass = model.priors @ normal_mass(z - CELL / 2, z + CELL / 2)
    return centres, rng.multinomial(u, mass / mass.sum(), size=trials) / u


def _without_grid_kurtosis(shares: Array, u: int) -> Array:
    """It biases the fit once it shows beside the sampling error √(24/u) of a fourth cumulant."""
    if abs(GRID_KURTOSIS) < NEAR / 2 * np.sqrt(24 / u):
        return shares
    padded = np.pad(shares, ((0, 0), (2, 2)))
    return shares - GRID_KURTOSIS / 24 * np.diff(padded, 4) / CELL**4


def _step(fit: Fit, x: Array, shares: Array) -> Fit:
    """One step of EM."""
    powers = np.array([np.ones_like(x), x])
    slopes = fit.means / fit.variance
    lines = np.stack([np.log(fit.weights) - fit.means * slopes / 2, slopes], axis=-1)
    log_joint = lines @ powers  # [component, trial, cell], without the term in x²
    if (np.abs(lines) @ np.abs(powers).max(axis=1)).max() > 300:  # exp could overflow
        log_joint -= log_joint.max(axis=0)
        np.maximum(log_joint, -60, out=log_joint)
    joint = np.exp(log_joint, out=log_joint)
    joint *= shares / joint.sum(axis=0)
    weights, first = np.moveaxis(joint @ powers.T, -1, 0)
    means = first / weights
    variance = shares @ x**2 - (means * first).sum(axis=0)
    return Fit(means, weights, np.maximum(variance, LEAST_VARIANCE))


def _starts(K: int, x: Array, shares: Array) -> list[Fit]:
    """Means at the sample's quantiles, which suits equal priors, and evenly over its range."""
    below, levels = shares.cumsum(axis=1), (np.arange(K)[:, None] + 0.5) / K
    low, high, *quantiles = (x[(below > p).argmax(axis=1)] for p in (1e-3, 1 - 1e-3, *levels))
    variance = (shares @ x**2 - (shares @ x) ** 2) / K**2 + CELL**2
    # The small stagger parts means that fall in one cell; EM would never part them.
    layouts = (np.array(quantiles) + CELL * (levels - 0.5), low + (high - low + CELL) * levels)
    return [Fit(means, np.full(means.shape, 1 / K), variance) for means in layouts]


def _by_em(K: int, x: Array, shares: Array, u: int) -> Fit:
    """From starts that use the sample alone, until the steps are small."""
    fits = _starts(K, x, shares)
    for _ in range(TRIAL_STEPS - 1):
        fits = [_step(fit, x, shares) for fit in fits]
    fit, rival = fits
    better = log_likelihood(rival, x, shares) > log_likelihood(fit, x, shares)
    fit.put(better, rival.at(better))
    fit = _step(fit, x, shares)

    moving, before = np.arange(len(shares)), fit
    for _ in range(MAX_STEPS):
        after = _step(before, x, shares)
        step = np.abs(after.means - before.means) + np.abs(after.weights - before.weights)
        step = step.max(axis=0) + np.abs(after.variance - before.variance)
        goes_on, before = step * np.sqrt(u) > TOLERANCE, after
        if not goes_on.all():
            fit.put(moving, after)
            moving, before, shares = moving[goes_on], after.at(goes_on), shares[goes_on]
            if not len(moving):
                break
    fit.put(moving, before)
    return fit


def fit_histograms(model: GaussianLine, x: Array, shares: Array, u: int) -> tuple[Fit, Array]:
    """The most likely fits that are found, and whether each failed to converge."""
    shares = _without_grid_kurtosis(shares, u)
    occupied = shares.any(axis=0)
    x, shares = x[occupied] - model.centre, shares[:, occupied]
    fit = _by_em(len(model.priors), x, shares, u)
    height, converged = climb(fit, x, shares, u)

    # A fit less likely than the truth is stuck at a lesser peak. More starts would find a higher
    # one, and the truth is a start that is sure to.
    means = (model.means - model.centre)[:, None]
    truth = Fit(means, model.priors[:, None], np.array([1 + GRID_VARIANCE]))
    stuck = np.flatnonzero(height < log_likelihood(truth, x, shares))
    if len(stuck):
        restarted = truth.at(np.zeros_like(stuck))
        _, converged[stuck] = climb(restarted, x, shares[stuck], u)
        fit.put(stuck, restarted)
    return Fit(fit.means + model.centre, fit.weights, fit.variance - GRID_VARIANCE), ~converged


def learn_models(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[GaussianLine, Array]:
    """A learnt model for each trial, and whether its fit failed to converge."""
    K = len(model.priors)
    x, shares = draw_histograms(model, u, rng, trials)
    fit, unconverged = Fit(np.empty((K, trials)), np.empty((K, trials)), np.empty(trials)), []
    for tile in np.array_split(np.arange(trials), min(trials, 1 + K * shares.size // TILE_VALUES)):
        part, failed = fit_histograms(model, x, shares[tile], u)
        fit.put(tile, part)
        unconverged.append(failed)
    order = np.argsort(fit.means, axis=0)
    means, weights = (np.take_along_axis(values, order, 0) for values in (fit.means, fit.weights))
    learnt = GaussianLine(means, weights, np.sqrt(fit.variance))
    return learnt, np.concatenate(unconverged)
