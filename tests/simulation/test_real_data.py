"""A table as the truth, with clusters that are given or learnt."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import DATA, assert_close, assert_same_curves, table

from sslmc_cli.pipeline import load
from sslmc_cli.simulation.moments import Estimates

TREES = pd.read_csv(DATA / "clustered.csv")
ERRORS = pd.read_csv(DATA / "clustered_errors.csv")
FILE = {"data": str(DATA / "clustered.csv"), "target": "kind", "features": ["length", "width"]}
MEMBERSHIPS = {"p": [f"p{j}" for j in range(1, 5)], "q": [f"q{j}" for j in range(1, 9)]}
ARRAYS = TREES[["length", "width"]].to_numpy(), TREES["kind"].to_numpy()


def trees(memberships, **config):
    return table(**FILE, memberships=MEMBERSHIPS.get(str(memberships), memberships), **config)


@pytest.mark.parametrize(("setting", "known"), list(ERRORS.groupby(["memberships", "sampling"])))
def test_errors_agree_with_an_independent_simulation(setting, known):
    memberships, sampling = setting
    methods, l = list(known["method"].unique()), list(known["l"].unique())
    trials = 1000 if sampling == "informative" else 10_000
    rows = trees(memberships, sampling=sampling, methods=methods, l=l, nRep=trials)
    assert_close(rows["error"], rows["stderr"], known["error"], known["stderr"])
    assert rows["floor"] == pytest.approx(known["floor"], abs=1e-6)
    assert rows["excess"] == pytest.approx(rows["error"] - rows["floor"])
    assert np.isnan(rows["bayes_error"]).all()


def test_the_comparison_can_fail():
    known = ERRORS.query("sampling == 'least_sure'")
    rows = trees("q", sampling="per_region", l=list(known["l"]))
    with pytest.raises(AssertionError):
        assert_close(rows["error"], rows["stderr"], known["error"], known["stderr"])


def test_a_column_of_names_is_the_same_as_probabilities_of_0_and_1():
    config = {"methods": ["plurality"], "l": [0, 5, 30], "nRep": 500}
    hard = pd.get_dummies(TREES["cluster"]).astype(float)
    by_name = trees("cluster", **config)
    config["methods"] = ["plurality", "soft_plurality"]
    by_chance = table(data=(hard, TREES["kind"]), memberships=list(hard), **config)
    assert by_chance["error"] == pytest.approx(np.tile(by_name["error"], 2))
    assert by_name["error"][0] == pytest.approx(0.75)
    assert np.isnan(by_name["gap"]).all()


@pytest.mark.parametrize("sampling", ["random", "per_region", "least_sure", "informative"])
@pytest.mark.parametrize("ties", ["average", "random"])
def test_probabilities_of_exactly_0_give_no_nan(sampling, ties):
    rounded = TREES[MEMBERSHIPS["p"]].round(1)
    rounded = rounded.div(rounded.sum(axis=1), axis=0).join(TREES["length"])
    methods = ["pcssl", "voting", "predictive", "noise_aware", "soft_plurality", "centroid"]
    config = {"methods": methods, "l": [1, 12], "nRep": 60, "label_noise": [0, 0.2]}
    data = {"data": (rounded, TREES["kind"]), "memberships": MEMBERSHIPS["p"]}
    with np.errstate(invalid="raise"):
        rows = table(**data, **config, sampling=sampling, ties=ties)
    for column in ("error", "stderr", "gap", "error_low", "error_high"):
        assert np.isfinite(rows[column]).all()


def test_rows_without_a_class_serve_stage_1_only():
    X, y = ARRAYS
    y = np.where(np.arange(len(y)) < 400, y, None)
    regions = AgglomerativeClustering(8).fit_predict(X / np.ptp(X, axis=0))
    counts = pd.crosstab(regions[:400], y[:400]).to_numpy()
    rows = table(data=(X, y), learner=AgglomerativeClustering(8), l=1, nRep=20, fits=2)
    assert rows["floor"][0] == pytest.approx(1 - counts.max(axis=1).sum() / 400)


def test_the_order_of_the_clusters_changes_neither_error_nor_mismatch():
    config = {"methods": ["pcssl", "voting", "plurality"], "l": [4, 30], "mismatch": True}
    one, other = (trees(order, **config) for order in ("p", ["p3", "p1", "p4", "p2"]))
    assert other["error"] == pytest.approx(one["error"])
    assert other["mismatch"] == pytest.approx(one["mismatch"])
    assert one["mismatch"][3] < 0.05 < one["mismatch"][2]


def test_a_users_rule_gets_the_rows_features():
    def commonest(sets):
        assert (sets.K, sets.x.shape[2], sets.log_joint.shape[2]) == (4, 2, 8)
        assert np.isin(sets.x[..., 0], TREES["length"]).all()
        in_region = np.eye(8)[sets.log_joint.argmax(axis=-1)]
        return np.einsum("tnj,tnc->tjc", in_region, np.eye(4)[sets.labels]).argmax(axis=-1)

    rows = trees("q", methods=["plurality", commonest], l=[3, 20], nRep=3000)
    built_in, users = ({key: rows[key][n : n + 2] for key in rows} for n in (0, 2))
    assert_same_curves(users, built_in)


def test_a_users_pipeline_is_cloned_and_seeded():
    learner = make_pipeline(StandardScaler(), KMeans(7, n_init=1))
    config = {"data": ARRAYS, "learner": learner, "l": 10, "nRep": 40, "fits": 4}
    first, again, other = table(**config), table(**config), table(**config, seed=1)
    assert first["error"] == again["error"] != other["error"]
    assert (first["clusters"][0], first["method"][0]) == (7, "plurality")
    assert not hasattr(learner[-1], "cluster_centers_")


def test_a_learner_with_many_points_approaches_the_true_mixture():
    components = [{"family": "multivariate_normal", "mean": [2.5 * j, j % 2]} for j in range(3)]
    config = {"components": components, "methods": ["pcssl"], "l": [3, 10], "nRep": 6000}
    learnt, true = table(**config, learner="gaussian", u=3000, fits=6), table(**config)
    assert_same_curves(learnt, true, slack=0.005)
    few = table(**config, learner="gaussian", u=15, fits=6)
    assert few["excess_low"][1] > true["excess_high"][1]


@pytest.mark.parametrize("u", [40, 600], ids=["fits vary", "a few fits are far worse"])
def test_the_interval_holds_the_spread_between_fits(u):
    """Against the mean of all the fits, each run having a few of them, drawn with replacement."""
    config = {"data": ARRAYS, "learner": KMeans(4, n_init=1), "u": u, "l": [5, 40]}
    (case,) = load(config | {"methods": "voting", "nRep": 200, "fits": 1}).cases
    scenario, estimator, rng = case.scenario, case.monte_carlo, np.random.default_rng(0)
    fits = [estimator.estimate(scenario, rng.spawn(1)[0], 1) for _ in range(150)]
    errors = np.array([fit["error", "voting"].mean for fit in fits])
    limits, runs = estimator.limits(scenario, scenario.rules[0]), 1000
    least = 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)
    for count in (2, 3, 5, 10, 20):
        drawn = errors[rng.integers(len(fits), size=(runs, count))].transpose(0, 2, 1)
        moments = Estimates.of({"error": drawn})["error"]
        low, high = estimator.interval(moments, limits)
        is_covered = (low <= errors.mean(axis=0)) & (errors.mean(axis=0) <= high)
        assert is_covered.mean(axis=0).min() > least, count
    # The control: as if the trials of 20 fits were independent.
    as_independent = 1.96 * 0.2 / np.sqrt(20 * 200)
    assert (abs(moments.mean - errors.mean(axis=0)) < as_independent).mean(axis=0).max() < 0.7


def test_target_stderr_stops_the_fits_early():
    config = {"data": ARRAYS, "learner": "kmeans", "u": 60, "l": 20, "nRep": 50_000, "fits": 500}
    rows = table(**config, target_stderr=0.02)
    assert 1000 <= rows["nRep"][0] < 10_000
    assert rows["stderr"].max() <= 0.02


@pytest.mark.parametrize("sampling", ["random", "least_sure"])
def test_labels_needed_is_where_the_curve_crosses(sampling):
    needed = trees(
        "q", experiment="labels_needed", target_excess=0.03, sampling=sampling, nRep=3000
    )
    (labels,) = needed["labels"]
    rows = trees("q", l=[labels - 2, labels + 1], sampling=sampling, seed=1)
    assert rows["excess_high"][0] > 0.03 > rows["excess_low"][1]
    assert needed["limit"][0] == 0


def test_plurality_serves_a_synthetic_model():
    """Far apart, a cluster with a label is right, and one without is right once in K times."""
    l = np.array([0, 2, 9])
    rows = table(K=4, delta=40, l=l, methods="plurality", mismatch=True)
    assert_close(rows["error"], rows["stderr"], 0.75 * 0.75**l)
    assert rows["mismatch"][0] == pytest.approx(1 - 4.0**-4)
