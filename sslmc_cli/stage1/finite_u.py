"""Stage 1 for real: fit the paper's Gaussians to u unlabelled points, in every trial at once.

The points are counted on a fine grid, so that the cost does not grow with u. EM finds the
neighbourhood of a peak of the likelihood, Newton's method finishes where EM stops short of it, and
merging and splitting components leads on to higher peaks. The truth only draws the points.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.gaussian_line import GaussianLine, normal_mass
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.stage1.base import Learner, Stage1, TrueModel
from sslmc_cli.stage1.histogram_fit import (
    CELL,
    LEAST_VARIANCE,
    NEAR,
    Fit,
    climb,
    log_likelihood,
    rearranged,
)

MAX_STEPS = 1000
FIRST_STEPS = 9  # from each start, before the likeliest one goes on
TOLERANCE = 0.005  # on a step, in units of σ/√u
TILE_VALUES = 1 << 17

MAX_FITTED_CLASSES = 20
MAX_FITTED_SEPARATION = 1000
GRID_VARIANCE = CELL**2 / 12  # Sheppard's corrections: what the grid adds to the second cumulant,
GRID_KURTOSIS = -(CELL**4) / 120  # and to the fourth


def draw_histograms(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[Array, Array]:
    """The cells' centres, and [trial, cell]: the share of the points in each."""
    offsets = np.arange(-36, 37)  # 7σ around each mean
    centres = CELL * np.unique(np.round(model.means / CELL)[:, None] + offsets)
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


def _likeliest(starts: Iterable[Fit], x: Array, shares: Array) -> tuple[Fit, Array]:
    """Each trial's likeliest fit after EM's first steps from these starts, and its height."""
    fits = list(starts)
    for _ in range(FIRST_STEPS):
        fits = [_step(fit, x, shares) for fit in fits]
    best, height = fits[0], log_likelihood(fits[0], x, shares)
    for rival in fits[1:]:
        reached = log_likelihood(rival, x, shares)
        better = reached > height
        best.put(better, rival.at(better))
        height[better] = reached[better]
    return best, height


def _by_em(start: Fit, x: Array, shares: Array, u: int) -> Fit:
    """Until the steps are small."""
    fit = _step(start, x, shares)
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


def fit_histograms(K: int, x: Array, shares: Array, u: int) -> tuple[Fit, Array]:
    """The most likely fits that are found, and whether each failed to converge."""
    shares = _without_grid_kurtosis(shares, u)
    occupied = shares.any(axis=0)
    centre = x[occupied].mean()
    x, shares = x[occupied] - centre, shares[:, occupied]
    start, _ = _likeliest(_starts(K, x, shares), x, shares)
    fit = _by_em(start, x, shares, u)
    height, converged = climb(fit, x, shares, u)

    rising = np.arange(len(shares))
    for _ in range(2 * K):  # a round moves one component
        starts = rearranged(fit.at(rising), x, shares[rising], u)
        rival, reached = _likeliest(starts, x, shares[rising])
        is_higher = u * (reached - height[rising]) > NEAR**2  # and so not the same peak again
        rising, rival = rising[is_higher], rival.at(is_higher)
        if not len(rising):
            break
        height[rising], converged[rising] = climb(rival, x, shares[rising], u)
        fit.put(rising, rival)
    return Fit(fit.means + centre, fit.weights, fit.variance - GRID_VARIANCE), ~converged


def learn_models(
    model: GaussianLine, u: int, rng: np.random.Generator, trials: int
) -> tuple[GaussianLine, Array]:
    """A learnt model for each trial, and whether its fit failed to converge."""
    K = len(model.priors)
    x, shares = draw_histograms(model, u, rng, trials)
    fit, unconverged = Fit(np.empty((K, trials)), np.empty((K, trials)), np.empty(trials)), []
    for tile in np.array_split(np.arange(trials), min(trials, 1 + K * shares.size // TILE_VALUES)):
        part, failed = fit_histograms(K, x, shares[tile], u)
        fit.put(tile, part)
        unconverged.append(failed)
    fit = fit.in_order()
    learnt = GaussianLine(fit.means, fit.weights, np.sqrt(fit.variance))
    return learnt, np.concatenate(unconverged)


@dataclass(frozen=True)
class FiniteU(Learner):
    """Each trial fits the paper's Gaussians to u unlabelled points of its own."""

    u: int

    varies_by_trial = True

    @property
    def setting(self) -> str:
        return "u"

    def check(self, truth: MixtureSpec) -> None:
        K = len(truth.priors)
        if truth.separation is None:
            raise SettingError(
                "components",
                "a finite u does not support components without a learner; add learner: gaussian",
            )
        if self.u <= K or K > MAX_FITTED_CLASSES:
            raise SettingError("u", f"needs more points than classes, and K ≤ {MAX_FITTED_CLASSES}")
        if truth.separation > MAX_FITTED_SEPARATION:
            raise SettingError("u", f"needs delta / sigma ≤ {MAX_FITTED_SEPARATION}")

    def learn(self, truth: MixtureSpec, rng: np.random.Generator, trials: int) -> Stage1:
        true = build(truth)
        assert isinstance(true, GaussianLine)
        learnt, unconverged = learn_models(true, self.u, rng, trials)
        return Stage1(true, learnt, learnt, {"unconverged": unconverged.astype(float)})

    def typical(self, truth: MixtureSpec) -> Stage1:
        return TrueModel().typical(truth)

    def columns(self) -> dict[str, float]:
        return {"u": self.u}
