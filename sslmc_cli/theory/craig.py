"""Bound Craig's integral (1/π) ∫ F(1/sin²θ) dθ over 0 < θ < π/2, from above and from below.

For F(s) = exp(−b·s) the integral is the normal tail Φ(−√(2b)). The sums here bound it for every
b ≥ 0 at once, and so they bound the integral of any mixture of such exponentials.
docs/findings/close-bounds.md proves this, under "Allowing for the error of integration".
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from sslmc_cli.arrays import Array

# With cot θ = e^y, the integral is ∫ F(1 + e^2y) / (2π cosh y) dy, and takes the trapezoidal rule.
STEP = 1 / 3
LAST_NODE = 21  # the nodes are y = −21·STEP, …, 21·STEP
STRIP = 0.75  # the integrand is analytic for |Im y| ≤ STRIP, which must be under π/4
RELATIVE_ERROR = 2 / (np.cos(STRIP) * np.cos(2 * STRIP) ** 0.5 * np.expm1(2 * np.pi * STRIP / STEP))
INFINITE_S = 1e100


@dataclass(frozen=True)
class CraigSum:
    """A weighted sum of F at some values of s = 1/sin²θ, which stands for Craig's integral."""

    s: Array  # [node], rising
    weights: Array  # [node]

    def log_integral(self, log_values: Iterable[float] | Array) -> Array:
        """Return the log of the integral, from log F at each node: log_values[node, ...]."""
        values = np.asarray(log_values).T + np.log(self.weights)
        return np.asarray(logsumexp(values, axis=-1)).T


def _trapezoidal_sums() -> tuple[CraigSum, CraigSum]:
    """Return the sum that is never below the integral, and the one that is never above it."""
    y = STEP * np.arange(-LAST_NODE, LAST_NODE + 1)
    s, weights = 1 + np.exp(2 * y), STEP / (2 * np.pi * np.cosh(y))
    y_beyond = STEP * np.arange(LAST_NODE + 1, 10 * LAST_NODE)
    tail_weight = (STEP / (2 * np.pi * np.cosh(y_beyond))).sum()
    # F falls with s. So the weight of each tail moves to a smaller s for the upper sum, and to a
    # larger s for the lower sum.
    upper_weights = np.r_[tail_weight, weights[:-1], weights[-1] + tail_weight]
    lower_weights = np.r_[weights[0] + tail_weight, weights[1:], tail_weight]
    return (
        CraigSum(np.r_[1, s], upper_weights / (1 - RELATIVE_ERROR)),
        CraigSum(np.r_[s, INFINITE_S], lower_weights / (1 + RELATIVE_ERROR)),
    )


FROM_ABOVE, FROM_BELOW = _trapezoidal_sums()
# F(s) ≤ F(1). This turns a bound in Craig's form into Chernoff's bound.
CHERNOFF = CraigSum(np.ones(1), np.full(1, 0.5))
