"""How fast the excess risk falls: as exp(−Z·l), times a power of l.

A rule errs when a wrong assignment outscores the right one. Chernoff's bound on that event is
tight in the exponent. In the end the confusion with the least exponent decides, but until then a
dearer one can hide it.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

import numpy as np
from scipy.special import log_ndtr, logsumexp

from sslmc_cli.models.arrays import Array, Indices

MAX_CYCLED = 8  # classes, for a search over all their cycles
NEXT_TO_NOTHING = 0.01  # as a share of another confusion's cost
ROUNDING = 1e-12  # of a difference of masses, relative to them


@dataclass(frozen=True)
class Confusions:
    """Wrong assignments that add to the error. Each gives some classes others' components."""

    classes: Indices  # [confusion, move]
    components: Indices  # [confusion, move]
    cost: Array  # its excess risk
    exponent: Array
    tilt: Array  # the θ at which E exp(θ·(its score − the right one's)) is least

    def only(self, chosen: Array) -> "Confusions":
        return Confusions(*(values[chosen] for values in vars(self).values()))

    def assignments(self, K: int) -> Indices:
        """[confusion, class]."""
        result = np.tile(np.arange(K), (len(self.cost), 1))
        np.put_along_axis(result, self.classes, self.components, axis=1)
        return result

    def log_terms(self, l: float) -> Array:
        """About what each adds to the excess risk at l: its cost, times a normal tail."""
        rate = np.minimum(self.exponent, 1e200) * l
        return np.log(np.maximum(self.cost, 1e-300)) + log_ndtr(-np.sqrt(2 * rate))

    def log_excess(self, l: float) -> float:
        """Right to a small factor once errors are rare."""
        return float(logsumexp(self.log_terms(l)))

    @property
    def least_exponent(self) -> float:
        return float(self.exponent.min(initial=np.inf))

    def slope_at(self, l: int) -> float:
        """The least exponent, among the confusions that cost enough to show by l."""
        if not len(self.cost):
            return np.inf
        dominant_cost = self.cost[self.log_terms(l).argmax()]
        return self.only(self.cost >= NEXT_TO_NOTHING * dominant_cost).least_exponent


@cache
def cycles(K: int) -> Indices:
    """[cycle, class]. Several cycles together are never more confusable than the best alone."""
    found = []
    for size in range(2, K + 1):
        for first, *others in combinations(range(K), size):
            for rest in permutations(others):
                assignment = list(range(K))
                for source, target in zip((first, *rest), (*rest, first), strict=True):
                    assignment[source] = target
                found.append(assignment)
    return np.array(found)


def _exponent(drop: Array, log_kept: Array) -> Array:
    """−log(1 − drop), from whichever of drop and the log of 1 − drop has kept its digits."""
    return np.where(drop < 0.5, -np.log1p(-np.minimum(drop, 0.5)), -log_kept)


def pcssl_confusions(priors: Array, log_overlap: Array, region_mass: Array) -> Confusions:
    """Swaps, with Z = −log(1 − η_i − η_j + 2√(η_i η_j) BC_ij). For K = 2, Z is D."""
    i, j = np.triu_indices(len(priors), 1)
    own, log_bc = region_mass[i, i] + region_mass[j, j], log_overlap[i, j]
    cost = own - region_mass[i, j] - region_mass[j, i]
    # Exchanging two empty regions changes nothing. Two near twins cost less than rounding shows.
    costly = (cost > ROUNDING * own) | ((own > 0) & (log_bc > -ROUNDING))
    i, j, cost, log_bc = i[costly], j[costly], cost[costly].clip(min=0), log_bc[costly]
    both = 2 * np.sqrt(priors[i] * priors[j])
    drop = (np.sqrt(priors[i]) - np.sqrt(priors[j])) ** 2 - both * np.expm1(log_bc)
    least_rest = np.sort(priors)[:-2].sum()
    rest = 1 - priors[i] - priors[j]
    with np.errstate(divide="ignore"):
        log_rest = np.log(np.where(rest > least_rest + ROUNDING, rest, least_rest))
    exponent = _exponent(drop, np.logaddexp(log_rest, np.log(both) + log_bc))
    pair = np.column_stack([i, j])
    return Confusions(pair, pair[:, ::-1], cost, exponent, np.full(len(cost), 0.5))


def voting_confusions(region_mass: Array) -> Confusions:
    """Cycles, with Z = −log(1 − (√own − √new)²). A long cycle can beat every swap."""
    K = len(region_mass)
    assignment, identity = cycles(K), np.eye(K)
    change = identity[assignment] - identity  # [cycle, class, region]: what a vote there adds
    own, rest, new = (((change == sign) * region_mass).sum(axis=(1, 2)) for sign in (-1, 0, 1))
    with np.errstate(divide="ignore"):
        exponent = _exponent((own**0.5 - new**0.5) ** 2, np.log(rest + 2 * np.sqrt(own * new)))
        tilt = np.log(own / np.maximum(new, 1e-300)) / 2
    classes = np.broadcast_to(np.arange(K), assignment.shape)
    everything = Confusions(classes, assignment, own - new, exponent, tilt)
    return everything.only(own - new > ROUNDING * own)


def fitted_exponent(l: Array, excess: Array, stderr: Array) -> float:
    """The slope of −log(√l · excess) over the later half of the well measured points.

    The factor 1/√l comes from the normal tail. NaN unless three such points remain.
    """
    seen = (l > 0) & (stderr > 0) & (stderr < 0.2 * excess)
    tail = seen & (l >= l[seen].max(initial=0) / 2)
    if tail.sum() < 3:
        return np.nan
    return float(-np.polyfit(l[tail], np.log(excess[tail] * np.sqrt(l[tail])), 1)[0])
