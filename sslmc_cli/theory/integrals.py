"""The integrals of a mixture that the cycle bound and the swap bound need, each with its error.

A bound takes each integral from the side on which its error is harmless.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.general import GeneralMixture
from sslmc_cli.theory import stakes

ROUNDING = 1e-9  # the relative error allowed for a value in closed form
SMALLEST_MASS = 1e-300  # a smaller mass may have underflowed
CELL_ERROR = 1e-12  # the mass that cells may put in a wrong region, or leave out
OVERLAP_ERROR = 1e-4  # the relative error allowed for a log BC that was found numerically
STANDARD_ERRORS = 6  # allowed for an integral by quasi-Monte Carlo
LOG_ZERO = -1e150  # stands for log 0, whose product with l = 0 is NaN


@dataclass(frozen=True)
class Range:
    """Some values, known to lie between low and high."""

    low: Array
    high: Array


@dataclass(frozen=True)
class Integrals:
    """What the bounds need to know of a mixture."""

    priors: Array
    is_gaussian: bool  # whether all components are Gaussians with one covariance
    log_overlap: Range  # [i, j]: log BC, which is −d²/8 for such Gaussians at the distance d
    mass: Range  # [class, region]
    stakes: stakes.Stakes  # from below

    @cached_property
    def regret(self) -> Array:
        """The most that it costs to give region j to class i, as [i, j]."""
        return (np.diag(self.mass.high) - self.mass.low) * (1 - np.eye(len(self.priors)))

    @cached_property
    def largest_excess(self) -> float:
        """The excess risk of the worst assignment."""
        from scipy.optimize import linear_sum_assignment  # slow to import, for each worker

        return float(self.regret[linear_sum_assignment(self.regret, maximize=True)].sum())

    @cached_property
    def other_priors(self) -> Array:
        """The total prior of all classes but i and j, as [i, j]. A subtraction would cancel."""
        is_other = 1 - np.eye(len(self.priors))
        return (is_other * self.priors) @ is_other

    @cached_property
    def mean_priors(self) -> Array:
        """The geometric mean of the priors of i and j, as [i, j]."""
        return np.outer(self.priors**0.5, self.priors**0.5)

    @cached_property
    def prior_gaps(self) -> Array:
        """The arithmetic less the geometric mean of the priors of i and j, as [i, j]."""
        return np.subtract.outer(self.priors**0.5, self.priors**0.5) ** 2 / 2

    def move_drops(self, log_overlap: Array) -> Array:
        """Return h[i, j] = (η_i + η_j)/2 − √(η_i η_j)·overlap, without cancellation."""
        return self.prior_gaps - self.mean_priors * np.expm1(log_overlap)

    def log_swap_affinity(self, log_overlap: Array) -> Array:
        """Return log(1 − 2h[i, j]): how alike a label is under the truth and under a swap."""
        log_shared = np.log(2 * self.mean_priors) + log_overlap
        return log_one_minus(2 * self.move_drops(log_overlap), self.other_priors, log_shared)

    def log_cycle_affinity(self, log_overlap: Array, assignments: Indices) -> Array:
        """Return log(1 − Σ h over the moves) for each of assignments[cycle, class]."""
        classes = np.arange(len(self.priors))
        is_moved = assignments != classes
        drop = self.move_drops(log_overlap)[classes, assignments].sum(axis=1)
        log_terms = (np.log(self.mean_priors) + log_overlap)[classes, assignments]
        log_shared = np.logaddexp.reduce(np.where(is_moved, log_terms, LOG_ZERO), axis=1)
        return log_one_minus(drop, ~is_moved @ self.priors, log_shared)


def log_one_minus(drop: Array, untouched: Array, log_shared: Array) -> Array:
    """Return log(1 − drop), where 1 − drop = untouched + exp(log_shared).

    The first form is precise for a small drop, and the second for a drop near 1.
    """
    result = np.log1p(-np.minimum(drop, 0.5))
    is_large = drop > 0.5
    result[is_large] = np.logaddexp(finite_log(untouched[is_large]), log_shared[is_large])
    return result


def finite_log(values: Array | float) -> Array:
    """Return the log of non-negative values, with LOG_ZERO in place of −inf."""
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(values), LOG_ZERO)


def _as_gaussian_line(mixture: Mixture) -> GaussianLine | None:
    """Return the mixture as a GaussianLine, if its components are normals with one variance.

    The classes are put in the order of their means, which changes no bound.
    """
    if isinstance(mixture, GaussianLine):
        return mixture
    assert isinstance(mixture, GeneralMixture)
    families = [getattr(dist, "dist", None) for dist in mixture.distributions]
    if any(getattr(family, "name", None) != "norm" for family in families):
        return None
    sigmas = {dist.std() for dist in mixture.distributions}
    if len(sigmas) > 1:
        return None
    order = np.argsort(mixture.centres)
    means = (mixture.centres[order] - mixture.centres.min()) / sigmas.pop()
    return GaussianLine(means, mixture.priors[order])


def _with_errors(
    mixture: Mixture,
    lower_stakes: stakes.Stakes,
    *,
    is_gaussian: bool,
    mass_error: Array | float,
    overlap_error: float,
    missed_overlap: float = 0.0,
) -> Integrals:
    """Widen a mixture's masses and overlaps by their errors.

    mass_error and missed_overlap are absolute, and overlap_error is relative to log BC.
    """
    priors, mass = mixture.priors, mixture.region_mass(mixture)
    log_overlap = np.maximum(mixture.log_bhattacharyya(), LOG_ZERO)
    most_overlap = np.logaddexp(log_overlap * (1 - overlap_error), finite_log(missed_overlap))
    log_overlaps = Range(log_overlap * (1 + overlap_error), np.minimum(most_overlap, 0))
    mass_error = mass_error + ROUNDING * mass
    # In region j, η_i f_i ≤ √(η_i f_i · η_j f_j). So components that do not overlap share no mass.
    most_mass = np.outer(priors**0.5, priors**0.5) * np.exp(log_overlaps.high) * (1 + ROUNDING)
    most_mass += np.where(log_overlaps.high > LOG_ZERO / 2, SMALLEST_MASS, 0)
    masses = Range(np.maximum(mass - mass_error, 0), np.minimum(mass + mass_error, most_mass))
    lower_stakes = lower_stakes.less(ROUNDING * np.diag(mass)[lower_stakes.regions, None])
    return Integrals(priors, is_gaussian, log_overlaps, masses, lower_stakes)


def _general_integrals(mixture: Mixture) -> Integrals:
    """Integrate a mixture that is not a line of Gaussians."""
    # These import scipy.stats, which is slow, and which the paper's Gaussians do without.
    from sslmc_cli.models.discrete import DiscreteMixture
    from sslmc_cli.models.multivariate import MultivariateMixture

    if isinstance(mixture, MultivariateMixture):
        nodes = mixture.quadrature
        replicates = nodes.region_masses
        stderr = replicates.std(axis=0, ddof=1) / np.sqrt(len(replicates))
        first, *others = (dist.cov for dist in mixture.distributions)
        return _with_errors(
            mixture,
            stakes.of_replicates(nodes.mass, nodes.replicate, STANDARD_ERRORS),
            is_gaussian=all(np.array_equal(first, other) for other in others),
            # The second term is for the masses that too few nodes hit to show a spread.
            mass_error=STANDARD_ERRORS * stderr + nodes.stderr + SMALLEST_MASS,
            overlap_error=ROUNDING,
        )
    cell_mass = mixture.cells(mixture).true_mass
    if isinstance(mixture, DiscreteMixture):
        with np.errstate(all="ignore"):
            left_out = 1 - np.exp(mixture.log_density(mixture.values)).sum(axis=1).min()
        left_out = left_out if left_out > CELL_ERROR else 0.0  # only a heavy tail leaves out more
        return _with_errors(
            mixture,
            stakes.of_points(cell_mass).less(2 * left_out),
            is_gaussian=False,
            mass_error=CELL_ERROR + left_out,
            overlap_error=OVERLAP_ERROR,
            missed_overlap=left_out,
        )
    return _with_errors(
        mixture,
        stakes.of_intervals(cell_mass),
        is_gaussian=False,
        mass_error=CELL_ERROR,
        overlap_error=OVERLAP_ERROR,
    )


@lru_cache(maxsize=2)
def integrals_of(mixture: Mixture) -> Integrals:
    """Compute what the bounds need to know of a mixture."""
    mixture = getattr(mixture, "in_span", mixture)  # a layout's noise changes no integral
    line = _as_gaussian_line(mixture)
    if line is None:
        return _general_integrals(mixture)
    return _with_errors(
        line,
        stakes.of_gaussian_line(line),
        is_gaussian=True,
        mass_error=np.where(line.edges[:-1] < line.edges[1:], SMALLEST_MASS, 0),
        overlap_error=ROUNDING,
    )
