"""`tolerance`, `exceeds` and `chance`, against an independent simulation and exact sums."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import DATA, assert_close, likeliest, table

import sslmc_cli
from sslmc_cli.result_table import where
from sslmc_cli.simulation import search

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

REFERENCE = pd.read_csv(DATA / "spread.csv")
REFERENCE_TRIALS = 200_000
GAUSSIANS = {"K": 3, "delta": 1}


@pytest.mark.parametrize(
    ("key", "expected"), [*REFERENCE.groupby(["layout", "delta", "tolerance"])]
)
def test_it_agrees_with_an_independent_simulation(key, expected):
    settings = dict(zip(["layout", "delta", "tolerance"], key, strict=True))
    rows = pd.DataFrame(table(K=4, l=sorted(set(expected["l"])), nRep=20_000, **settings))
    both = rows.merge(expected, on=["method", "l"], suffixes=("", "_expected"))
    chance = both["exceeds_expected"].to_numpy()
    assert len(both) == len(expected)
    reference_stderr = np.sqrt(chance * (1 - chance) / REFERENCE_TRIALS)
    assert_close(both["exceeds"], both["exceeds_stderr"], chance, reference_stderr)


COINS = np.array([0.1, 0.45, 0.85])  # each class's chance of heads, in each of two throws


def exact_chances(method, l, tolerance):
    """Sum over every labelled set: the chance with one optimum at random, and with their mean."""
    joint = np.array([(1 - COINS) ** 2, 2 * COINS * (1 - COINS), COINS**2]).T / 3  # [class, heads]
    assert list(joint.argmax(axis=0)) == [0, 1, 2]  # so region j is j heads
    namings = np.array([*permutations(range(3))])  # [naming, region]: its class
    if method == "plurality":
        namings = np.array([*product(range(3), repeat=3)])
    excess = (np.diag(joint) - joint[namings, np.arange(3)]).sum(axis=1)
    with_one = with_mean = 0
    for labels in product(product(range(3), repeat=2), repeat=l):
        scores = np.zeros(len(namings))
        for label, heads in labels:
            if method == "pcssl":
                scores += np.log(joint[(namings == label).argmax(axis=1), heads])
            else:
                scores += namings[:, heads] == label
        best, weight = scores > scores.max() - 1e-9, np.prod([joint[point] for point in labels])
        with_one += weight * np.mean(excess[best] > tolerance)
        with_mean += weight * (excess[best].mean() > tolerance)
    return with_one, with_mean


@pytest.mark.parametrize("method", ["pcssl", "voting", "plurality"])
def test_a_trial_takes_one_of_its_tied_optima(method):
    components = [{"family": "binom", "n": 2, "p": p} for p in COINS]
    rows = table(components=components, methods=method, l_max=3, tolerance=0.1, nRep=20_000)
    with_one, with_mean = np.transpose([exact_chances(method, l, 0.1) for l in range(4)])
    assert_close(rows["exceeds"], rows["exceeds_stderr"], with_one)
    with pytest.raises(AssertionError):
        assert_close(rows["exceeds"][1:], rows["exceeds_stderr"][1:], with_mean[1:])


@pytest.mark.parametrize("method", ["noise_aware", "soft_plurality", "predictive", "supervised"])
def test_the_chances_over_all_tolerances_add_up_to_the_mean(method):
    """The mean excess is the integral of the chance that it passes each tolerance."""
    step, config = 0.02, GAUSSIANS | {"methods": method, "l": [0, 1, 4], "nRep": 1000}
    rows = pd.DataFrame(table(**config, tolerance=f"0.01..0.59 by {step}")).groupby("l")
    stderr = rows["exceeds_stderr"].sum() * step
    assert_close(rows["exceeds"].sum() * step, stderr, rows["excess"].first(), slack=step / 2)


def test_a_tolerance_changes_no_other_column():
    methods = ["voting", "pcssl", "plurality", "predictive", "supervised", likeliest]
    config = GAUSSIANS | {"methods": methods, "l_max": 3, "nRep": 300, "mismatch": True}
    without, rows = pd.DataFrame(table(**config)), pd.DataFrame(table(**config, tolerance=0.1))
    pd.testing.assert_frame_equal(rows[list(without)], without)
    users, built_in = (rows.query("method == @name") for name in ("likeliest", "pcssl"))
    assert np.isnan(users["exceeds"].iloc[0])  # it is never asked without labels
    stderr = built_in["exceeds_stderr"].to_numpy()[1:]
    assert_close(users["exceeds"][1:], stderr, built_in["exceeds"].to_numpy()[1:], stderr)


@pytest.mark.parametrize("l", [20, 50])
def test_the_interval_covers_also_where_no_trial_exceeds(l):
    """For K = 2 the names are swapped with the chance Φ(−δ√l / 2): 0.013 and 0.0002 here."""
    config = {"K": 2, "delta": 1, "methods": "pcssl", "tolerance": 0.1, "nRep": 200}
    rows, chance = table(**config, l=l, seed="0..149"), ndtr(-np.sqrt(l) / 2)
    assert np.mean((rows["exceeds_low"] <= chance) & (chance <= rows["exceeds_high"])) >= 0.95
    assert np.mean(abs(rows["exceeds"] - chance) <= 1.96 * rows["exceeds_stderr"]) < 0.95


def test_on_a_table_the_tolerance_is_above_each_fits_floor():
    config = {"data": "sklearn:iris", "learner": "kmeans", "l": [1, 600], "fits": 4, "nRep": 400}
    result = sslmc_cli.run(config | {"methods": ["plurality", "supervised"], "tolerance": 0.05})
    plurality = where(result.table, method="plurality")
    assert plurality["exceeds"][0] > 0.5
    assert plurality["exceeds"][1] == 0
    assert plurality["exceeds_high"][1] > 0.3  # four fits say little of a fifth
    assert np.isnan(where(result.table, method="supervised")["exceeds"]).all()


@pytest.mark.parametrize(
    "config",
    [
        {"tolerance": 0.05, "plot": ["excess", "exceeds"]},
        {"tolerance": [0.05, 0.2, 0.3], "x": "tolerance", "plot": "exceeds"},
        {"tolerance": 0.05, "plot": "exceeds", "priors": "random", "mixtures": 3},
    ],
)
def test_it_is_drawn_and_printed(config):
    result = sslmc_cli.run(GAUSSIANS | {"l": [2, 9], "nRep": 200} | config)
    assert any("chance of an excess" in axis.get_ylabel() for axis in result.figure.axes)
    assert ("tolerance = 0.05" in result.figure.axes[0].get_title()) == ("x" not in config)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"l": 1, "tolerance": 0.1, "estimator": "importance"}, "does not support tolerance"),
        ({"l": 1, "plot": "exceeds"}, "run with a tolerance"),
        ({"experiment": "stopping", "tolerance": 0.1}, "stopping does not support it"),
        ({"experiment": "labels_needed", "target_excess": 0.1, "tolerance": 0.1}, "give chance"),
        (
            {"experiment": "labels_needed", "target_excess": 0.1, "chance": 0.1}
            | {"layout": "simplex", "methods": "supervised"},
            "cannot be measured for supervised",
        ),
    ],
)
def test_what_cannot_work_with_it_is_refused(config, message):
    with pytest.raises(ValueError, match=message):
        table(**GAUSSIANS | config)


@pytest.mark.parametrize("model", [GAUSSIANS, {"K": 3, "delta": 3, "label_noise": 0.1}])
def test_the_labels_for_a_chance_are_where_a_run_crosses_it(model, monkeypatch):
    monkeypatch.setattr(search, "COARSE_WORK", 1e7)
    needed = table(**model, experiment="labels_needed", target_excess=0.05, chance=0.05, nRep=3000)
    assert np.isnan(needed["labels_necessary"]).all()
    curves = table(**model, l_max=needed["labels_high"].max() + 9, tolerance=0.05, seed=1)
    for row in pd.DataFrame(needed).itertuples():
        curve = where(curves, method=row.method)
        low, high = (
            np.flatnonzero(curve[f"exceeds_{end}"] > 0.05)[-1] + 1 for end in ("low", "high")
        )
        assert row.labels_low <= high
        assert low <= row.labels_high < 1.3 * row.labels_low + 2


def test_plan_takes_a_chance(cli):
    """For K = 2 the least l with Φ(−√l / 2) ≤ 0.05 is 11."""
    done = cli(
        "plan",
        "--K",
        2,
        "--delta",
        1,
        "--error",
        "0.4,0.2",
        "--chance",
        0.05,
        "--set",
        "methods=pcssl",
        "--set",
        "nRep=40000",
    )
    reached, missed = done.out.split("K = 2, δ = 1, chance = 0.05, error = ")[1:]
    assert reached.splitlines()[2].split()[:2] == ["pcssl", "11"]
    assert "no rule beats the Bayes error" in missed
    wrong = cli("plan", "--K", 2, "--delta", 1, "--bias", 2, "--excess", 0.01, "--chance", 0.05)
    assert "unlimited labels miss it with a chance of 1" in wrong.out
