"""Castelli and Cover's constants for any two continuous densities on the line.

All of them depend only on the distribution of a point's log odds for class 1,
s(x) = log(η f₁(x) / ((1 − η) f₂(x))). So the line is cut into short intervals, each with one s.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, log2, sqrt

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.optimize.elementwise import find_root
from scipy.special import expit, logit

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError
from sslmc_cli.models.base import Component
from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.families import frozen, sample_space
from sslmc_cli.theory.castelli_cover import CELLS, LEAST_MASS, TwoClasses

SUBDIVISIONS = 8  # intervals between two neighbouring quantiles
# More edges on each side of a boundary point, in widths of the intervals there. They keep the
# digits of a tiny excess.
BOUNDARY_OFFSETS = np.geomspace(1e-6, 300, 5000)
ROUNDING = 1e-11  # a smaller s has no sure sign
MAX_LOG_ODDS = 600  # beyond it, a point's class is certain; a density underflows soon after
NEGLIGIBLE_MASS = 1e-9
LEAST_BAYES_ERROR = 1e-12  # a smaller one depends on tails beyond the outermost quantiles
LEAST_INFORMATION = 1e-7  # I_u; with less, rounding blurs s
BANDWIDTH = 3e-5  # over which the density of s at 0 is averaged, as a share of s's spread
SMALL_MISS, QUADRATIC_TOLERANCE = 1e-3, 0.1  # for the check that the excess is quadratic
LATTICE_STEPS = 30  # per standard deviation of one label's evidence
LATTICE_LOG2_SIZES = 14, 20  # the least and the most


@dataclass(frozen=True)
class Intervals:
    """The line cut into short intervals, sorted by their log odds s for class 1."""

    log_odds: Array  # [interval]
    mass: Array  # [class, interval]: P(class, x in interval)

    @cached_property
    def overlap(self) -> Array:
        """∫√(η f₁ (1 − η) f₂) over each interval."""
        return self.mass.sum(axis=0) / (2 * np.cosh(self.log_odds / 2))

    @cached_property
    def excess(self) -> Array:
        """The excess risk of deciding class 1 only above each interval's s, and not above 0."""
        cost = self.mass.sum(axis=0) * np.abs(np.tanh(self.log_odds / 2))  # of a wrong decision
        negative, positive = np.split(cost, [np.searchsorted(self.log_odds, 0)])
        # Summed outward from s = 0, so that nothing cancels.
        return np.r_[negative[::-1].cumsum()[::-1], positive.cumsum()] - cost / 2


def _log_odds(mixture: ContinuousMixture, x: Array) -> Array:
    """Return s(x), the log odds for class 1. It is NaN where both densities are 0 or infinite."""
    first, second = mixture.log_density(x)
    return (first - second + logit(mixture.priors[0])).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)


def _midpoints(edges: Array) -> Array:
    return edges[:-1] / 2 + edges[1:] / 2


def _check_supports(mixture: ContinuousMixture, edges: Array) -> None:
    """Refuse two densities of which one is 0 where the other is not."""
    reason = "Castelli and Cover's theorems need two densities with the same support"
    first, second = (distribution.support() for distribution in mixture.distributions)
    if not np.allclose(first, second, rtol=1e-12, atol=0):
        raise InputError(
            f"component 1 lies on ({first[0]:.12g}, {first[1]:.12g}), but component 2 on "
            f"({second[0]:.12g}, {second[1]:.12g}); {reason}"
        )
    # SciPy states too wide a support for some families, such as pearson3.
    x = _midpoints(edges)
    log_densities = mixture.log_density(x)
    for index, log_density in enumerate(log_densities):
        is_zero = np.isneginf(log_density)
        has_underflowed = log_density[~is_zero].min() < -MAX_LOG_ODDS
        other_mass = np.where(is_zero, np.exp(log_densities[1 - index]) * np.diff(edges), 0)
        if other_mass.sum() > NEGLIGIBLE_MASS and not has_underflowed:
            raise InputError(
                f"at x = {x[other_mass.argmax()]:.3g} the density of component {index + 1} is 0, "
                f"but that of component {2 - index} is not; {reason}"
            )


def _boundary_points(mixture: ContinuousMixture, edges: Array) -> tuple[Array, Array]:
    """Find each x at which the more probable class changes, and the intervals' width around it."""
    x = _midpoints(edges)
    log_odds = _log_odds(mixture, x)
    has_sign = np.abs(log_odds) > ROUNDING
    x, log_odds = x[has_sign], log_odds[has_sign]
    before = np.flatnonzero(np.diff(log_odds > 0))
    if len(before) == 0:
        raise InputError(
            f"at eta = {mixture.priors[0]:g} class {2 if (log_odds > 0).any() else 1} is nowhere "
            "the more probable, so there is no boundary between the classes to learn; "
            "change eta or a component"
        )
    points = find_root(lambda x: _log_odds(mixture, x), (x[before], x[before + 1])).x
    reach = 4 * SUBDIVISIONS  # one interval alone is tiny where two quantiles nearly coincide
    span = x.take(before + reach, mode="clip") - x.take(before - reach, mode="clip")
    return points, span / (2 * reach)


