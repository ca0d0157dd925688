"""A finite u: fit the paper's Gaussians to u unlabelled points, in every trial at once.

The points are counted on a fine grid, so that the cost does not grow with u. EM finds the
neighbourhood of a peak of the likelihood, Newton's method finishes where EM stops short of it, and
merging and splitting components leads on to higher peaks. The truth only draws the points.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import SettingError
from sslmc_cli.models.gaussian_line import GaussianLine, normal_mass
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.stage1.base import Learner, Stage1, TrueModel
from sslmc_cli.stage1.histogram_fit import (
    CELL,
    LEAST_LOG_RATIO,
    LEAST_VARIANCE,
    NEAR,
    Fit,
    climb,
    log_likelihood,
    rearranged,
)

MAX_STEPS = 1000  # of EM
FIRST_STEPS = 9  # from each start, before the likeliest one goes on
TOLERANCE = 0.005  # on a step, in units of σ/√u
TILE_VALUES = 1 << 17  # in the arrays of the trials that are fitted together
CELLS_EACH_SIDE = 36  # the histogram reaches 7σ to each side of each mean
LARGEST_SAFE_EXPONENT = 300

MAX_FITTED_CLASSES = 20
MAX_FITTED_SEPARATION = 1000
GRID_VARIANCE = CELL**2 / 12  # Sheppard's corrections: what the grid adds to the second cumulant,
GRID_KURTOSIS = -(CELL**4) / 120  # and to the fourth


def draw_histograms(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[Array, Array]:
    """Draw a histogram of u points of the model for each trial.

    Return the cells' centres, and the share of the points in each cell, as [trial, cell].
    """
    offsets = np.arange(-CELLS_EACH_SIDE, CELLS_EACH_SIDE + 1)
    centres = CELL * np.unique(np.round(model.means / CELL)[:, None] + offsets)
    z = centres - model.means[:, None]
    mass = model.priors @ normal_mass(z - CELL / 2, z + CELL / 2)
    return centres, rng.multinomial(u, mass / mass.sum(), size=trials) / u


def _without_grid_kurtosis(shares: Array, u: int) -> Array:
    """Correct the histograms shares[trial, cell] for the kurtosis that rounding to cells adds.

    That biases a fit only once it shows beside √(24/u), the sampling error of a fourth cumulant.
    For a smaller u the histograms are returned as they are.
    """
    if abs(GRID_KURTOSIS) < NEAR / 2 * np.sqrt(24 / u):
        return shares
    padded = np.pad(shares, ((0, 0), (2, 2)))
    return shares - GRID_KURTOSIS / 24 * np.diff(padded, 4) / CELL**4


def _step(fit: Fit, x: Array, shares: Array) -> Fit:
    """Return the fit after one step of EM on the histograms shares[trial, cell], centred at x."""
    powers = np.array([np.ones_like(x), x])
    slopes = fit.means / fit.variance
    lines = np.stack([np.log(fit.weights) - fit.means * slopes / 2, slopes], axis=-1)
    log_joint = lines @ powers  # [component, trial, cell], without the term in x²
    exponent_bound = (np.abs(lines) @ np.abs(powers).max(axis=1)).max()
    if exponent_bound > LARGEST_SAFE_EXPONENT:  # exp could overflow
        log_joint -= log_joint.max(axis=0)
        np.maximum(log_joint, LEAST_LOG_RATIO, out=log_joint)
    joint = np.exp(log_joint, out=log_joint)
    joint *= shares / joint.sum(axis=0)
    weights, first_moments = np.moveaxis(joint @ powers.T, -1, 0)
    means = first_moments / weights
    variance = shares @ x**2 - (means * first_moments).sum(axis=0)
    return Fit(means, weights, np.maximum(variance, LEAST_VARIANCE))


def _starts(K: int, x: Array, shares: Array) -> list[Fit]:
    """Return two starting fits of K Gaussians for EM, for each trial's histogram.

    One has its means at the sample's quantiles, which suits equal priors. The other spreads them
    evenly over the sample's range.
    """
    cumulative, levels = shares.cumsum(axis=1), (np.arange(K)[:, None] + 0.5) / K
    low, high, *quantiles = (x[(cumulative > p).argmax(axis=1)] for p in (1e-3, 1 - 1e-3, *levels))
    variance = (shares @ x**2 - (shares @ x) ** 2) / K**2 + CELL**2
    # The small stagger separates means that fall in one cell, which EM would never do.
    layouts = (np.array(quantiles) + CELL * (levels - 0.5), low + (high - low + CELL) * levels)
    return [Fit(means, np.full(means.shape, 1 / K), variance) for means in layouts]


def _likeliest(starts: Iterable[Fit], x: Array, shares: Array) -> tuple[Fit, Array]:
    """Run a few steps of EM from each start, and keep each trial's most likely fit.

    Return those fits, and their mean log-likelihoods.
    """
    fits = list(starts)
    for _ in range(FIRST_STEPS):
        fits = [_step(fit, x, shares) for fit in fits]
    best, best_likelihood = fits[0], log_likelihood(fits[0], x, shares)
    for rival in fits[1:]:
        rival_likelihood = log_likelihood(rival, x, shares)
        is_better = rival_likelihood > best_likelihood
        best.put(is_better, rival.at(is_better))
        best_likelihood[is_better] = rival_likelihood[is_better]
    return best, best_likelihood


def _run_em(start: Fit, x: Array, shares: Array, u: int) -> Fit:
    """Run EM from `start` until each trial's step is small beside 1/√u, and return the fits."""
    fit = _step(start, x, shares)
    moving, before = np.arange(len(shares)), fit
    for _ in range(MAX_STEPS):
        after = _step(before, x, shares)
        step = np.abs(after.means - before.means) + np.abs(after.weights - before.weights)
        step = step.max(axis=0) + np.abs(after.variance - before.variance)
        is_moving = step * np.sqrt(u) > TOLERANCE
        before = after
        if not is_moving.all():
            fit.put(moving, after)
            moving, before, shares = moving[is_moving], after.at(is_moving), shares[is_moving]
            if not len(moving):
                break
    fit.put(moving, before)
    return fit


