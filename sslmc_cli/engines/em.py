"""Stage 1 for real: fit the paper's Gaussians to u unlabelled points, in every trial at once.

The points are counted on a fine grid, so that the cost does not grow with u.
"""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.mixtures.gaussian_line import GaussianLine, normal_mass

CELL = 0.2  # in units of σ
MAX_STEPS = 1000
TRIAL_STEPS = 10  # from each start, before the more likely one goes on
TOLERANCE = 0.005  # on a step, in units of the sampling error σ/√u
TILE_VALUES = 1 << 17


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


def draw_histograms(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[Array, Array]:
    """The cells' centres, and [trial, cell]: the share of the points in each."""
    reach = np.arange(-36, 37)  # 7σ around each mean
    centres = CELL * np.unique(np.round(model.means / CELL)[:, None] + reach)
    z = centres - model.means[:, None]
    mass = model.priors @ normal_mass(z - CELL / 2, z + CELL / 2)
    return centres, rng.multinomial(u, mass / mass.sum(), size=trials) / u


def _step(fit: Fit, x: Array, shares: Array) -> tuple[Fit, Array]:
    """One step of EM, and the mean log-likelihood before it."""
    powers = np.array([np.ones_like(x), x, x * x])
    slopes = fit.means / fit.variance
    lines = np.stack([np.log(fit.weights) - fit.means * slopes / 2, slopes], axis=-1)
    log_joint = lines @ powers[:2]  # [component, trial, cell], without the term in x²
    top = log_joint.max(axis=0)
    log_joint -= top
    joint = np.exp(np.maximum(log_joint, -60, out=log_joint), out=log_joint)
    density = joint.sum(axis=0)
    joint *= shares / density
    weights, first = np.moveaxis(joint @ powers[:2].T, -1, 0)
    square = shares @ powers[2]
    likelihood = (shares * (np.log(density) + top)).sum(axis=1)
    likelihood -= (square / fit.variance + np.log(fit.variance)) / 2
    means = first / weights
    variance = np.maximum(square - (means * first).sum(axis=0), CELL**2 / 6)
    return Fit(means, weights, variance), likelihood


def _starts(K: int, x: Array, shares: Array) -> list[Fit]:
    """Means at the sample's quantiles, which suits equal priors, and evenly over its range."""
    below, levels = shares.cumsum(axis=1), (np.arange(K)[:, None] + 0.5) / K
    low, high, *quantiles = (x[(below > p).argmax(axis=1)] for p in (1e-3, 1 - 1e-3, *levels))
    variance = (shares @ x**2 - (shares @ x) ** 2) / K**2 + CELL**2
    # The small stagger parts means that fall in one cell; EM would never part them.
    layouts = (np.array(quantiles) + CELL * (levels - 0.5), low + (high - low + CELL) * levels)
    return [Fit(means, np.full(means.shape, 1 / K), variance) for means in layouts]


def fit_histograms(K: int, x: Array, shares: Array, u: int) -> tuple[Fit, Array]:
    """The fits, from starts that use the sample alone, and whether each failed to converge."""
    results = []
    for fit in _starts(K, x, shares):
        for _ in range(TRIAL_STEPS):
            fit, likelihood = _step(fit, x, shares)
        results.append((fit, likelihood))
    (fit, likelihood), (rival, rival_likelihood) = results
    better = rival_likelihood > likelihood
    fit.put(better, rival.at(better))

    moving = np.arange(len(shares))
    for _ in range(MAX_STEPS):
        before = fit.at(moving)
        after, _ = _step(before, x, shares[moving])
        fit.put(moving, after)
        step = np.abs(after.means - before.means) + np.abs(after.weights - before.weights)
        step = step.max(axis=0) + np.abs(after.variance - before.variance)
        moving = moving[step * np.sqrt(u) > TOLERANCE]
        if not len(moving):
            break
    fit.variance -= CELL**2 / 12  # Sheppard's correction for the grid
    return fit, np.isin(np.arange(len(shares)), moving)


def learn_models(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[GaussianLine, Array]:
    """A learnt model for each trial, and whether its fit failed to converge."""
    K = len(model.priors)
    x, shares = draw_histograms(model, u, rng, trials)
    fit, unconverged = Fit(np.empty((K, trials)), np.empty((K, trials)), np.empty(trials)), []
    for tile in np.array_split(np.arange(trials), min(trials, 1 + K * shares.size // TILE_VALUES)):
        part, failed = fit_histograms(K, x - model.centre, shares[tile], u)
        fit.put(tile, part)
        unconverged.append(failed)
    order = np.argsort(fit.means, axis=0)
    means, weights = (np.take_along_axis(values, order, 0) for values in (fit.means, fit.weights))
    learnt = GaussianLine(means + model.centre, weights, np.sqrt(fit.variance))
    return learnt, np.concatenate(unconverged)
