"""The simulated curves against reference values and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import (
    DATA,
    SIGMAS,
    assert_close,
    assert_same_curves,
    likeliest,
    naive_mean_regret,
    table,
)

from sslmc_cli.models.base import regret
from sslmc_cli.pipeline import load
from sslmc_cli.result_table import where
from sslmc_cli.simulation.labelling import Labelling
from sslmc_cli.simulation.monte_carlo import Plain
from sslmc_cli.solvers import random_ties

REFERENCE = pd.read_csv(DATA / "error_curves.csv")
SETTINGS = ["K", "delta", "bias", "bias_in"]


def assert_matches_reference(expected, **config):
    settings = {key: expected[key].iloc[0] for key in SETTINGS}
    ours = pd.DataFrame(
        table(**settings, l=expected["l"].unique(), methods=expected["method"].unique(), **config)
    )
    both = expected.merge(ours, on=["method", "l"], suffixes=("", "_ours"))
    assert len(both) == len(expected)
    # The standard error is unreliable where only a few trials fail.
    slack = 1e-5 + 3 / both["nRep"]
    assert_close(both["error_ours"], both["stderr_ours"], both["error"], both["stderr"], slack)
    np.testing.assert_allclose(both["bayes_error_ours"], both["bayes_error"], atol=1e-6)


@pytest.mark.parametrize("case", list(REFERENCE.groupby(SETTINGS).groups), ids=str)
def test_reference_curves(case):
    assert_matches_reference(REFERENCE.groupby(SETTINGS).get_group(case), nRep=30_000)


def test_the_reference_check_fails_for_a_slightly_wrong_model():
    with pytest.raises(AssertionError, match="tolerance"):
        assert_matches_reference(REFERENCE.query("K == 3 and delta == 1"), nRep=30_000, sigma=1.02)


def test_compiled_random_ties_match_the_reference_closely():
    # Keeping the last optimum, or shuffling, is off by 0.001 here, which this many trials can see.
    assert_matches_reference(
        REFERENCE.query("K == 6 and delta == 1 and l <= 20"), nRep=600_000, ties="random"
    )


def test_the_reference_check_catches_a_tie_break_that_leaks_the_truth(monkeypatch):
    shuffle = random_ties._shuffle  # with these numbers, each class keeps its own column
    monkeypatch.setattr(
        random_ties, "_shuffle", lambda order, uniform: shuffle(order, 0 * uniform + 0.999)
    )
    expected = REFERENCE.query("K == 4 and delta == 1 and method == 'pcssl'")
    with pytest.raises(AssertionError, match="tolerance"):
        assert_matches_reference(expected, nRep=2000, ties="random")


@pytest.mark.parametrize(("K", "ties"), [(3, "average"), (7, "average"), (7, "random")])
def test_ties_are_broken_fairly_where_they_happen(K, ties):
    """With one label, far apart, one class is named, and the others tie for K − 1 regions."""
    rows = table(K=K, delta=50, l=1, ties=ties, nRep=2000)
    assert_close(rows["error"], rows["stderr"], 1 - 2 / K)


def test_random_ties_are_unbiased_on_overlapping_supports():
    """Noise on the scores gives 0.0920. Listing all assignments gives 0.0911 ± 0.0001."""
    components = [{"family": "uniform", "loc": i / 3} for i in range(6)]
    config = {"components": components, "l": 8, "methods": "pcssl", "nRep": 400_000}
    random, averaged = table(**config, ties="random"), table(**config)
    assert_close(averaged["excess"], averaged["stderr"], 0.0911, 0.0001)
    # Both see the same labels, so only the choice among ties parts them.
    spread = np.sqrt(random["stderr"] ** 2 - averaged["stderr"] ** 2)
    assert_close(random["excess"], spread, averaged["excess"])
    assert SIGMAS * spread < 0.0009


def test_many_classes_agree_with_scipy():
    rows = table(K=30, delta=2, l=[0, 10, 60, 200], nRep=400, methods=["pcssl", likeliest])
    assert_same_curves(where(rows, method="pcssl"), where(rows, method="likeliest"))
    assert rows["error"][0] == pytest.approx(29 / 30)


def test_voting_against_its_exact_error():
    for (K, delta), exact in pd.read_csv(DATA / "voting_exact.csv").groupby(["K", "delta"]):
        ours = table(K=K, delta=delta, l=exact["l"], methods="voting", nRep=100_000)
        assert_close(ours["error"], ours["stderr"], exact["error"], slack=3e-5)


@pytest.mark.parametrize(("delta", "sigma"), [(1, 1), (1e-3, 2e-3), (1e40, 1e40), (1e-7, 1)])
def test_two_classes_against_the_closed_form(delta, sigma):
    rows = table(K=2, delta=delta, sigma=sigma, l_max=12, methods="pcssl", nRep=40_000)
    half = delta / sigma / 2
    expected = (1 - 2 * ndtr(-half)) * ndtr(-half * np.sqrt(rows["l"]))
    assert_close(rows["excess"], rows["stderr"], expected, slack=1e-8 * expected)


@pytest.mark.parametrize("K", [2, 3, 5])
def test_the_engine_equals_a_naive_one_on_the_same_labels(K):
    scenario, trials = load({"K": K, "delta": 1, "l": 6}).cases[0].scenario, 40
    model = scenario.typical_stage1.true
    block = scenario.block_context(scenario.typical_stage1, trials)
    (batch,) = Labelling(
        scenario.chooser, scenario.annotator, block, np.random.default_rng(1)
    ).batches(np.array([6]))
    classes, x = batch.classes, batch.x
    squared = (x[..., None].astype(float) - np.arange(K)) ** 2
    evidence = {"pcssl": -squared / 2, "voting": np.eye(K)[squared.argmin(axis=-1)]}
    naive = {}
    for method, rows in evidence.items():
        scores = np.einsum("ntc,ntj->tcj", np.eye(K)[classes], rows)
        naive[method] = np.array(
            [naive_mean_regret(trial_scores, regret(model, model)) for trial_scores in scores]
        )
    expected = {("excess", method): values for method, values in naive.items()}
    expected["gap", "voting"] = naive["voting"] - naive["pcssl"]
    ours = Plain().estimate(scenario, np.random.default_rng(1), trials)
    for name, values in expected.items():
        np.testing.assert_allclose(ours[name].mean, values.mean(), atol=1e-12)
        np.testing.assert_allclose(ours[name].stderr, values.std(ddof=1) / trials**0.5, atol=1e-12)


def test_a_curve_does_not_depend_on_what_else_is_asked():
    alone = table(K=4, delta=1, l=[7], methods="pcssl", nRep=3000)
    among = table(
        K=[3, 4], delta=[2, 1], bias=[1, 0], l_max=12, methods=["predictive", "pcssl"], nRep=3000
    )
    assert where(among, K=4, delta=1, bias=0, l=7, method="pcssl")["error"] == alone["error"]


def test_the_predictive_rule():
    rows = where(table(K=3, delta=1, l=1, methods="predictive", nRep=200_000), l=1)
    assert_close(rows["error"], rows["stderr"], 0.58776, slack=2e-5)
    assert_close(rows["gap"], rows["gap_stderr"], 0.58776 - 0.59831, slack=2e-5)
    ten = table(K=10, delta=1, l=[0, 3, 8], methods="predictive", nRep=1000)
    assert ten["error"][0] == pytest.approx(0.9)
    assert np.all(ten["gap"][1:] < -5 * ten["gap_stderr"][1:])


def test_intervals_cover_the_exact_value_as_often_as_they_claim():
    exact, runs = (1 - 2 * ndtr(-0.5)) * ndtr(-0.5 * 3**0.5), 400
    config = {"K": 2, "delta": 1, "l": 3, "methods": "pcssl", "seed": list(range(runs))}
    for budget in ({"nRep": 1000}, {"nRep": 10**6, "target_stderr": 0.0015}):
        rows = table(**config, **budget)
        miss = np.abs(rows["excess"] - exact) / rows["stderr"]
        assert_close(np.mean(miss < 1.96), np.sqrt(0.95 * 0.05 / runs), 0.95)
        with pytest.raises(AssertionError):  # with standard errors a third too small
            assert_close(np.mean(1.5 * miss < 1.96), np.sqrt(0.95 * 0.05 / runs), 0.95)
