"""The closed forms of Section 7: the error without overlap (eq. 13), and the bounds with it."""

from math import ceil, comb, log

import numpy as np
from scipy.special import factorial, gammaln, log_ndtr

from sslmc_cli.models.arrays import Array

MOST_UNSEEN = 22  # term s of the series is below 1/s!, beside a first term of about 1/2
UNDERFLOW = 745  # e to minus this is 0 in float64


def disjoint_error(K: int, l_max: int) -> Array:
    """Eq. 13 for l = 0..l_max, with equal priors. Only the first K ln K labels take a step each."""
    one_unseen = ceil(K * log(K))  # from here, fewer than one class is unseen on average
    error = np.zeros(l_max + 1)
    error[: one_unseen + 1] = by_recurrence(K, min(l_max, one_unseen))
    # The error is E[unseen − 1, if positive] / K = Σ (−1)^s C(K, s) (1 − s/K)^l / K over s ≥ 2,
    # by inclusion and exclusion. For fewer labels this sum cancels.
    for s in range(min(K - 1, MOST_UNSEEN), 1, -1):
        log_sets, log_miss = log(comb(K, s) / K), np.log1p(-s / K)
        l = np.arange(one_unseen + 1, min(l_max, int((UNDERFLOW + log_sets) / -log_miss)) + 1)
        error[l] += (-1) ** s * np.exp(log_sets + l * log_miss)
    return error


def by_recurrence(K: int, l_max: int) -> Array:
    """The paper sums from z = 1, which gives 0 at l = 0; the sum must start at z = 0.

    A recurrence on the number z of classes seen replaces its Stirling numbers, which overflow.
    """
    z = np.arange(K - 1)  # once K − 1 classes are seen, there is no error
    stay, leave, error_given = z / K, 1 - z / K, 1 - (z + 1) / K
    seen = (z == 0).astype(float)
    error = np.zeros(l_max + 1)
    for l in range(l_max + 1):
        error[l] = seen @ error_given
        advance = seen * leave
        seen *= stay
        seen[1:] += advance[:-1]
        seen[seen < 1e-290] = 0  # arithmetic on the verge of underflow is slow
    return error


def margin(region_mass: Array) -> float:
    """λ of eq. 18. It is at most 1/K, though the paper allows up to 1."""
    rivals = np.where(np.eye(len(region_mass), dtype=bool), -np.inf, region_mass)
    return float((np.diag(region_mass) - rivals.max(axis=0)).min())


def log_upper_bound(region_mass: Array, l: Array) -> Array:
    """Theorem 7 (eq. 17). NaN where λ is not positive, and the theorem says nothing."""
    lam = margin(region_mass)
    return np.log(2) - l * (lam**2 if lam > 0 else np.nan) / (2 * len(region_mass))


def _log_tail(K: int, separation: float, l: Array, *, page: bool) -> Array:
    z = (K - 1) * separation * np.sqrt(l) / 2  # δ_M, the largest distance, is (K − 1)δ
    if page:
        return -np.logaddexp(0, 1.5976 * z + 0.070565992 * z**3)  # eq. 33
    return log_ndtr(-z)


def log_least_probability(K: int, separation: float, l: Array, *, page: bool = False) -> Array:
    """Lemma 2 (eq. 20): a floor under the probability of each assignment. separation is δ/σ."""
    with np.errstate(over="ignore"):  # K! passes the largest float at K = 171
        return (factorial(K) - 1) * _log_tail(K, separation, l, page=page)


def log_lower_bound(
    K: int, separation: float, bayes_error: float, l: Array, *, page: bool
) -> Array:
    """Theorem 8 (eq. 26). As printed it uses Page's approximation of Φ, which can break it."""
    log_total_regret = gammaln(K) + np.log(max(K * (1 - bayes_error) - 1, 1e-300))
    return log_total_regret + log_least_probability(K, separation, l, page=page)
