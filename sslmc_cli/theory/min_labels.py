"""l_K: the expected number of labels until K − 1 classes have been seen (Section 6)."""

from fractions import Fraction
from functools import cache
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError
from sslmc_cli.models.priors import normalised

MAX_CLASSES = 10**15
MAX_BY_SUBSETS = 10  # beyond this the alternating sum is slow, and starts to lose digits
MAX_BY_FRACTIONS = 50  # the most classes whose harmonic number is summed exactly
TILE_VALUES = 1 << 16  # values in one pass, so that they stay in the processor's cache
NEGLIGIBLE_SHARE = 1e-17  # of a sum in float64
NEGLIGIBLE_EXPONENT = 45  # exp(−45) is lost in rounding beside 1


def min_labels(K_or_priors: int | ArrayLike) -> float:
    """Return l_K: the expected number of random labels until K − 1 of K classes are seen.

    Give a number of equally likely classes, or a list of priors. The value is exact.
    """
    if np.ndim(K_or_priors) > 0:
        return float(for_priors(normalised(K_or_priors)[None])[0])
    K = np.asarray(K_or_priors)
    if K.dtype.kind not in "iuf" or not 2 <= K <= MAX_CLASSES or K % 1:
        raise InputError(f"K must be a whole number from 2 to 1e15, not {K_or_priors!r}")
    return for_equal_priors(int(K))


def for_equal_priors(K: int) -> float:
    """Return l_K, the expected labels until K − 1 classes are seen, for equal priors.

    Eq. 9 equals K(H_K − 1), with H_K the harmonic number. As printed, its terms cancel, and in
    float64 it is wrong by K = 114.
    """
    if K <= MAX_BY_FRACTIONS:
        return float(sum(Fraction(K, n) for n in range(2, K + 1)))
    return float(K * (digamma(K + 1) + np.euler_gamma - 1))


def as_printed(K: int) -> Fraction:
    """Return l_K for K equal priors by eq. 9 as the paper prints it, in exact arithmetic."""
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
    """Return l_K, the expected labels until two classes are seen, for priors[..., 3] (eq. 10)."""
    return 2 + (priors**2 / (1 - priors)).sum(axis=-1)


def for_priors(priors: Array) -> Array:
    """Return l_K, the expected labels until K − 1 classes are seen, for each priors[row]."""
    rows, K = priors.shape
    method, values_per_row = (by_subsets, 2**K) if K <= MAX_BY_SUBSETS else (by_integral, K)
    tiles = np.array_split(priors, min(rows, 1 + rows * values_per_row // TILE_VALUES))
    return np.concatenate([method(tile) for tile in tiles])


def by_subsets(priors: Array) -> Array:
    """Return l_K for each row of priors[row, class], by inclusion and exclusion.

    l_K = Σ (−1)^s (s − 1) / η(S) over the sets S of s ≥ 2 classes, with η(S) their total prior.
    """
    is_member, factor = _subsets(priors.shape[1])
    set_priors = priors @ is_member
    return np.reciprocal(set_priors, out=set_priors) @ factor


@cache
def _subsets(K: int) -> tuple[Array, Array]:
    """List the sets of s ≥ 2 classes: is_member[class, set], and each set's (−1)^s (s − 1)."""
    is_member = np.arange(1, 2**K)[:, None] >> np.arange(K) & 1
    is_member = is_member[is_member.sum(axis=1) >= 2]
    size = is_member.sum(axis=1)
    return is_member.T.astype(float), (-1.0) ** size * (size - 1)


def by_integral(priors: Array) -> Array:
    """Return l_K for each row of priors, as ∫ P(two or more classes are unseen at time t) dt.

    Labels arrive as a Poisson process, so classes are unseen independently. The trapezoid rule in
    log t is exact to rounding. It runs down from a t where that probability is 0; once the
    probability is 1, the rest is a geometric series.
    """
    K = priors.shape[-1]
    step = 0.25 / max(1.0, np.log(K))
    two_rarest = np.partition(priors, 1)[..., :2].sum(axis=-1)
    t = (NEGLIGIBLE_EXPONENT + 2 * np.log(K)) / two_rarest
    total = np.zeros_like(t)
    while True:
        seen = -np.expm1(-priors * t[..., None])
        at_most_one_unseen = seen.prod(axis=-1) * (1 + ((1 - seen) / seen).sum(axis=-1))
        if (at_most_one_unseen * t <= NEGLIGIBLE_SHARE * total).all():
            return step * (total + t / -np.expm1(-step))
        total = total + (1 - at_most_one_unseen) * t
        t = t * np.exp(-step)
