"""When two scores count as equal, although rounding has parted them."""

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import TIE_TOLERANCE
from sslmc_cli.solvers.base import Evidence, Problem, Ties, Weights

SINGLE_PRECISION_TOLERANCE = 1e-6


def tolerance_for(problem: Problem, evidence: Evidence) -> float:
    """Relative to the scores; 0 unless rounding can hide the problem's ties."""
    if problem.ties is not Ties.BUT_FOR_ROUNDING:
        return 0.0
    is_single = isinstance(evidence, Weights) and evidence.values.dtype == np.float32
    return SINGLE_PRECISION_TOLERANCE if is_single else TIE_TOLERANCE


def least_tie(best: Array, tolerance: float) -> Array:
    """The least score that ties with the best."""
    return best - tolerance * (1 + np.abs(best)) if tolerance else best
