"""95% intervals for a mean excess risk, which hold also where few or no trials fail.

Mean ± 1.96 stderr knows only the failures that were seen. Fay and Feuer's gamma interval (1997)
allows for one more trial, as far from the mean as a trial can be. Here it is used on both sides.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.models.arrays import Array
from sslmc_cli.simulation.moments import Moments

Z = 1.959964
UNSEEN = 3.689  # the 97.5% limit of a Poisson mean, when the count is 0
RULE_OF_THREE = 3  # no failure in n trials still allows a failure rate of 3/n
WIDTH_IN_STDERRS = 4.5  # 15% more than that of ± 1.96 stderr


@dataclass(frozen=True)
class Limits:
    """What is known of the trials before they run. Each is one number, or one for each l."""

    most: float  # no excess is larger
    farthest: Array | float  # how far from the mean a trial that was not seen could lie
    integration: float = 0.0  # a standard error that all trials share
    least: float = 0.0  # none is smaller


def _margin(room: Array, stderr: Array, step: Array) -> Array:
    """How far the interval reaches on one side, where one more trial could move the mean by step.

    room is the distance to the bound on the other side, which sets the skew.
    """
    spread = np.hypot(stderr, step)
    with np.errstate(invalid="ignore"):
        skew = np.nan_to_num(spread / np.maximum(room + step, spread))  # 1/√shape
    # Wilson and Hilferty's quantile of the gamma distribution, less its mean, without cancelling.
    third = Z / 3 - skew / 9
    beyond = spread * third * (3 + 3 * third * skew + (third * skew) ** 2)
    return np.maximum(step + beyond, UNSEEN * step)


def interval(moments: Moments, limits: Limits) -> tuple[Array, Array]:
    mean, trials = moments.mean, moments.trials
    below, above = (mean - limits.least).clip(min=0), (limits.most - mean).clip(min=0)
    if trials > 1:
        stderr = moments.stderr * stdtrit(trials - 1, 0.975) / Z
    else:
        stderr = np.where(np.greater(limits.farthest, 0), limits.most, 0 * mean)
    down = _margin(above, stderr, np.minimum(limits.farthest, below) / trials)
    up = _margin(below, stderr, np.minimum(limits.farthest, above) / trials)
    shared = Z * limits.integration
    low, high = mean - np.hypot(down, shared), mean + np.hypot(np.minimum(up, above), shared)
    return np.minimum(low.clip(min=limits.least), mean), high


def uncertainty(mean_interval: tuple[Array, Array], stderr: Array) -> float:
    """The largest standard error, or what the widest interval makes of it. For target_stderr."""
    low, high = mean_interval
    return float(np.fmax(stderr, (high - low) / WIDTH_IN_STDERRS).max())
