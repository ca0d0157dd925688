"""The error when the components do not overlap (Theorem 6)."""

from math import ceil, comb, log

import numpy as np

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