@lru_cache(maxsize=8)
def _intervals(components: tuple[Component, ...], eta: float) -> Intervals:
    """Cut the line at both densities' quantiles, and more finely around the boundary points."""
    mixture = ContinuousMixture([frozen(part) for part in components], np.array([eta, 1 - eta]))
    quantiles, fractions = mixture.quantiles, np.arange(SUBDIVISIONS) / SUBDIVISIONS
    edges = np.union1d(quantiles, quantiles[:-1, None] + np.diff(quantiles)[:, None] * fractions)
    with np.errstate(all="ignore"):
        _check_supports(mixture, edges)
        points, widths = _boundary_points(mixture, edges)
        offsets = widths[:, None] * np.r_[-BOUNDARY_OFFSETS, 0, BOUNDARY_OFFSETS]
        edges = np.union1d(edges, (points[:, None] + offsets).clip(edges[0], edges[-1]))
        mass = mixture.interval_mass(edges)[:, 1:-1]
        log_odds = _log_odds(mixture, _midpoints(edges))
        # Beside a pole both densities can round to infinity, while their masses stay finite.
        by_mass = np.log(mass[0] / mass[1]).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        log_odds = np.where(np.isnan(log_odds), by_mass, log_odds)
    kept = np.flatnonzero(mass.any(axis=0) & ~np.isnan(log_odds))
    order = kept[np.argsort(log_odds[kept], kind="stable")]
    return Intervals(log_odds[order], mass[:, order])


