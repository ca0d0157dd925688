"""Ranks and tests over the tables, as Demšar (2006) recommends. errors is [method, table]."""

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.intervals import DIGITS, LEVEL


def _ranks(values: Array) -> Array:
    """Rank along the first axis, from 1. Values that differ only by rounding share their rank."""
    differences = (values[:, None] - values).round(DIGITS)
    return 0.5 + (differences > 0).sum(axis=1) + (differences == 0).sum(axis=1) / 2


def _is_on_every_table(errors: Array) -> Array:
    return np.asarray(np.isfinite(errors).all(axis=1))


def mean_ranks(errors: Array) -> Array:
    """Return each method's mean rank. Only a method that ran on every table has one."""
    ranks, is_ranked = np.full(len(errors), np.nan), _is_on_every_table(errors)
    ranks[is_ranked] = _ranks(errors[is_ranked]).mean(axis=1)
    return ranks


def friedman_p(errors: Array) -> float:
    """Test whether the ranked methods differ at all. That takes three methods and two tables."""
    from scipy.stats import friedmanchisquare  # slow to import

    ranks = _ranks(errors[_is_on_every_table(errors)])
    if len(ranks) < 3 or ranks.shape[1] < 2:
        return np.nan
    return float(friedmanchisquare(*ranks).pvalue) if np.ptp(ranks) else 1.0


def _sign_flip_p(signed_weights: Array) -> float:
    """Return the chance that random signs put the sum of these whole numbers as far from 0."""
    weights = np.abs(signed_weights).astype(int)
    lesser_sum = min(weights[signed_weights > 0].sum(), weights[signed_weights < 0].sum())
    chances = np.zeros(lesser_sum + 1)  # of each sum of the positive ones, up to that
    chances[0] = 1
    for weight in weights[weights > 0]:
        chances[weight:] += chances[:-weight]
        chances /= 2
    return min(2 * float(chances.sum()), 1.0)


def any_difference_p(errors: Array) -> float:
    """Return Friedman's p. For two ranked methods his test is the sign test, which is exact."""
    ranked = errors[_is_on_every_table(errors)]
    if len(ranked) == 2:
        return _sign_flip_p(np.sign((ranked[0] - ranked[1]).round(DIGITS)))
    return friedman_p(errors)


def wilcoxon_p(errors: Array, reference: int) -> Array:
    """Test each method against the reference, by exact signed ranks with Holm's correction.

    A table on which the two tie is no evidence, and is left out.
    """
    p = np.full(len(errors), np.nan)
    for method, gaps in enumerate((errors - errors[reference]).round(DIGITS)):
        if method != reference and np.isfinite(gaps).any():
            untied = gaps[np.abs(gaps) > 0]
            # A shared rank can end in a half, so the ranks are doubled.
            p[method] = _sign_flip_p(np.sign(untied) * 2 * _ranks(np.abs(untied)))
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return p


def critical_difference(methods: int, tables: int) -> float:
    """Return Nemenyi's critical difference: closer mean ranks do not differ significantly."""
    from scipy.stats import studentized_range

    q = studentized_range.ppf(1 - LEVEL, methods, np.inf) / np.sqrt(2)
    return float(q * np.sqrt(methods * (methods + 1) / (6 * tables)))
