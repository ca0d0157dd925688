"""Class weights as people write them."""

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array


def _rounding_slack(weights: Array) -> float:
    """How far from 1 rounding can take the sum: half a unit in the last place of each weight."""
    places = next((n for n in range(2, 9) if np.allclose(weights.round(n), weights, 0, 1e-13)), 8)
    return min(len(weights) * 0.5 * 10.0**-places, 0.05) + 1e-6


def normalised(weights: ArrayLike, *, allow_zero: bool = False) -> Array:
    """Weights that sum to 1 up to rounding, such as 0.33 three times, made to sum to 1."""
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
    total = 1.0 if weights is None else float(np.sum(weights))
    return [f"{key} sum to {total:.9g}, and are normalised to 1"] if abs(total - 1) > 1e-9 else []
