"""When two scores count as equal, although rounding has parted them."""

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import TIE_TOLERANCE
from sslmc_cli.solvers.base import Evidence, Problem, Ties, Weights

SINGLE_PRECISION_TOLERANCE = 1e-6


def tie_tolerance(summed: Array) -> float:
    """Relative, for scores that are sums of such numbers."""
    return SINGLE_PRECISION_TOLERANCE if summed.dtype == np.float32 else TIE_TOLERANCE


def tolerance_for(problem: Problem, evidence: Evidence) -> float:
    """0 unless rounding can hide the problem's ties."""
    if problem.ties is not Ties.BUT_FOR_ROUNDING:
        return 0.0
    return tie_tolerance(evidence.values) if isinstance(evidence, Weights) else TIE_TOLERANCE


def least_tie(best: Array, tolerance: float) -> Array:
    """The least score that ties with the best."""
    return best - tolerance * (1 + np.abs(best)) if tolerance else best
