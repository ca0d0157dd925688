"""The paper's bounds on the excess risk, for equal priors, as natural logarithms."""

import numpy as np
from scipy.special import factorial, gammaln, log_ndtr

from sslmc_cli.models.arrays import Array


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
