"""The interval between fits, also where a bad optimum is rare."""

import numpy as np
import pytest
from support import DATA, assert_close, table

from sslmc_cli.pipeline import load
from sslmc_cli.simulation.moments import Moments

TWO_OPTIMA = {"data": str(DATA / "two_optima.csv"), "target": "kind", "learner": "kmeans", "l": 20}


def coverage_and_width(fits, rare, usual, share, method="voting"):
    """Of the error of fits that mostly have the usual value."""
    (case,) = load(TWO_OPTIMA | {"fits": fits, "methods": method}).cases
    rng = np.random.default_rng(0)
    errors = np.where(rng.random((2000, fits)) < share, rare, usual)
    limits = case.monte_carlo.limits(case.scenario, case.methods[0], "error")
    low, high = case.monte_carlo.interval(Moments.of(errors), limits)
    mean = share * rare + (1 - share) * usual
    return np.mean((low <= mean) & (mean <= high)), np.mean(high - low)


@pytest.mark.parametrize(("rare", "usual"), [(0.5, 0), (1 / 3, 0.113), (0, 0.4)])
@pytest.mark.parametrize("share", [0.01, 0.04, 0.1, 0.3])
def test_it_covers_and_narrows_as_fits_are_added(rare, usual, share):
    found = [coverage_and_width(fits, rare, usual, share) for fits in (10, 20, 30, 50, 100)]
    coverage, width = np.transpose(found)
    assert coverage.min() >= 0.93
    assert (np.diff(width) < 0).all()


def test_without_the_allowance_for_a_fit_it_would_not_cover():
    assert coverage_and_width(20, 0.5, 0, 0.05, "supervised")[0] < 0.7


def test_it_covers_on_a_table_with_a_rare_bad_optimum():
    many = table(**TWO_OPTIMA, fits=400, nRep=4000)
    assert_close(many["error"], many["stderr"], 0.026, 0.002)
    few = table(**TWO_OPTIMA, fits=10, nRep=100, seed=list(range(10)))
    assert (few["error"] < 0.01).any()
    assert ((few["error_low"] <= 0.026) & (few["error_high"] >= 0.026)).sum() >= 9


@pytest.mark.parametrize(("sampling", "uses_fit"), [("random", False), ("per_region", True)])
def test_a_method_that_uses_no_fit_gets_no_allowance_for_one(sampling, uses_fit):
    rows = table(
        data="sklearn:wine", learner="kmeans", methods="supervised", l=9, sampling=sampling
    )
    assert (rows["error_high"] - rows["error"] > 3 * rows["stderr"]) == uses_fit
