"""Intervals and verdicts on one table, from each split's score.

They ask what another table from the same source would show. Splits of one table share its rows, so
their spread alone says too little. docs/internals/method.md derives the correction.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.models.arrays import Array
from sslmc_cli.simulation.moments import Moments

DIGITS = 10  # scores that agree so far differ by rounding alone
LEVEL = 0.05
NO_VERDICT_FROM_A_COLUMN = (
    "a column of test rows is one split, so a gap has no interval and no verdict; "
    "for those, give test a share such as 0.3"
)


@dataclass(frozen=True)
class SharedRows:
    """How far the splits of one table depend on each other. By default they do not."""

    # The test rows over the other rows with a class. It is NaN if every split has the same ones.
    overlap: float = 0.0
    groups: float = np.nan  # the effective number of groups, if whole groups are held out

    def margin(self, stderr: Array, splits: Array | int, fresh_variance: Array | int = 0) -> Array:
        """Return half the width of a mean's 95% interval, by Nadeau and Bengio's correction (2003).

        fresh_variance is the part of a score's variance that no two splits share, and so needs no
        correction. It is only estimated, so a share of 1/√splits is corrected in any case.
        """
        variance = splits * stderr**2
        shared_variance = np.maximum(variance - fresh_variance, variance / np.sqrt(splits))
        freedom = np.fmin(splits, np.maximum(self.groups, 2)) - 1
        return stdtrit(freedom, 1 - LEVEL / 2) * np.sqrt(stderr**2 + self.overlap * shared_variance)

    def fresh_noise(self, half_differences: Array, label_overlap: Array) -> Array:
        """Scale half_differences[..., split] to the part of their noise that no two splits share.

        label_overlap[...] says how often one split labels each row. The more often, the more of
        the labels' luck belongs to the table.
        """
        if not self.overlap > 0:
            return np.zeros_like(half_differences)
        fresh_share = np.maximum(1 - label_overlap / self.overlap, 0)
        return half_differences * np.sqrt(fresh_share)[..., None]


@dataclass(frozen=True)
class Scores:
    """One method's result on each split. Both arrays are [..., split]."""

    errors: Array
    fresh_noise: Array  # a draw of the noise in each error that no other split shares, or NaN


def paired_gap(scores: Scores, reference: Scores, shared: SharedRows) -> dict[str, Array]:
    """Return the columns of the gap between two methods, on the splits that both ran."""
    splits = min(scores.errors.shape[-1], reference.errors.shape[-1])  # target_stderr stops each
    gaps = scores.errors[..., :splits] - reference.errors[..., :splits]
    noise = scores.fresh_noise[..., :splits] - reference.fresh_noise[..., :splits]
    gap = Moments.of(gaps.round(DIGITS + 4))
    margin = shared.margin(gap.stderr, splits, np.nan_to_num(np.mean(noise**2, axis=-1)))
    interval = {"gap_low": gap.mean - margin, "gap_high": gap.mean + margin}
    return {"gap": gap.mean, "gap_stderr": gap.stderr} | interval


def verdict(low: Array, high: Array) -> str:
    """Judge a gap by its interval. Without an interval there is no verdict."""
    if np.isnan(low):
        return ""
    if np.round(high, DIGITS) < 0:
        return "better"
    return "worse" if np.round(low, DIGITS) > 0 else "level"