def _sum_of_draws(values: Array, chances: Array, draws: int) -> tuple[Array, Array, float]:
    """Find the distribution of a sum of independent draws from values, by Fourier transform.

    Return the points of a lattice around the sum's mean, their chances, and the lattice's step.
    """
    mean = chances @ values
    spread = np.sqrt(chances @ (values - mean) ** 2)
    reach = 12 * spread * np.sqrt(draws) + np.abs(values - mean)[chances > NEGLIGIBLE_MASS].max()
    size = 2 ** int(np.clip(ceil(log2(2 * reach / spread * LATTICE_STEPS)), *LATTICE_LOG2_SIZES))
    step = 2 * reach / size
    # Each value is shared between its two neighbours on the lattice, which is a circle.
    below, share_above = np.divmod(values / step, 1)
    places = np.r_[below, below + 1].astype(int) % size
    one_draw = np.bincount(places, np.r_[chances * (1 - share_above), chances * share_above], size)
    all_draws = np.fft.irfft(np.fft.rfft(one_draw) ** draws)
    window = round(draws * mean / step) + np.arange(-size // 2, size // 2)
    return window * step, all_draws[window % size], float(step)


@dataclass(frozen=True)
class TwoDensities(TwoClasses):
    """The mixture of class 1, with weight eta and the first component's density, and class 2."""

    components: tuple[Component, ...]

    @property
    def intervals(self) -> Intervals:
        """The intervals over which every constant is a sum. They are not sent to workers."""
        return _intervals(self.components, self.eta)

    @property
    def stream_key(self) -> str:
        components = ", ".join(component.stream_key for component in self.components)
        return f"TwoDensities(eta={self.eta!r}, components=({components}))"

    def check(self) -> None:
        if len(self.components) != 2:
            raise InputError(f"lists {len(self.components)}, but the theorems are for two classes")
        if (space := sample_space(self.components[0])) != "continuous":
            raise InputError(
                f"these are {space}; give two continuous densities on the line, such as "
                "{family: logistic, loc: 2}"
            )
        if self.bayes_error < LEAST_BAYES_ERROR:
            raise InputError(
                f"the densities hardly overlap: the least possible error is below the limit of "
                f"{LEAST_BAYES_ERROR:g}; move them closer together"
            )
        if self.unlabelled_information < LEAST_INFORMATION:
            raise InputError("the densities are too nearly equal to compute with; move them apart")
        # Theorem 1 rests on this: a slightly wrong η̂ costs c·(η̂ − η)², on either side.
        log_odds = logit(self.eta) + self._spread * np.array([-SMALL_MISS, SMALL_MISS])
        quadratic = self.curvature * (expit(log_odds) - self.eta) ** 2
        if not np.allclose(self.excess_at(log_odds), quadratic, rtol=QUADRATIC_TOLERANCE, atol=0):
            raise InputError(
                f"at eta = {self.eta:g} the weighted densities touch, nearly touch or have a "
                "corner where they meet, and the theorems need them to cross smoothly; "
                "change eta or a component"
            )

    @property
    def _spread(self) -> float:
        """The scale on which s varies: about its standard deviation, and at most 1."""
        return min(sqrt(self.unlabelled_information), 1.0)

    @cached_property
    def bayes_error(self) -> float:
        return float(self.intervals.mass.min(axis=0).sum())

    def excess_at(self, log_odds: Array | float) -> Array:
        intervals = self.intervals
        return np.asarray(
            np.interp(
                logit(self.eta) - log_odds,
                intervals.log_odds,
                intervals.excess,
                left=1 - self.eta - self.bayes_error,
                right=self.eta - self.bayes_error,
            )
        )

    @cached_property
    def unlabelled_information(self) -> float:
        intervals = self.intervals
        variance = intervals.mass.sum(axis=0) @ (expit(intervals.log_odds) - self.eta) ** 2
        return float(variance * self.labelled_information**2)

    @cached_property
    def curvature(self) -> float:
        """The constant c = p(0)·I_l² / 4, where p is the density of s over all points.

        That is Σ f₁(t) / (2η(1 − η)²·|s′(t)|) over the boundary points t. The sum would miss a
        boundary at infinity, which two Cauchy densities have at η = ½.
        """
        bandwidth = BANDWIDTH * self._spread
        kernel = np.exp(-((self.intervals.log_odds / bandwidth) ** 2) / 2)
        density = self.intervals.mass.sum(axis=0) @ kernel / (bandwidth * sqrt(2 * np.pi))
        return float(density * self.labelled_information**2 / 4)

    @cached_property
    def exponent(self) -> float:
        return float(-np.log(2 * self.intervals.overlap.sum()))

    def swap_probability(self, l: int, prior_log_odds: float = 0.0) -> float:
        """Return the chance that l labels and the prior favour swapping the classes, given η.

        A label's evidence Y for the right match is s for class 1, and −s for class 2. The sum of l
        of them is weighted by exp(−θ·Y), with the θ of Chernoff's bound. That centres it on the
        tail that is wanted, so a tiny chance keeps its digits.
        """
        if l == 0:
            return float(np.heaviside(-prior_log_odds, 0.5))
        if np.exp(-l * self.exponent - prior_log_odds / 2) == 0:
            return 0.0
        evidence = np.r_[self.intervals.log_odds, -self.intervals.log_odds]
        chances = np.tile(self.intervals.mass.sum(axis=0), 2) * expit(evidence)

        def log_bound(theta: float) -> float:
            return float(l * np.log(chances @ np.exp(-theta * evidence)) - theta * prior_log_odds)

        theta = 0.5  # the best one, unless the prior takes a side
        if prior_log_odds:
            theta = minimize_scalar(log_bound, bounds=(0, 1), options={"xatol": 1e-3}).x
        weights = chances * np.exp(-theta * evidence)
        sums, sum_weights, step = _sum_of_draws(evidence, weights / weights.sum(), l)
        lead = sums + prior_log_odds
        is_swap = (0.5 - lead / step).clip(0, 1)  # a tie counts half
        share_of_bound = sum_weights @ (is_swap * np.exp(theta * np.minimum(lead, step)))
        return float(np.clip(np.exp(log_bound(theta)) * share_of_bound, 0, 1))

    def max_swap_probability(self, l: Array) -> Array:
        bhattacharyya = self.intervals.overlap.sum() / np.sqrt(self.eta * (1 - self.eta))
        return np.asarray(bhattacharyya**l / 2)

    @cached_property
    def cell_masses(self) -> Array:
        """Each density's probability in each cell, as [density, cell]. A cell is a range of s.

        Merging a range of width Δ loses its weight times Δ², so the cells are spaced by the
        weight's cube root. Half of them keep the information on η, and half the exponent D.
        """
        intervals = self.intervals
        mass, widths = intervals.mass.sum(axis=0), np.gradient(intervals.log_odds)
        weights = np.array([intervals.overlap * (intervals.overlap / mass) ** 3, intervals.overlap])
        cell_density = np.cbrt(weights * widths**2)
        progress = (cell_density / cell_density.sum(axis=1, keepdims=True)).mean(axis=0).cumsum()
        cells = np.minimum(progress * CELLS, CELLS - 1).astype(int)
        masses = np.array([np.bincount(cells, class_mass) for class_mass in intervals.mass])
        masses = masses[:, masses.any(axis=0)]
        return np.maximum(masses / masses.sum(axis=1, keepdims=True), LEAST_MASS)

    def draw_swap_evidence(self, l: int, class_1_labels: Array, rng: np.random.Generator) -> Array:
        first, second = self.cell_masses
        log_ratios = np.log(first / second)
        if l < CELLS:  # drawing each label's cell is quicker than counting in every cell
            shape = (*class_1_labels.shape, l)
            as_class_1 = rng.choice(-log_ratios, shape, p=first)
            as_class_2 = rng.choice(log_ratios, shape, p=second)
            is_class_1 = np.arange(l) < class_1_labels[..., None]
            return np.asarray(np.where(is_class_1, as_class_1, as_class_2).sum(axis=-1))
        class_1_counts = rng.multinomial(class_1_labels, first)
        class_2_counts = rng.multinomial(l - class_1_labels, second)
        return np.asarray((class_2_counts - class_1_counts) @ log_ratios)
