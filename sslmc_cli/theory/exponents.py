"""How fast the excess risk falls: as exp(−Z·l), times a power of l.

A rule errs when a wrong assignment outscores the right one. Chernoff's bound on that event is
tight in the exponent, and the wrong assignment with the least exponent decides.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

import numpy as np

from sslmc_cli.arrays import Array, Indices

MAX_CLASSES = 8  # Voting's exponent is a search over all cycles


@dataclass(frozen=True)
class Confusions:
    """Wrong assignments, in order of their exponents."""

    assignment: Indices  # [confusion, class]
    exponent: Array
    tilt: Array  # the θ at which E exp(θ·(its score − the right one's)) is least

    def least(self, count: int) -> "Confusions":
        order = np.argsort(self.exponent, kind="stable")[:count]
        return Confusions(self.assignment[order], self.exponent[order], self.tilt[order])


@cache
def cycles(K: int, longest: int) -> Indices:
    """[cycle, class]. Several cycles together are never more confusable than the best alone."""
    found = []
    for size in range(2, longest + 1):
        for first, *others in combinations(range(K), size):
            for rest in permutations(others):
                assignment = list(range(K))
                for source, target in zip((first, *rest), (*rest, first), strict=True):
                    assignment[source] = target
                found.append(assignment)
    return np.array(found)


def _costly(assignment: Indices, region_mass: Array) -> tuple[Indices, Array, Array]:
    """Those that add to the error, with the moved classes' mass in their own and new regions."""
    classes = np.arange(len(region_mass))
    moved = assignment != classes
    own = (np.diag(region_mass) * moved).sum(axis=1)
    new = (region_mass[classes, assignment] * moved).sum(axis=1)
    costly = own > new  # exchanging two empty regions changes nothing
    return assignment[costly], own[costly], new[costly]


def _exponent(drop: Array) -> Array:
    with np.errstate(divide="ignore"):
        return -np.log1p(-np.minimum(drop, 1))


def pcssl_confusions(priors: Array, bhattacharyya: Array, region_mass: Array) -> Confusions:
    """Swaps, with Z = −log(1 − η_i − η_j + 2√(η_i η_j) BC_ij). For K = 2, Z is D."""
    classes = np.arange(len(priors))
    swaps, _, _ = _costly(cycles(len(priors), 2), region_mass)
    kept = np.sqrt(priors * priors[swaps]) * bhattacharyya[classes, swaps]
    drop = ((priors - kept) * (swaps != classes)).sum(axis=1)
    return Confusions(swaps, _exponent(drop), np.full(len(swaps), 0.5)).least(len(swaps))


def voting_confusions(region_mass: Array) -> Confusions:
    """Cycles, with Z = −log(1 − (√own − √new)²). A long cycle can beat every swap."""
    K = len(region_mass)
    assignment, own, new = _costly(cycles(K, K), region_mass)
    tilt = np.log(own / np.maximum(new, 1e-300)) / 2
    return Confusions(assignment, _exponent((own**0.5 - new**0.5) ** 2), tilt).least(len(own))


def fitted_exponent(l: Array, excess: Array, stderr: Array) -> float:
    """The slope of −log(√l · excess) over the later half of the well measured points.

    The factor 1/√l comes from the normal tail. NaN unless three such points remain.
    """
    seen = (l > 0) & (stderr > 0) & (stderr < 0.2 * excess)
    tail = seen & (l >= l[seen].max(initial=0) / 2)
    if tail.sum() < 3:
        return np.nan
    return float(-np.polyfit(l[tail], np.log(excess[tail] * np.sqrt(l[tail])), 1)[0])
