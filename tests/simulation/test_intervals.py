"""Intervals cover as often as they claim, and hard models get their right values."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr
from support import assert_close, table

import sslmc_cli
from sslmc_cli.simulation.moments import Moments, TrialBounds, interval

RARE = {"priors": [0.01, 0.01, 0.49, 0.49], "methods": "pcssl"}


def covers(rows, value):
    return (rows["excess_low"] <= value) & (value <= rows["excess_high"])


def repeated(values, chances, trials, runs=4000):
    """The moments of many runs of a trial that takes these values, and their true mean."""
    values = np.array(values)
    counts = np.random.default_rng(0).multinomial(trials, chances, runs)
    mean = counts @ values / trials
    squares = (counts * (values - mean[:, None]) ** 2).sum(axis=1)
    return Moments(trials, mean, squares), values @ chances


@pytest.mark.parametrize("expected", [0.1, 1, 2.9, 3.7, 5, 8, 30])
@pytest.mark.parametrize(
    ("usual", "rare"),
    [((0, 0), 1), ((0, 1e-4), 1), ((1, 1), 0), ((0.5, 0.5), 1), ((0.5, 0.5), 0)],
    ids=["few fail", "cheap hides dear", "nearly all fail", "a floor", "a ceiling"],
)
def test_coverage_when_the_trials_that_matter_are_few(usual, rare, expected):
    p = expected / 1000
    moments, truth = repeated([*usual, rare], [(1 - p) / 2, (1 - p) / 2, p], 1000)
    low, high = interval(moments, TrialBounds(most=1, farthest=1))
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93
    if expected == 1:  # the control: the standard error alone
        assert np.mean(np.abs(moments.mean - truth) <= 1.96 * moments.stderr) < 0.7


@pytest.mark.parametrize("l", [3, 30, 45, 90])
@pytest.mark.parametrize("estimator", ["plain", "importance"])
def test_coverage_of_the_closed_form(l, estimator):
    config = {"K": 2, "delta": 1, "l": l, "methods": "pcssl", "nRep": 300, "estimator": estimator}
    rows = table(**config, seed=list(range(150)))
    assert covers(rows, (1 - 2 * ndtr(-0.5)) * ndtr(-np.sqrt(l) / 2)).mean() >= 0.93


@pytest.mark.parametrize(
    "config",
    [
        {"K": 3, "delta": 1, "l": [1, 5, 15]},
        {"K": 6, "delta": 1, "l": [1, 10, 30]},
        {"K": 50, "delta": 2, "l": [20, 200], "nRep": 500},
        {"K": 4, "delta": 1, "l": [2, 50, 400], "estimator": "importance"},
        {"experiment": "castelli_cover", "eta": 0.3, "delta": 1, "l": [0, 500], "u": 5000},
    ],
)
def test_where_failures_are_common_it_is_close_to_the_usual_interval(config):
    rows = table(**config)
    for margin in (rows["excess_high"] - rows["excess"], rows["excess"] - rows["excess_low"]):
        np.testing.assert_allclose(margin, 1.96 * rows["stderr"], rtol=0.15)


def test_with_no_label_it_is_a_point_and_after_one_trial_it_says_nothing():
    rows = table(K=3, delta=1, l=[0, 5], methods="pcssl", nRep=1)
    assert list(rows["excess_low"]) == [rows["excess"][0], 0]
    assert rows["excess_high"] == pytest.approx([rows["excess"][0], 1 - rows["bayes_error"][0]])


def test_a_cheap_swap_does_not_take_all_the_tilted_trials():
    rows = table(**RARE, delta=0.25, l=1500, estimator="importance")
    assert_close(rows["excess"], rows["stderr"], 8.03e-8, slack=5e-11)
    assert rows["stderr"] < 0.05 * rows["excess"]
    rows = table(**RARE | {"methods": "voting"}, delta=0.5, l=400, estimator="importance")
    assert_close(rows["excess"], rows["stderr"], 9.0e-6, 0.4e-6)
    assert rows["stderr"] < 0.05 * rows["excess"]


def test_plain_trials_admit_the_dear_swap_that_they_did_not_see():
    with pytest.warns(UserWarning, match="trust excess_low and excess_high"):
        rows = sslmc_cli.run(RARE | {"delta": 0.25, "l": 1100}).table
    assert rows["excess"] < 1e-15
    assert covers(rows, 1.98e-6)


@pytest.mark.parametrize(
    ("config", "is_noted"),
    [
        ({"delta": [0.25, 1, 5], "l_max": 50}, False),  # the tail that is not seen does not show
        ({"delta": 5, "l": 50}, True),  # nothing else is shown
        ({"delta": 12, "l_max": 50}, True),  # the error itself is not known
    ],
)
def test_small_standard_errors_are_noted_only_where_they_mislead(config, is_noted, recwarn):
    sslmc_cli.run({"K": 3} | config)
    assert any("few or no trials fail" in str(note.message) for note in recwarn) == is_noted


def test_a_few_trials_in_the_plane_admit_what_they_did_not_see():
    plane = [stats.multivariate_normal([x, 0]) for x in (0, 3)]
    assert covers(table(components=plane, l=3, nRep=100, methods="pcssl"), 4.06e-3)


def test_castelli_and_cover_admit_swaps_that_are_too_rare_to_see():
    config = {"experiment": "castelli_cover", "delta": 2, "l": 10, "u": 1000, "nRep": 200}
    rows = table(**config, correspondence="unknown", seed=list(range(20)))
    assert covers(rows, rows["predicted"]).all()
    assert np.mean(np.abs(rows["excess"] - rows["predicted"]) < 1.96 * rows["stderr"]) < 0.5


def test_target_stderr_waits_for_the_interval():
    config = {"K": 4, "delta": 1, "l": [5, 300], "nRep": 10**6, "estimator": "importance"}
    rows = table(**config, target_stderr=2e-3)
    assert np.all(rows["excess_high"] - rows["excess_low"] <= 4.5 * 2e-3)
    assert rows["nRep"][0] < 10**5


@pytest.mark.parametrize(("delta", "voting"), [(20, 25.92), (1e-17, np.nan), (100, np.nan)])
def test_exponents_at_the_ends_of_their_range(delta, voting):
    rows = table(experiment="bounds", K=2, delta=delta, l=1, nRep=10)
    assert rows["exponent"][0] == pytest.approx(voting, rel=1e-3, nan_ok=True)
    assert rows["exponent"][1] == pytest.approx(delta**2 / 8, rel=1e-9, abs=0)


def test_an_excess_below_rounding_gets_a_note():
    with pytest.warns(UserWarning, match="lost in rounding"):
        sslmc_cli.run({"K": 2, "delta": 1e-17, "l": 3, "nRep": 10})


def test_the_exponent_is_the_slope_of_the_curve_and_not_of_a_cheap_swap():
    with pytest.warns(UserWarning, match="costs almost nothing takes over"):
        result = sslmc_cli.run(
            RARE | {"experiment": "bounds", "delta": 0.25, "l": "1000..2500 by 250"}
        )
    np.testing.assert_allclose(result.table["exponent"], result.table["fitted_exponent"], rtol=0.03)


def test_pcssl_has_its_exponent_for_any_number_of_classes():
    with pytest.warns(UserWarning, match="exponent of voting has no formula|few or no"):
        result = sslmc_cli.run({"experiment": "bounds", "K": 200, "delta": 2, "l": 9, "nRep": 4})
    voting, pcssl = result.table["exponent"]
    assert np.isnan(voting)
    assert pcssl == pytest.approx(-np.log(1 - 2 / 200 * (1 - np.exp(-0.5))))


def test_votings_bias_under_random_ties_gets_a_note_once_it_could_show(recwarn):
    config = {"K": 3, "delta": 1, "l": 2, "ties": "random"}
    for changes in ({}, {"nRep": 40_000, "methods": "pcssl"}, {"nRep": 40_000}):
        sslmc_cli.run(config | changes)
    (note,) = (
        str(warning.message) for warning in recwarn if "ties: random" in str(warning.message)
    )
    assert "voting can be off by up to 2 standard errors" in note


def test_the_interval_of_mismatch_holds_what_no_trial_showed():
    config = {"K": 3, "delta": 3, "l": 10, "methods": "pcssl", "mismatch": True}
    few, many = table(**config, nRep=200), table(**config, nRep=200_000)
    assert few["mismatch"] == few["mismatch_low"] == 0
    assert many["mismatch_low"] < 0.0006 < many["mismatch_high"] < few["mismatch_high"] < 0.02


def test_a_capped_mean_is_a_lower_bound():
    result = sslmc_cli.run(
        {"experiment": "stopping", "K": 3, "delta": [0.1, 5], "l_max": 60, "nRep": 200}
    )
    assert list(result.table["basis"]) == ["lower bound", "simulated"]
    assert [" ≥ " in line for line in repr(result).splitlines()[2:]] == [True, False]
