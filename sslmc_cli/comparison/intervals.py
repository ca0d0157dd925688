"""Intervals and verdicts: on one table from each split's score, and on a model from its trials.

On a table they ask what another table from the same source would show. Splits of one table share
its rows, so their spread alone says too little. docs/internals/method.md derives the correction.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, stdtrit

from sslmc_cli.arrays import Array
from sslmc_cli.result_table import Table
from sslmc_cli.simulation.moments import Moments, TrialBounds, interval

DIGITS = 10  # scores that agree so far differ by rounding alone
LEVEL = 0.05
LEAST_FROM_ROWS = 0.1  # of the variance between splits; the labels' part of it is only estimated
LABELS_PART_WITH_GROUPS = 0.5  # of their noise; the rest may come from the pool's few groups
NO_VERDICT_FROM_A_COLUMN = (
    "a column of test rows is one split, so a gap has no interval and no verdict; "
    "for those, give test a share such as 0.3"
)


@dataclass(frozen=True)
class Scores:
    """A method's result on each split, or the difference between two methods' results.

    The noise is NaN where a stored result lacks it. The correction is then Nadeau and Bengio's.
    """

    errors: Array  # [..., split]
    noise: Array  # [..., split]: a draw of what the luck of the labels adds to an error
    table_noise: Array  # [..., budget, split]: the same, scaled to what the whole table's rows add

    @classmethod
    def of(cls, errors: Array, half_differences: Array, label_overlap: Array | float) -> "Scores":
        """Make them from the columns of these names; label_overlap lacks the axis of splits."""
        table_noise = half_differences * np.sqrt(label_overlap)[..., None]
        return cls(errors, half_differences, table_noise[..., None, :])

    @classmethod
    def mean(cls, budgets: Sequence["Scores"]) -> "Scores":
        """Average one method's scores over its budgets."""
        return cls(
            np.mean([scores.errors for scores in budgets], axis=0),
            np.mean([scores.noise for scores in budgets], axis=0),
            np.concatenate([scores.table_noise for scores in budgets], axis=-2),
        )

    def __sub__(self, other: "Scores") -> "Scores":
        """Pair the splits that both have, since target_stderr can stop one sooner."""
        both = slice(min(self.errors.shape[-1], other.errors.shape[-1]))
        return Scores(
            (self.errors[..., both] - other.errors[..., both]).round(DIGITS + 4),
            self.noise[..., both] - other.noise[..., both],
            self.table_noise[..., both] - other.table_noise[..., both],
        )

    @property
    def noise_variance(self) -> Array:
        return np.nan_to_num(np.mean(self.noise**2, axis=-1))

    @property
    def label_deviation(self) -> Array:
        """Bound the deviation between tables that their rows cause as labels.

        A row that is a good label at one budget is one at all, so the budgets' deviations add.
        """
        return np.nan_to_num(np.sqrt(np.mean(self.table_noise**2, axis=-1)).mean(axis=-1))


@dataclass(frozen=True)
class SharedRows:
    """How far the splits of one table depend on each other. By default they do not."""

    # The test rows over the other rows with a class. It is NaN if every split has the same ones.
    overlap: float = 0.0
    groups: float = np.nan  # the effective number of groups, if whole groups are held out

    def margin(
        self,
        stderr: Array,
        splits: Array | int,
        noise_variance: Array | float = 0.0,
        label_deviation: Array | float = 0.0,
    ) -> Array:
        """Return half the width of the 95% interval of a mean over the splits.

        Without the last two, which Scores gives, it is Nadeau and Bengio's corrected t (2003).
        """
        variance = splits * stderr**2
        labels_part = noise_variance * (1 if np.isnan(self.groups) else LABELS_PART_WITH_GROUPS)
        rows_part = np.maximum(variance - labels_part, LEAST_FROM_ROWS * variance)
        # A row that is easy to test tends to be a good label too, so the two deviations add.
        between_tables = np.sqrt(self.overlap * rows_part) + label_deviation
        freedom = np.fmin(splits, np.maximum(self.groups, 2)) - 1
        return stdtrit(freedom, 1 - LEVEL / 2) * np.hypot(stderr, between_tables)


def paired_gap(scores: Scores, reference: Scores, shared: SharedRows) -> dict[str, Array]:
    """Return the columns of the gap between two methods."""
    gaps = scores - reference
    gap = Moments.of(gaps.errors)
    margin = shared.margin(gap.stderr, gap.trials, gaps.noise_variance, gaps.label_deviation)
    ends = {"gap_low": gap.mean - margin, "gap_high": gap.mean + margin}
    return {"gap": gap.mean, "gap_stderr": gap.stderr} | ends


def trial_gap_interval(rows: Table, largest_gap: float, trials_per_fit: int = 1) -> Array:
    """Return the 95% interval of each row's gap over paired trials, as [low or high, row].

    Two good rules differ in few trials, and a standard error knows only those that were seen. So
    this allows for one more trial with the largest gap, as the interval of an excess does. Trials
    that share a fit count as one. A single trial or fit gives NaN.
    """
    ends = np.full((2, len(rows["gap"])), np.nan)
    counts = np.rint(rows["nRep"] / trials_per_fit)
    bounds = TrialBounds(largest_gap, largest_gap / trials_per_fit, least=-largest_gap)
    for count in np.unique(counts[counts > 1]):
        alike = counts == count
        squares = rows["gap_stderr"][alike] ** 2 * count * (count - 1)
        ends[:, alike] = interval(Moments(int(count), rows["gap"][alike], squares), bounds)
    return ends


def median_interval(lows: Array, highs: Array) -> tuple[float, float]:
    """Return a 95% interval of the median over all mixtures, from each drawn mixture's interval.

    Its ends are order statistics, so it assumes no distribution. Under six mixtures it is NaN.
    """
    count = len(lows)
    outside = int(np.sum(bdtr(np.arange(count), count, 0.5) <= LEVEL / 2))
    if not outside:
        return np.nan, np.nan
    return np.sort(lows)[outside - 1], np.sort(highs)[-outside]


def verdict(low: Array, high: Array) -> str:
    """Judge a gap by its interval. Without an interval there is no verdict."""
    if np.isnan(low):
        return ""
    if np.round(high, DIGITS) < 0:
        return "better"
    return "worse" if np.round(low, DIGITS) > 0 else "level"
