"""The closed forms of Section 7: the error without overlap (eq. 13), and the bounds with it."""

from math import ceil, comb, log

import numpy as np
from scipy.special import factorial, gammaln, log_ndtr

from sslmc_cli.arrays import Array

LAST_SERIES_TERM = 22  # in disjoint_error, term s is below 1/s!, and the first is about 1/2
UNDERFLOW = 745  # exp(−UNDERFLOW) is the last value above 0 in float64
NEGLIGIBLE_PROBABILITY = 1e-290  # set to 0, since arithmetic on the verge of underflow is slow
PAGE_LINEAR, PAGE_CUBIC = 1.5976, 0.070565992  # Page's approximation of Φ (eq. 33)


def disjoint_error(K: int, l_max: int) -> Array:
    """Return the error after l = 0..l_max labels, for K classes that do not overlap (eq. 13).

    The priors are equal. The first K ln K values come from a recurrence, and the rest from a faster
    series.
    """
    last_recurrence_l = ceil(K * log(K))  # from here, under one class is unseen on average
    error = np.zeros(l_max + 1)
    error[: last_recurrence_l + 1] = by_recurrence(K, min(l_max, last_recurrence_l))
    # The error is E[unseen − 1, if positive] / K = Σ (−1)^s C(K, s) (1 − s/K)^l / K over s ≥ 2,
    # by inclusion and exclusion. With fewer labels its terms cancel and lose their digits.
    for s in range(min(K - 1, LAST_SERIES_TERM), 1, -1):
        log_sets, log_miss = log(comb(K, s) / K), np.log1p(-s / K)
        last_nonzero_l = int((UNDERFLOW + log_sets) / -log_miss)
        l = np.arange(last_recurrence_l + 1, min(l_max, last_nonzero_l) + 1)
        error[l] += (-1) ** s * np.exp(log_sets + l * log_miss)
    return error


def by_recurrence(K: int, l_max: int) -> Array:
    """Return eq. 13's error for l = 0..l_max, by a recurrence on the number z of classes seen.

    The recurrence replaces the paper's Stirling numbers, which overflow. The paper sums from z = 1,
    which gives 0 at l = 0; the sum must start at z = 0.
    """
    z = np.arange(K - 1)  # once K − 1 classes are seen, there is no error
    stay, leave, error_given_z = z / K, 1 - z / K, 1 - (z + 1) / K
    chance_of_z = (z == 0).astype(float)
    error = np.zeros(l_max + 1)
    for l in range(l_max + 1):
        error[l] = chance_of_z @ error_given_z
        advance = chance_of_z * leave
        chance_of_z *= stay
        chance_of_z[1:] += advance[:-1]
        chance_of_z[chance_of_z < NEGLIGIBLE_PROBABILITY] = 0
    return error


def margin(region_mass: Array) -> float:
    """Return λ of eq. 18: the least lead of a class over any other, in that class's region.

    region_mass[i, j] is P(class i, x in region j). λ is at most 1/K, though the paper allows up to
    1.
    """
    rivals = np.where(np.eye(len(region_mass), dtype=bool), -np.inf, region_mass)
    return float((np.diag(region_mass) - rivals.max(axis=0)).min())


def log_upper_bound(region_mass: Array, l: Array) -> Array:
    """Return the log of Theorem 7's upper bound on the excess risk after l labels (eq. 17).

    The result is NaN if the margin λ is not positive, since the theorem then says nothing.
    """
    least_lead = margin(region_mass)
    squared_margin = least_lead**2 if least_lead > 0 else np.nan
    return np.log(2) - l * squared_margin / (2 * len(region_mass))


def _log_tail(K: int, separation: float, l: Array, *, page: bool) -> Array:
    """Return log Φ(−z), the normal tail in Lemma 2, exactly or by Page's approximation."""
    z = (K - 1) * separation * np.sqrt(l) / 2  # δ_M, the largest distance, is (K − 1)δ
    if page:
        return -np.logaddexp(0, PAGE_LINEAR * z + PAGE_CUBIC * z**3)
    return log_ndtr(-z)


def log_least_probability(K: int, separation: float, l: Array, *, page: bool = False) -> Array:
    """Return the log of Lemma 2's lower bound on the probability of each assignment (eq. 20).

    separation is δ/σ. With `page`, Page's approximation replaces the normal distribution Φ.
    """
    with np.errstate(over="ignore"):  # K! passes the largest float at K = 171
        return (factorial(K) - 1) * _log_tail(K, separation, l, page=page)


def log_lower_bound(
    K: int, separation: float, bayes_error: float, l: Array, *, page: bool
) -> Array:
    """Return the log of Theorem 8's lower bound on the excess risk after l labels (eq. 26).

    separation is δ/σ. With `page`, it uses Page's approximation of Φ, as the paper does. The bound
    can then exceed the true excess.
    """
    log_total_regret = gammaln(K) + np.log(max(K * (1 - bayes_error) - 1, 1e-300))
    return log_total_regret + log_least_probability(K, separation, l, page=page)
