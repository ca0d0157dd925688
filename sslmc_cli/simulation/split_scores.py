"""The statistics of a comparison. All of them come from each split's score."""

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.models.arrays import Array
from sslmc_cli.simulation.moments import Moments

DIGITS = 10  # scores that agree so far differ by rounding alone
LEVEL = 0.05


def corrected_interval(
    mean: Array, stderr: Array, splits: Array | int, overlap: Array | float
) -> tuple[Array, Array]:
    """95%, by Nadeau and Bengio's corrected resampled t-test (2003).

    overlap is the test rows over the pool's, or 0 where no two splits deal out the same rows.
    """
    margin = stdtrit(splits - 1, 1 - LEVEL / 2) * stderr * np.sqrt(1 + splits * overlap)
    return mean - margin, mean + margin


def paired_gap(scores: Array, reference: Array, overlap: Array | float) -> dict[str, Array]:
    """The columns of a gap, from two methods' scores [..., split]."""
    gap = Moments.of((scores - reference).round(DIGITS + 4))
    low, high = corrected_interval(gap.mean, gap.stderr, gap.trials, overlap)
    return {"gap": gap.mean, "gap_stderr": gap.stderr, "gap_low": low, "gap_high": high}


def verdict(low: Array, high: Array) -> str:
    """From the interval of a gap. One split has none, and gives no verdict."""
    if np.isnan(low):
        return ""
    if np.round(high, DIGITS) < 0:
        return "better"
    return "worse" if np.round(low, DIGITS) > 0 else "level"


def _ranked(errors: Array) -> Array:
    """[method, table]: ranks from 1, where errors that differ by rounding share one."""
    differences = (errors[:, None] - errors).round(DIGITS)
    return 0.5 + (differences > 0).sum(axis=1) + (differences == 0).sum(axis=1) / 2


def mean_ranks(errors: Array) -> Array:
    """[method], from errors[method, table]. Only those that ran on every table have a rank."""
    ranks, is_whole = np.full(len(errors), np.nan), np.isfinite(errors).all(axis=1)
    ranks[is_whole] = _ranked(errors[is_whole]).mean(axis=1)
    return ranks


def friedman_p(errors: Array) -> float:
    """That the methods which ran on every table do not differ. It takes three, and two tables."""
    from scipy.stats import friedmanchisquare  # slow to import

    ranks = _ranked(errors[np.isfinite(errors).all(axis=1)])
    if len(ranks) < 3 or ranks.shape[1] < 2:
        return np.nan
    return float(friedmanchisquare(*ranks).pvalue) if np.ptp(ranks) else 1.0


def wilcoxon_p(errors: Array, reference: int) -> Array:
    """[method]: the signed-rank test against one method over the tables, with Holm's correction."""
    from scipy.stats import wilcoxon

    p = np.full(len(errors), np.nan)
    for method, gaps in enumerate((errors - errors[reference]).round(DIGITS)):
        if method != reference and len(gaps := gaps[np.isfinite(gaps)]):
            p[method] = wilcoxon(gaps).pvalue if gaps.any() else 1
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return p


def critical_difference(methods: int, tables: int) -> float:
    """Nemenyi's, as in Demšar (2006): mean ranks that are closer do not differ significantly."""
    from scipy.stats import studentized_range

    q = studentized_range.ppf(1 - LEVEL, methods, np.inf) / np.sqrt(2)
    return float(q * np.sqrt(methods * (methods + 1) / (6 * tables)))