def fit_histograms(K: int, x: Array, shares: Array, u: int) -> tuple[Fit, Array]:
    """Fit K Gaussians with a shared variance to each trial's histogram of u points.

    x holds the cells' centres, and shares is [trial, cell]. Return the most likely fits that were
    found, and a mask of the trials that did not converge.
    """
    shares = _without_grid_kurtosis(shares, u)
    occupied = shares.any(axis=0)
    centre = x[occupied].mean()
    x, shares = x[occupied] - centre, shares[:, occupied]
    start, _ = _likeliest(_starts(K, x, shares), x, shares)
    fit = _run_em(start, x, shares, u)
    likelihood, converged = climb(fit, x, shares, u)

    improving = np.arange(len(shares))
    for _ in range(2 * K):  # a round moves one component
        starts = rearranged(fit.at(improving), x, shares[improving], u)
        rival, rival_likelihood = _likeliest(starts, x, shares[improving])
        # A smaller gain would be the same peak again.
        is_higher = u * (rival_likelihood - likelihood[improving]) > NEAR**2
        improving, rival = improving[is_higher], rival.at(is_higher)
        if not len(improving):
            break
        likelihood[improving], converged[improving] = climb(rival, x, shares[improving], u)
        fit.put(improving, rival)
    return Fit(fit.means + centre, fit.weights, fit.variance - GRID_VARIANCE), ~converged


def learn_models(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[GaussianLine, Array]:
    """Draw u unlabelled points of the model in each trial, and fit Gaussians to them.

    Return the trials' learnt models, and a mask of the trials whose fit did not converge.
    """
    K = len(model.priors)
    x, shares = draw_histograms(model, u, rng, trials)
    fit, unconverged = Fit(np.empty((K, trials)), np.empty((K, trials)), np.empty(trials)), []
    tile_count = min(trials, 1 + K * shares.size // TILE_VALUES)
    for tile in np.array_split(np.arange(trials), tile_count):
        tile_fit, tile_unconverged = fit_histograms(K, x, shares[tile], u)
        fit.put(tile, tile_fit)
        unconverged.append(tile_unconverged)
    fit = fit.in_order()
    learnt = GaussianLine(fit.means, fit.weights, np.sqrt(fit.variance))
    return learnt, np.concatenate(unconverged)


@dataclass(frozen=True)
class FiniteU(Learner):
    """The learner that fits the paper's Gaussians to u new unlabelled points in each trial."""

    u: int

    varies_by_trial = True

    @property
    def setting(self) -> str:
        return "u"

    def check(self, truth: MixtureSpec) -> None:
        """Raise SettingError unless the truth is the paper's Gaussians, within the fit's limits."""
        K = len(truth.priors)
        if truth.separation is None:
            raise SettingError(
                truth.setting.partition(":")[0],
                f"a finite u does not support {truth.setting} without a learner; "
                "add learner: gaussian",
            )
        if self.u <= K or K > MAX_FITTED_CLASSES:
            raise SettingError(
                "u",
                f"a finite u needs more points than classes, and at most {MAX_FITTED_CLASSES} "
                f"classes; here u is {self.u:,} and K is {K}",
            )
        if truth.separation > MAX_FITTED_SEPARATION:
            raise SettingError(
                "u",
                f"a finite u needs delta / sigma ≤ {MAX_FITTED_SEPARATION}; "
                "lower delta, or remove u",
            )

    def learn(self, truth: MixtureSpec, rng: np.random.Generator, trials: int) -> Stage1:
        """Fit a model to u new points in each trial, and report which fits did not converge."""
        true = build(truth)
        assert isinstance(true, GaussianLine)
        learnt, unconverged = learn_models(true, self.u, rng, trials)
        return Stage1(true, learnt, learnt, {"unconverged": unconverged.astype(float)})

    def typical(self, truth: MixtureSpec) -> Stage1:
        """Return the true model, which stands for the models that the trials learn."""
        return TrueModel().typical(truth)

    def columns(self) -> dict[str, float]:
        return {"u": self.u}
