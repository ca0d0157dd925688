"""The error when the components do not overlap (Theorem 6)."""

import numpy as np

from sslmc_cli.arrays import Array


def disjoint_error(K: int, l_max: int) -> Array:
    """Eq. 13 for l = 0..l_max, with equal priors.

    The paper sums from z = 1, which gives 0 at l = 0; the sum must start at z = 0. A recurrence on
    the number z of classes seen replaces its Stirling numbers, which overflow.
    """
    z = np.arange(K - 1)  # once K − 1 classes are seen, there is no error
    stay, error_given = z / K, 1 - (z + 1) / K
    seen = (z == 0).astype(float)
    error = np.zeros(l_max + 1)
    for l in range(l_max + 1):
        error[l] = seen @ error_given
        if error[l] < 1e-300:
            break
        advance = seen * (1 - stay)
        seen *= stay
        seen[1:] += advance[:-1]
    return error
