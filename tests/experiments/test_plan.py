"""The labels needed: the search, its experiment, and sslmc plan."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import binom, cauchy, laplace, norm
from support import DATA, ROOT, assert_close, likeliest, table

import sslmc_cli
from sslmc_cli.pipeline import load
from sslmc_cli.rules import RULES
from sslmc_cli.simulation import labels_needed, search
from sslmc_cli.simulation.search import Basis, Crossing
from sslmc_cli.stage1 import finite_u

pytestmark = pytest.mark.usefixtures("quick_figures")

RAREST = {"priors": [0.001, 0.001, 0.499, 0.499], "delta": 0.5, "target_excess": 1e-5}


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    for name in ("COARSE_WORK", "MEASURING_WORK", "MOST_COARSE_WORK"):
        monkeypatch.setattr(search, name, getattr(search, name) / 8)


@pytest.fixture
def without_bounds(monkeypatch):
    """Leave the trials to answer alone. For two Gaussians the bounds would answer exactly."""
    for name in ("labels_necessary", "labels_sufficient"):
        monkeypatch.setattr(labels_needed, name, lambda *_: np.nan)


def needed(**config):
    return pd.DataFrame(table(experiment="labels_needed", **{"methods": "pcssl"} | config))


def limit(method, **config):
    return labels_needed.limiting_excess(load(config | {"l": 0}).cases[0].scenario, RULES[method])


@pytest.mark.parametrize(("estimator", "target"), [("importance", 1e-10), ("plain", 0.005)])
def test_against_the_closed_form(estimator, target, without_bounds):
    exact = (norm.isf(target / (1 - 2 * ndtr(-0.15))) / 0.15) ** 2
    (need,) = needed(K=2, delta=0.3, estimator=estimator, target_excess=target).itertuples()
    assert need.labels_low <= need.labels <= need.labels_high < 1.15 * exact
    assert_close(need.labels, (need.labels_high - need.labels_low) / 3.92, exact, slack=1)


def test_its_interval_covers_the_closed_form(without_bounds):
    exact = np.ceil((norm.isf(0.002 / (1 - 2 * ndtr(-0.25))) / 0.25) ** 2)
    config = {"K": 2, "delta": 0.5, "target_excess": 0.002, "estimator": "plain", "nRep": 2000}
    rows = needed(**config, seed=list(range(40)))
    assert rows.eval(f"labels_low <= {exact} <= labels_high").sum() >= 36
    assert rows.eval(f"labels_low <= {0.75 * exact} <= labels_high").sum() < 10


def test_its_interval_allows_for_the_steps_in_votings_curve(without_bounds):
    deltas, l = np.linspace(0.5, 1.5, 11), np.arange(400)[:, None]
    votes = binom(l, ndtr(-deltas / 2))
    excess = (1 - 2 * ndtr(-deltas / 2)) * (votes.sf(l / 2) + votes.pmf(l / 2) / 2)
    rows = needed(K=2, delta=deltas, target_excess=0.001, methods="voting", nRep=20_000)
    exact = (excess > 0.001).sum(axis=0)
    assert np.sum((rows["labels_low"] <= exact) & (exact <= rows["labels_high"])) >= 10


@pytest.mark.parametrize(
    ("config", "fewest", "most"),
    [
        ({"delta": 3, "u": 300, "target_excess": 0.01, "methods": "pcssl"}, 6, 7),
        ({"delta": 2, "u": 1000, "target_excess": 0.025, "methods": "voting"}, 17, 23),
    ],
)
def test_a_plateau_just_under_the_target_does_not_hide_the_crossing(config, fewest, most):
    """Runs of 20,000 trials cross at l = 6 and 20, and level off at 0.0036 and 0.018."""
    (need,) = needed(K=3, **config, nRep=2000).itertuples()
    assert fewest <= need.labels <= most
    assert need.labels_low <= need.labels <= need.labels_high <= 2 * most
    assert need.last_l <= 1000


def test_an_interval_is_not_interpolated_across_a_wide_gap():
    l, excess = np.array([2, 2500, 2600]), np.array([0.1, 0.004, 0.001])
    wide, narrow = (search.read_crossing(l, excess, target) for target in (0.01, 0.0021))
    assert (wide.earliest, wide.latest, wide.is_sharp) == (3, 2500, False)
    assert (narrow.earliest, narrow.estimate, narrow.latest) == (2546, 2547, 2548)


# The quick form of benchmarks/check_plan.py: a model of each kind, and two targets for it.
TABLE = {"data": str(DATA / "clustered.csv"), "target": "kind"}
QUICK_GRID = [
    ({"K": 2, "delta": 3, "u": 100, "methods": "voting"}, [0.04, 0.02]),
    ({"data": "sklearn:iris", "learner": "kmeans", "fits": 4, "methods": "plurality"}, [0.1, 0.05]),
    (TABLE | {"memberships": ["p1", "p2", "p3", "p4"], "methods": "voting"}, [0.1, 0.03]),
    ({"K": 3, "delta": 2.5, "bias": 0.5, "methods": "pcssl"}, [0.07, 0.05]),
    ({"K": 3, "delta": 3, "label_noise": 0.2, "methods": "voting"}, [0.06, 0.02]),
    ({"K": 3, "delta": 1.5, "sampling": "per_region", "methods": "voting"}, [0.05, 0.02]),
]


def test_its_intervals_cover_the_crossings_of_a_longer_run():
    answers, crossings = [], []
    for model, targets in QUICK_GRID:
        trials = 4000 if "u" in model else 20_000
        excess = table(**model, l_max=40, nRep=trials, seed=1)["excess"]
        crossings += [np.flatnonzero(excess > target).max() + 1 for target in targets]
        answers.append(needed(**model, target_excess=targets, nRep=1000))
    answers, crossings = pd.concat(answers), np.array(crossings)
    low, high = answers["labels_low"], answers["labels_high"].fillna(np.inf)
    assert list(np.isfinite(high)) == [True] * 2 + [False] * 2 + [True] * 8  # four fits give none
    assert np.sum((low <= crossings) & (crossings <= high)) >= 11
    for wrong in (np.floor(crossings / 1.5), np.ceil(crossings * 1.5)):  # the negative control
        assert np.sum((low <= wrong) & (wrong <= high)) <= 4


def test_bounds_that_meet_answer_without_trials():
    (need,) = needed(components=[norm(0), norm(1)], target_excess=1e-12).itertuples()
    exact = np.ceil(4 * norm.isf(1e-12 / (1 - 2 * ndtr(-0.5))) ** 2)
    assert need.basis == "proved"
    assert need.labels == need.labels_low == need.labels_high == exact
    assert need.labels_necessary == need.labels_sufficient == exact
    assert np.isnan(need.trials)


def test_plan_gives_a_closed_interval_where_trials_cannot_see(cli):
    out = cli("plan", "--K", 100, "--delta", 1, "--excess", 1e-6, "--set", "methods=pcssl").out
    assert " ".join(out.splitlines()[-1].split()).startswith("pcssl at most 4303 4199 to 4303 ")


def test_the_bounds_enclose_what_trials_alone_find_and_bound_the_answer(request):
    config = {"priors": [0.5, 0.3, 0.2], "delta": 2, "target_excess": [0.02, 1e-8], "nRep": 2000}
    config |= {"methods": ["voting", "pcssl"]}
    rows = needed(**config)
    order = ["labels_necessary", "labels_low", "labels", "labels_high", "labels_sufficient"]
    assert np.all(np.diff(rows[order]) >= 0)
    request.getfixturevalue("without_bounds")
    alone = needed(**config)
    assert np.all(rows["labels_low"] <= alone["labels_high"])
    assert np.all(rows["labels_high"] >= alone["labels_low"])


def test_a_rule_without_a_cycle_bound_has_only_the_labels_necessary():
    methods = ["centroid", likeliest, "predictive", "noise_aware", "pcssl"]
    rows = needed(K=3, delta=1, target_excess=0.01, methods=methods, nRep=100)
    assert list(rows["labels_necessary"]) == [22] * 5
    assert list(rows["labels_sufficient"].fillna(0)) == [0, 0, 23, 23, 23]


@pytest.mark.parametrize(
    "setting",
    [
        {"K": 2, "delta": 3, "bias": 0.1},
        {"K": 2, "delta": 3, "u": 1000},
        {"K": 2, "delta": 3, "label_noise": 0.01},
        {"K": 2, "delta": 3, "sampling": "per_region"},
        TABLE | {"memberships": ["p1", "p2", "p3", "p4"]},
    ],
)
def test_nothing_is_proved_outside_the_theorems_setting(setting, monkeypatch):
    monkeypatch.setattr(search.Search, "run", lambda *_: Crossing(basis=Basis.LOWER_BOUND))
    rows = needed(**setting, target_excess=0.1)
    assert rows[["labels_necessary", "labels_sufficient"]].isna().all(axis=None)


@pytest.mark.parametrize("name", ["extrapolated", "bounds"])
def test_a_table_from_before_the_close_bounds_still_draws(cli, name):
    for path in (DATA / "format_5").glob(f"{name}.*"):
        shutil.copy(path, ".")
    assert cli("plot", f"{name}.csv").status == 0
    assert Path(f"{name}.png").exists()


@pytest.mark.parametrize(("estimator", "tolerance"), [("importance", 0.02), ("plain", 0.06)])
def test_it_follows_the_confusion_that_dominates_at_the_target(estimator, tolerance):
    rows = needed(**RAREST, methods=["voting", "pcssl"], estimator=estimator)
    assert list(rows["labels"]) == pytest.approx([381, 243], rel=tolerance)


def test_the_limits_under_a_bias():
    limits = [0.140866 + limit("pcssl", K=3, delta=2.5, bias=v) for v in range(6)]
    assert limits == pytest.approx([0.1409, 0.2757, 0.5160, 0.6400, 0.6647, 0.6666], abs=1e-4)


@pytest.mark.parametrize("method", ["pcssl", "voting", "supervised"])
@pytest.mark.parametrize(
    "model",
    [
        {"K": 3, "delta": 2.5, "bias": 0.5},
        {"K": 3, "delta": 2.5, "bias": 2.5},
        {"priors": [0.8, 0.15, 0.05], "delta": 3, "label_noise": 0.3, "sampling": "per_class"},
        {"priors": [0.8, 0.15, 0.05], "delta": 1.5, "sampling": "per_class"},
    ],
)
def test_each_rules_limit_is_where_its_curve_ends(method, model):
    rows = table(**model, l=4000, methods=method, nRep=100)
    slack = 1e-3 if method == "supervised" else 1e-6  # it closes in only as 1/l
    assert_close(rows["excess"], rows["stderr"], limit(method, **model), slack=slack)


def test_the_limit_for_finite_u_is_where_the_curve_ends():
    rows = table(K=3, delta=3, u=500, l=100, nRep=1000, methods="pcssl")
    spread = rows["stderr"] * np.sqrt(1000 / labels_needed.FEWEST_FITS)
    assert_close(rows["excess"], rows["stderr"], limit("pcssl", K=3, delta=3, u=500), spread)


def test_a_noisy_limit_puts_a_target_out_of_reach_only_if_its_interval_does(monkeypatch):
    """The limit is about 0.014, and its few fits leave that uncertain by a third."""
    monkeypatch.setattr(search.Search, "run", lambda *_, **__: Crossing(basis=Basis.LOWER_BOUND))
    rows = needed(K=3, delta=3, u=100, target_excess=[0.002, 0.012], seed=[0, 1, 2])
    assert list(rows["basis"] == "unreachable") == list(rows["target_excess"] == 0.002)
    assert (rows["limit"] > 0.012).any()
    assert np.all((rows["limit_low"] < 0.014) & (rows["limit_high"] > 0.014))


@pytest.mark.parametrize(("true", "is_known"), [(cauchy, False), (laplace, True)])
def test_a_limit_that_rests_on_no_mean_is_left_empty(true, is_known):
    found = limit("pcssl", components=[true(0), true(3)], learnt=[norm(0), norm(3)])
    assert (found is not None) == is_known


def test_a_huge_u_puts_no_target_out_of_reach():
    rows = needed(priors=[0.8, 0.2], delta=1, u=1e9, target_excess=0.01, nRep=1000)
    assert list(rows["basis"]) == ["simulated"]
    assert rows["limit"][0] < 1e-6


@pytest.mark.parametrize(
    "config",
    [
        {"K": 3, "delta": 2.5, "bias": 2.5, "target_excess": 0.42, "methods": [likeliest]},
        {"priors": [0.99, 0.01], "components": [norm(0), norm(1)], "target_excess": 0.1}
        | {"methods": "supervised"},
        {"priors": [0.9, 0.05, 0.05], "delta": 0.5, "label_noise": 0.3, "target_excess": 0.55}
        | {"sampling": "per_region", "methods": "centroid"},
    ],
)
def test_a_curve_that_dips_under_the_target_and_rises_again_has_not_reached_it(config, monkeypatch):
    monkeypatch.setattr(search, "MOST_COARSE_WORK", search.MOST_COARSE_WORK / 4)
    (need,) = needed(**config, nRep=50).itertuples()
    assert need.basis == "lower bound"
    assert need.last_excess > config["target_excess"]


@pytest.mark.parametrize("priors", [[0.1, 0.9], [0.9, 0.1]])
def test_no_limit_is_claimed_where_assignments_tie_for_ever(priors):
    assert limit("voting", priors=priors, delta=2, bias=50, sampling="per_class") is None


def test_noise_and_sampling_change_the_answer():
    rows = needed(K=4, delta=8, target_excess=0.01, label_noise=[0, 0.5], methods="voting")
    assert rows["labels_high"][0] < rows["labels_low"][1] / 3
    assert needed(K=4, delta=8, target_excess=0.01, sampling="per_region")["labels"][0] == 3


def test_the_supervised_rule_knows_its_limit():
    model = {"priors": [0.99, 0.01], "delta": 1}
    (need,) = needed(**model, target_excess=0.1, methods="supervised").itertuples()
    assert need.basis == "unreachable"
    assert need.limit == pytest.approx(ndtr(-0.5) - need.bayes_error)


def test_no_trials_are_advised_for_a_curve_that_stays_far_above_the_target(cli, monkeypatch):
    monkeypatch.setattr(search, "MOST_COARSE_WORK", 5e7)
    command = ["plan", "--priors", "0.8,0.2", "--delta", 1, "--excess", 0.01]
    out = cli(*command, "--set", "methods=supervised", "--set", "sampling=per_region").out
    assert "the excess is still" in out
    assert "nRep" not in out


def test_the_experiment_resumes_and_gives_the_same_bytes(cli):
    Path("x.yaml").write_text("experiment: labels_needed\nK: 2\ndelta: [1, 2]\ntarget_excess: 0.01")
    assert cli("run", "x.yaml", "--jobs", 1).status == 0
    first = Path("figures/x.csv").read_bytes()
    assert "checkpoints" in cli("run", "figures/x.json").err
    assert Path("figures/x.csv").read_bytes() == first
    printed = cli("plan", "x.yaml", "--set", "methods=pcssl", "--delta", 1).out.splitlines()[-1]
    assert int(printed.split()[1]) == pd.read_csv("figures/x.csv")["labels"][1]


def test_plan_takes_a_list_of_targets(cli):
    out = cli("plan", "--priors", "0.5,0.5", "--delta", 2, "--excess", "0.01,0.001").out
    assert "l_K = 1" in out
    answers = [line.split()[1] for line in out.splitlines() if line.startswith("pcssl")]
    assert answers == ["5", "9"]  # exactly 4.75 and 8.86


def test_plan_says_what_cannot_be_reached(cli):
    result = cli("plan", "--K", 3, "--delta", 2.5, "--bias", "0,1,2", "--error", "0.1")
    assert "no rule beats the Bayes error" in result.out
    assert "an error of 0.2757" in result.out


def test_plan_passes_on_the_notes_of_a_run(cli, monkeypatch):
    def stubborn(*arguments, learn=finite_u.learn_models):
        learnt, unconverged = learn(*arguments)
        return learnt, np.ones_like(unconverged)

    monkeypatch.setattr("sslmc_cli.stage1.finite_u.learn_models", stubborn)
    result = cli(
        "plan", "--priors", "0.33,0.33,0.33", "--delta", 4, "--set", "u=50", "--excess", 1e-9
    )
    assert "EM did not converge" in result.err
    assert "priors sum to 0.99" in result.err


def test_plan_takes_its_own_advice(cli):
    command = ["plan", "--K", 2, "--delta", 4, "--excess", 1e-5, "--set", "label_noise=0.01"]
    command += ["--set", "methods=voting"]
    first = cli(*command, "--set", "nRep=20000").out.splitlines()[-1].split()
    assert first[1:3] == ["at", "least"]
    assert "trials" in cli(*command, *first[-2:]).out


def test_plan_reads_a_config_of_curves(cli):
    result = cli("plan", ROOT / "configs/fig5.yaml", "--excess", 0.1, "--set", "nrep=50")
    assert result.out.count("from 50 trials") == 4
    assert result.out.count("from the bounds") == 2  # at δ = 5 they meet
    assert "ignores the config's l_max, which" in result.err


def test_plan_states_its_question_and_doubts_a_chance_that_looks_like_a_confidence(cli):
    model = ("--priors", "0.7,0.3", "--delta", 2, "--set", "nRep=100")
    result = cli("plan", *model, "--excess", 0.05, "--chance", 0.95)
    assert result.out.startswith("K = 2, δ = 2, priors = 0.7 0.3, target_excess = 0.05, chance =")
    assert "to reach it 95% of the time, give 0.05" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--K", 1, "--delta", 1, "--excess", 0.01], "--K: must be"),
        (["--K", 3, "--delta", 1], "give a target"),
        (["--K", 3, "--excess", 0.1], "give the distance between the means"),
        (["--K", 3, "--delta", 1, "--excess", 0.1, "--set", "title=x"], "draws no figure"),
        (["--K", 3, "--delta", 1, "--excess", "0,01"], "--excess"),
        (["--K", 3, "--delta", 1, "--error", 2], "--error: 2 is past"),
        ([ROOT / "configs/fig3.yaml", "--excess", 0.1], "not disjoint"),
    ],
)
def test_plan_refuses(cli, arguments, message):
    result = cli("plan", *arguments)
    assert result.status == 2
    assert message in result.err


def test_a_known_limit_does_not_vouch_for_the_first_crossing():
    """One row is sure and wrong, so the excess is low at first, and 0.19 at l = 1000."""
    config = {"experiment": "labels_needed", "data": str(DATA / "hump.csv"), "target": "kind"}
    config |= {"memberships": ["p0", "p1"], "methods": "pcssl", "target_excess": 0.02}
    with pytest.warns(UserWarning, match="may rise again|only a lower bound is known"):
        rows = sslmc_cli.run(config).table
    assert 1000 < rows["labels_low"][0] < 25_000
