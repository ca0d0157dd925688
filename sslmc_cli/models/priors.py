"""Class weights as people write them."""

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError

MAX_DECIMALS = 8
MAX_ROUNDING_SLACK = 0.05


def _rounding_slack(weights: Array) -> float:
    """Return how far rounding can take the weights' sum from 1: half a last digit for each."""
    decimals = next(
        (n for n in range(2, MAX_DECIMALS) if np.allclose(weights.round(n), weights, 0, 1e-13)),
        MAX_DECIMALS,
    )
    return min(len(weights) * 0.5 * 10.0**-decimals, MAX_ROUNDING_SLACK) + 1e-6


def normalised(weights: ArrayLike, *, allow_zero: bool = False) -> Array:
    """Scale weights to sum to exactly 1. Refuse them if rounding cannot explain the difference.

    So 0.33 three times is accepted, and 1, 1, 1 is not.
    """
    weights = np.asarray(weights, dtype=float)
    if weights.ndim != 1 or len(weights) < (1 if allow_zero else 2):
        raise InputError("give one weight for each of two or more classes")
    if not np.all(weights >= (0 if allow_zero else 1e-100)):
        raise InputError(f"every weight must be {'0 or more' if allow_zero else 'above 0'}")
    total = weights.sum()
    if not abs(total - 1) <= _rounding_slack(weights):
        raise InputError(f"the weights sum to {total:.6g}, not 1; divide each by {total:.6g}")
    return weights / total


def rounding_notes(key: str, weights: ArrayLike | None) -> list[str]:
    """Return a note for the user if the weights of this key had to be scaled to sum to 1."""
    total = 1.0 if weights is None else float(np.sum(weights))
    if abs(total - 1) > 1e-9:
        return [f"{key} sum to {total:.9g}, and are normalised to 1"]
    return []
