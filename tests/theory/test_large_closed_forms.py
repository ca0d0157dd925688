"""The closed forms at the limits of their settings, against their naive forms."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest

from sslmc_cli.theory import bounds
from sslmc_cli.theory.min_labels import by_subsets, for_equal_priors, for_priors


@pytest.mark.parametrize("K", [2, 3, 4, 23, 100])
def test_the_series_for_many_labels_is_the_recurrence(K):
    naive = bounds.by_recurrence(K, 60 * K)
    np.testing.assert_allclose(bounds.disjoint_error(K, 60 * K), naive, rtol=1e-11)


def test_ten_million_labels_take_few_steps(monkeypatch):
    steps = []
    monkeypatch.setattr(
        bounds, "by_recurrence", lambda K, l_max: steps.append(l_max) or np.zeros(l_max + 1)
    )
    error = bounds.disjoint_error(5000, 10**7)
    assert steps == [42_586]  # K ln K
    exact = sum((-1) ** s * comb(5000, s) * (5000 - s) ** 70_000 for s in range(2, 9))
    assert error[70_000] == pytest.approx(exact / 5000**70_001, rel=1e-12, abs=0)
    assert error[10**7] == 0


def test_many_rows_of_many_priors():
    priors = np.random.default_rng(0).dirichlet(np.full(11, 0.3), 300)
    np.testing.assert_allclose(for_priors(priors), by_subsets(priors), rtol=1e-10)
    equal = np.full((2, 5000), 1 / 5000)
    np.testing.assert_allclose(for_priors(equal), for_equal_priors(5000), rtol=1e-12)


def test_a_class_far_rarer_than_the_rest():
    """Sets of the ten equal classes differ only in their size, so the exact sum is short."""
    rare, common = Fraction(1, 10**12), Fraction(10**12 - 1, 10**13)
    exact = sum(
        (-1) ** (n + r) * (n + r - 1) * comb(10, n) / (n * common + r * rare)
        for n in range(1, 11)
        for r in (0, 1)
    )
    priors = np.array([[rare, *[common] * 10]], float)
    assert for_priors(priors)[0] == pytest.approx(float(exact), rel=1e-12)
