"""How fast the excess risk falls: as exp(−Z·l), times a power of l.

A rule errs when a wrong assignment outscores the right one. Chernoff's bound on that event is
tight in the exponent. In the end the confusion with the least exponent decides, but until then a
costlier one can hide it.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

import numpy as np
from scipy.special import log_ndtr

from sslmc_cli.arrays import Array, Indices

MAX_CYCLED = 8  # the most classes for which all cycles are listed
NEGLIGIBLE_COST_SHARE = 0.01  # of the dominant confusion's cost
ROUNDING = 1e-12  # the relative rounding error of a difference of masses
MAX_EXPONENT = 1e200  # stands for an infinite exponent, whose product with l = 0 is NaN
TINY = 1e-300  # stands for 0 in a logarithm or a divisor
MAX_RELATIVE_STDERR = 0.2  # of a point to which an exponent is fitted
MIN_FITTED_POINTS = 3


@dataclass(frozen=True)
class Confusions:
    """Wrong assignments that add to the error. Each moves some classes to wrong components."""

    classes: Indices  # [confusion, move]: the class that is moved
    components: Indices  # [confusion, move]: the component that the class is given
    cost: Array  # [confusion]: its excess risk
    exponent: Array  # [confusion]: its chance falls as exp(−exponent·l)
    tilt: Array  # [confusion]: the θ that minimises E exp(θ·(its score − the true assignment's))

    def only(self, chosen: Array) -> "Confusions":
        """Return the confusions that a mask or a list of indices selects."""
        return Confusions(*(values[chosen] for values in vars(self).values()))

    def assignments(self, K: int) -> Indices:
        """Return the component that each confusion gives each class, as [confusion, class]."""
        assignments = np.tile(np.arange(K), (len(self.cost), 1))
        np.put_along_axis(assignments, self.classes, self.components, axis=1)
        return assignments

    def log_terms(self, l: float) -> Array:
        """Estimate the log of what each confusion adds to the excess risk after l labels.

        Each adds its cost, times a normal tail for its chance.
        """
        rate = np.minimum(self.exponent, MAX_EXPONENT) * l
        return np.log(np.maximum(self.cost, TINY)) + log_ndtr(-np.sqrt(2 * rate))

    @property
    def least_exponent(self) -> float:
        """The exponent of the confusion whose chance falls most slowly; inf if there is none."""
        return float(self.exponent.min(initial=np.inf))

    def slope_at(self, l: int) -> float:
        """Return the exponent at which the excess risk falls near l labels.

        It is the least exponent among the confusions that cost enough to show by then.
        """
        if not len(self.cost):
            return np.inf
        dominant_cost = self.cost[self.log_terms(l).argmax()]
        return self.only(self.cost >= NEGLIGIBLE_COST_SHARE * dominant_cost).least_exponent


@cache
def cycles(K: int) -> Indices:
    """List every assignment of K classes that is a single cycle, as [cycle, class].

    Several cycles together are never likelier than the likeliest of them alone.
    """
    assignments = []
    for size in range(2, K + 1):
        for first, *others in combinations(range(K), size):
            for rest in permutations(others):
                assignment = list(range(K))
                for source, target in zip((first, *rest), (*rest, first), strict=True):
                    assignment[source] = target
                assignments.append(assignment)
    return np.array(assignments)


def _exponent(drop: Array, log_kept: Array) -> Array:
    """Return −log(1 − drop), accurately for a drop near 0 and for one near 1.

    log_kept is log(1 − drop), computed without the subtraction. It is used for a large drop.
    """
    return np.where(drop < 0.5, -np.log1p(-np.minimum(drop, 0.5)), -log_kept)


def pcssl_confusions(priors: Array, log_overlap: Array, region_mass: Array) -> Confusions:
    """Return PC_SSL's confusions: the swaps of two classes that raise the error.

    A swap's exponent is Z = −log(1 − η_i − η_j + 2√(η_i η_j) BC_ij). log_overlap holds the logs of
    the Bhattacharyya coefficients BC. For K = 2, Z is Castelli and Cover's D.
    """
    i, j = np.triu_indices(len(priors), 1)
    correct_mass, log_bc = region_mass[i, i] + region_mass[j, j], log_overlap[i, j]
    cost = correct_mass - region_mass[i, j] - region_mass[j, i]
    # Exchanging two empty regions changes nothing. Two nearly equal components do cost
    # something, though it is lost in rounding.
    nearly_equal = (correct_mass > 0) & (log_bc > -ROUNDING)
    costly = (cost > ROUNDING * correct_mass) | nearly_equal
    i, j, cost, log_bc = i[costly], j[costly], cost[costly].clip(min=0), log_bc[costly]
    pair_weight = 2 * np.sqrt(priors[i] * priors[j])
    drop = (np.sqrt(priors[i]) - np.sqrt(priors[j])) ** 2 - pair_weight * np.expm1(log_bc)
    # The subtraction loses tiny priors, so it is bounded by the sum of the K − 2 smallest.
    least_other_priors = np.sort(priors)[:-2].sum()
    other_priors = 1 - priors[i] - priors[j]
    is_accurate = other_priors > least_other_priors + ROUNDING
    with np.errstate(divide="ignore"):
        log_other_priors = np.log(np.where(is_accurate, other_priors, least_other_priors))
    exponent = _exponent(drop, np.logaddexp(log_other_priors, np.log(pair_weight) + log_bc))
    pair = np.column_stack([i, j])
    return Confusions(pair, pair[:, ::-1], cost, exponent, np.full(len(cost), 0.5))


def voting_confusions(region_mass: Array) -> Confusions:
    """Return Voting's confusions: the cycles of classes that raise the error.

    A cycle's exponent is Z = −log(1 − (√against − √in_favour)²), from the chances that a label
    votes against it and for it. A long cycle can be likelier than every swap.
    """
    K = len(region_mass)
    assignment, identity = cycles(K), np.eye(K)
    change = identity[assignment] - identity  # [cycle, class, region]: what a vote there adds
    against, neutral, in_favour = (
        ((change == sign) * region_mass).sum(axis=(1, 2)) for sign in (-1, 0, 1)
    )
    drop = (against**0.5 - in_favour**0.5) ** 2
    with np.errstate(divide="ignore"):
        exponent = _exponent(drop, np.log(neutral + 2 * np.sqrt(against * in_favour)))
        tilt = np.log(against / np.maximum(in_favour, TINY)) / 2
    classes = np.broadcast_to(np.arange(K), assignment.shape)
    cost = against - in_favour
    all_cycles = Confusions(classes, assignment, cost, exponent, tilt)
    return all_cycles.only(cost > ROUNDING * against)


def fitted_exponent(l: Array, excess: Array, stderr: Array) -> float:
    """Fit the exponent Z of excess ∝ exp(−Z·l) / √l to a simulated curve.

    The fit uses the well measured points in the later half of their range of l, and gives NaN if
    there are too few. The factor 1/√l comes from the normal tail.
    """
    well_measured = (l > 0) & (stderr > 0) & (stderr < MAX_RELATIVE_STDERR * excess)
    tail = well_measured & (l >= l[well_measured].max(initial=0) / 2)
    if tail.sum() < MIN_FITTED_POINTS:
        return np.nan
    slope, _ = np.polyfit(l[tail], np.log(excess[tail] * np.sqrt(l[tail])), 1)
    return float(-slope)
