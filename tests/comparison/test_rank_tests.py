"""The tests over the tables, beside SciPy's and beside counting."""

from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import rankdata, wilcoxon

from sslmc_cli.comparison.rank_tests import (
    any_difference_p,
    critical_difference,
    mean_ranks,
    wilcoxon_p,
)
from sslmc_cli.figures.critical_difference import draw_diagram


def p_of(gaps):
    return wilcoxon_p(np.array([np.zeros(len(gaps)), gaps]), 0)[1]


@pytest.mark.parametrize("tables", [5, 13, 14, 100])
def test_tied_tables_add_no_evidence(tables):
    assert p_of(np.append(np.arange(1, 6) / 100, np.zeros(tables - 5))) == 0.0625
    assert p_of(np.zeros(tables)) == 1


@pytest.mark.parametrize("tables", [1, 2, 9, 23, 50])
def test_wilcoxons_p_is_scipys_exact_one(tables):
    gaps = np.random.default_rng(tables).normal(0.3, size=tables)
    assert p_of(gaps) == pytest.approx(wilcoxon(gaps, method="exact").pvalue)


@pytest.mark.parametrize("seed", range(5))
def test_equal_gaps_share_their_rank(seed):
    gaps = np.random.default_rng(seed).choice([-0.2, -0.1, 0.1, 0.2, 0.3], 9)
    ranks = rankdata(np.abs(gaps))
    sums = np.array(list(product([-1, 1], repeat=9))) @ ranks
    assert p_of(gaps) == pytest.approx(np.mean(np.abs(sums) >= abs(np.sign(gaps) @ ranks)))


def diagram(errors):
    """Return its title, and whether one bar joins all the methods."""
    ranks, axis = mean_ranks(errors), Figure().subplots()
    names = "abcdef"[: len(errors)]
    draw_diagram(
        axis, dict(zip(names, ranks, strict=True)), errors.shape[1], any_difference_p(errors)
    )
    bars = [line.get_xdata() for line in axis.lines if len(line.get_xdata()) == 2]
    return axis.get_title(), any(low < ranks.min() and high > ranks.max() for low, high in bars)


def test_the_diagram_separates_methods_only_where_friedmans_test_does():
    draws = iter(np.random.default_rng(0).random((2000, 6, 8)))
    nemenyis = critical_difference(6, 8)
    separated = (errors for errors in draws if np.ptp(mean_ranks(errors)) > nemenyis)
    errors = next(errors for errors in separated if any_difference_p(errors) > 0.05)
    title, is_joined = diagram(errors)
    assert is_joined
    assert title.endswith(f"Friedman's $p$ = {any_difference_p(errors):#.2g}")
    title, is_joined = diagram(errors + np.arange(6)[:, None])
    assert not is_joined
    assert title.endswith(f"critical difference {nemenyis:.2f}")


@pytest.mark.parametrize(("wins", "p"), [(4, 0.125), (5, 0.0625), (6, 0.03125)])
def test_two_methods_are_separated_by_the_sign_test(wins, p):
    errors = np.array([np.zeros(wins), np.ones(wins)])
    assert any_difference_p(errors) == p
    assert diagram(errors)[1] == (p > 0.05)
