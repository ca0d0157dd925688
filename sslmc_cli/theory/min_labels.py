"""l_K: the expected number of labels until K − 1 classes have been seen (Section 6)."""

from fractions import Fraction
from functools import cache
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.priors import normalised

MAX_CLASSES = 10**15
MAX_BY_SUBSETS = 10  # beyond this the alternating sum is slow, and starts to lose digits
TILE_VALUES = 1 << 16  # stay in the processor's cache


def min_labels(K_or_priors: int | ArrayLike) -> float:
    """Return l_K exactly, for a number of equally likely classes or for a list of priors."""
    if np.ndim(K_or_priors) > 0:
        return float(for_priors(normalised(K_or_priors)[None])[0])
    K = np.asarray(K_or_priors)
    if K.dtype.kind not in "iuf" or not 2 <= K <= MAX_CLASSES or K % 1:
        raise InputError(f"K must be a whole number from 2 to 1e15, not {K_or_priors!r}")
    return for_equal_priors(int(K))


def for_equal_priors(K: int) -> float:
    """Eq. 9 equals K(H_K − 1). As printed it cancels, and in float64 is wrong by K = 114."""
    if K <= 50:
        return float(sum(Fraction(K, n) for n in range(2, K + 1)))
    return float(K * (digamma(K + 1) + np.euler_gamma - 1))


def as_printed(K: int) -> Fraction:
    """Eq. 9 in exact arithmetic."""
    terms = (
        (-1) ** j
        * comb(K, j)
        * (j - 1)
        * Fraction(K - j, K) ** (K - 2)
        * (K - 1 + Fraction(K - j, j))
        for j in range(2, K)
    )
    return sum(terms, Fraction(0)) if K > 2 else Fraction(1)


def for_three_classes(priors: Array) -> Array:
    """Eq. 10, for priors[..., 3]."""
    return 2 + (priors**2 / (1 - priors)).sum(axis=-1)


def for_priors(priors: Array) -> Array:
    """One l_K for each row of priors[row, class]."""
    rows, K = priors.shape
    method, width = (by_subsets, 2**K) if K <= MAX_BY_SUBSETS else (by_integral, K)
    tiles = np.array_split(priors, min(rows, 1 + rows * width // TILE_VALUES))
    return np.concatenate([method(tile) for tile in tiles])


def by_subsets(priors: Array) -> Array:
    """Σ (−1)^s (s − 1) / η(S) over the sets S of s ≥ 2 classes."""
    member, factor = _subsets(priors.shape[1])
    weight = priors @ member
    return np.reciprocal(weight, out=weight) @ factor


@cache
def _subsets(K: int) -> tuple[Array, Array]:
    """[class, set]: whether it is a member. And each set's factor in the sum."""
    member = np.arange(1, 2**K)[:, None] >> np.arange(K) & 1
    member = member[member.sum(axis=1) >= 2]
    size = member.sum(axis=1)
    return member.T.astype(float), (-1.0) ** size * (size - 1)


def by_integral(priors: Array) -> Array:
    """∫ P(two or more classes unseen at time t) dt, when labels arrive as a Poisson process.

    Classes are then unseen independently. The trapezoid rule in log t is exact to rounding. It
    runs down from where that probability is 0; once it is 1, the rest is a geometric series.
    """
    K = priors.shape[-1]
    step = 0.25 / max(1.0, np.log(K))
    t = (45 + 2 * np.log(K)) / np.partition(priors, 1)[..., :2].sum(axis=-1)
    total = np.zeros_like(t)
    while True:
        seen = -np.expm1(-priors * t[..., None])
        at_most_one = seen.prod(axis=-1) * (1 + ((1 - seen) / seen).sum(axis=-1))
        if (at_most_one * t <= 1e-17 * total).all():
            return step * (total + t / -np.expm1(-step))
        total = total + (1 - at_most_one) * t
        t = t * np.exp(-step)
