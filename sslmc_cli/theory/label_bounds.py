"""The labels that are necessary for a target, and those that are sufficient, from the bounds."""

from collections.abc import Callable
from functools import cache
from math import log, nan

import numpy as np

from sslmc_cli.theory.cycle_bound import CycleBound
from sslmc_cli.theory.swap_bound import SwapBound

MOST_LABELS = 10**15  # a float counts exactly up to here
GROWTH = 8  # the factor by which l grows, until a bound is within the target


def _crossing(log_bound: Callable[[int], float], target: float, first_guess: int) -> int | None:
    """Find an l at which a bound is within the target, while at l − 1 it is above it.

    The result is 0 if no label is needed, and None if MOST_LABELS are too few.
    """
    height = cache(lambda l: log_bound(l) - log(target))
    above, within = -1, first_guess
    while height(within) > 0:
        if within >= MOST_LABELS:
            return None
        above, within = within, min(GROWTH * within + 1, MOST_LABELS)
    # The log of a bound is nearly straight in l, so a chord finds the crossing in a few steps.
    # A step that fails to halve the bracket twice in a row is followed by a bisection.
    slow_steps = 0
    while (width := within - above) > 1:
        share = 0.5
        if above >= 0 and slow_steps < 2 and np.isfinite(height(within)):
            share = height(above) / (height(above) - height(within))
        l = int(np.clip(above + round(share * width), above + 1, within - 1))
        above, within = (l, within) if height(l) > 0 else (above, l)
        slow_steps = slow_steps + 1 if 2 * (within - above) > width + 1 else 0
    return within


def labels_necessary(bound: SwapBound, target: float) -> int:
    """Return a number of labels, with fewer than which no rule's excess is within the target."""
    crossing = _crossing(bound.log_excess, target, bound.K)
    return MOST_LABELS if crossing is None else crossing


def labels_sufficient(bound: CycleBound, target: float, necessary: int) -> float:
    """Return a number of labels from which a rule's excess stays within the target, or NaN."""
    crossing = _crossing(bound.log_excess, target, max(necessary - 1, 0))
    return nan if crossing is None else crossing
