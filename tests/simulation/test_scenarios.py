"""Noisy labels, chosen labels, the rules beyond the paper's two, and mismatch."""

from math import factorial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr
from support import DATA, assert_close, assert_same_curves, likeliest, majority, table

from sslmc_cli.errors import InputError
from sslmc_cli.pipeline import load
from sslmc_cli.result_table import where
from sslmc_cli.rules import RULES
from sslmc_cli.simulation.labelling import Labelling

REFERENCE = pd.read_csv(DATA / "scenarios.csv")
SETTINGS = ["K", "delta", "label_noise", "sampling"]
TRIALS = 15_000


def assert_matches_reference(expected, **changes):
    methods = [majority if name == "majority" else name for name in expected["method"].unique()]
    config = {key: expected[key].iloc[0] for key in SETTINGS} | changes
    ours = table(**config, l=expected["l"].unique(), methods=methods, mismatch=True, nRep=TRIALS)
    both = expected.merge(pd.DataFrame(ours), on=["method", "l"], suffixes=("", "_ours"))
    assert len(both) == len(expected)
    slack = 1e-5 + 3 / TRIALS  # the standard error is unreliable where only a few trials fail
    assert_close(both["error_ours"], both["stderr_ours"], both["error"], both["stderr"], slack)
    assert both.query("method == 'supervised'")["mismatch_ours"].isna().all()
    both = both.dropna(subset="mismatch")
    columns = ("mismatch_ours", "mismatch_stderr_ours", "mismatch", "mismatch_stderr")
    assert_close(*(both[column] for column in columns), slack)


@pytest.mark.parametrize("case", list(REFERENCE.groupby(SETTINGS).groups), ids=str)
def test_reference_scenarios(case):
    assert_matches_reference(REFERENCE.groupby(SETTINGS).get_group(case))


def test_random_ties_match_the_reference_too():
    assert_matches_reference(REFERENCE.query("delta == 1 and label_noise > 0"), ties="random")


@pytest.mark.parametrize("change", [{"label_noise": 0.02}, {"sampling": "per_class"}])
def test_the_reference_check_fails_for_another_source(change):
    with pytest.raises(AssertionError, match="tolerance"):
        assert_matches_reference(
            REFERENCE.query("delta == 2.5 and sampling == 'per_region'"), **change
        )


@pytest.mark.parametrize("sampling", ["per_class", "per_region"])
@pytest.mark.parametrize(
    "model",
    [
        {"K": 100, "delta": 40},
        {"components": [stats.uniform(2 * i) for i in range(4)]},
        {"components": [stats.randint(3 * i, 3 * i + 2) for i in range(3)]},
        {"components": [stats.multivariate_normal([40 * i, 0]) for i in range(3)]},
        {"priors": [1e-12, 1e-12, 1 - 2e-12], "delta": 40},
    ],
)
def test_with_disjoint_components_all_but_one_chosen_label_name_every_class(model, sampling):
    K = load(model | {"l": 0}).cases[0].K
    methods = ["pcssl", "voting", "noise_aware", "centroid"]
    rows = table(
        **model, sampling=sampling, l=[K - 2, K - 1], methods=methods, mismatch=True, nRep=200
    )
    assert where(rows, l=K - 1)["error"].max() < 1e-12
    assert not where(rows, l=K - 1)["mismatch"].any()
    short = where(rows, l=K - 2)
    assert_close(short["mismatch"], short["mismatch_stderr"], 0.5)


def labelled(trials, **config):
    scenario, rng = load(config).cases[0].scenario, np.random.default_rng(0)
    stage1 = scenario.learner.learn(scenario.truth, rng, trials)
    labelling = Labelling(
        scenario.chooser, scenario.annotator, scenario.block_context(stage1, trials), rng
    )
    batches = list(labelling.batches(np.array(scenario.measurements.ls)))
    return stage1, *(np.concatenate([getattr(b, key) for b in batches]) for key in ("classes", "x"))


@pytest.mark.parametrize("u", ["inf", 300])
def test_rounds_pass_over_empty_regions(u):
    config = {"priors": [0.49, 0.02, 0.49], "delta": 1, "u": u, "sampling": "per_region", "l": 12}
    stage1, _, x = labelled(60, **config)
    regions = stage1.matching.log_joint(x).argmax(axis=0)
    filled = np.broadcast_to(stage1.true.region_mass(stage1.matching).sum(axis=0).T > 0, (60, 3))
    assert not filled.all()
    for trial_regions, is_filled in zip(regions.T, filled, strict=True):
        rounds = np.sort(trial_regions.reshape(-1, is_filled.sum()))
        assert (rounds == np.flatnonzero(is_filled)).all()


def test_noise_changes_the_labels_alone_and_evenly():
    _, clean, x = labelled(5000, K=4, delta=1, l=10)
    _, noisy, same_x = labelled(5000, K=4, delta=1, l=10, label_noise=0.3)
    assert (x == same_x).all()
    shifts = np.bincount(((noisy.astype(int) - clean) % 4).ravel()) / clean.size
    assert_close(shifts, np.sqrt(0.21 / clean.size), [0.7, 0.1, 0.1, 0.1])


def test_noisy_votes_against_the_binomial():
    l, wrong = np.array([1, 5, 21]), 0.2 * ndtr(1) + 0.8 * ndtr(-1)
    rows = table(K=2, delta=2, label_noise=0.2, l=l, methods="voting", mismatch=True)
    assert_close(rows["mismatch"], rows["mismatch_stderr"], stats.binom.sf(l // 2, l, wrong))


def test_without_noise_the_noise_aware_rule_is_pcssl():
    assert not table(K=5, delta=1, l_max=9, methods="noise_aware", nRep=500)["gap"].any()


def test_mismatch_changes_no_other_column():
    config = {"K": 5, "delta": 1, "l": [0, 3], "methods": list(RULES), "nRep": 300}
    off, on = table(**config), table(**config, mismatch=True)
    added = ["mismatch", "mismatch_stderr", "mismatch_low", "mismatch_high"]
    assert list(on) == [*list(off)[:-1], *added, "case"]
    assert all(np.array_equal(off[key], on[key]) for key in off)
    blind = dict(zip(RULES, where(on, l=0)["mismatch"], strict=True))
    assert blind["voting"] == pytest.approx(1 - 1 / factorial(5))
    assert np.isnan([blind["predictive"], blind["supervised"]]).all()


@pytest.mark.parametrize(
    "components",
    [
        [stats.gamma(2), stats.norm(4), stats.t(3, 6)],
        [stats.poisson(1), stats.poisson(3), stats.binom(8, 0.6)],
        [stats.multivariate_normal([i, 0, -i], 1 + i) for i in range(3)],
    ],
    ids=["exact", "discrete", "space"],
)
def test_the_supervised_rule_against_counting_its_errors(components):
    priors, l, trials, rng = [0.5, 0.3, 0.2], 5, 60_000, np.random.default_rng(0)
    classes = rng.choice(3, (trials, l + 1), p=priors)
    points = np.array(
        [component.rvs(size=classes.shape, random_state=rng) for component in components], float
    )
    x = np.take_along_axis(points.reshape(3, trials, l + 1, -1), classes[None, ..., None], 0)[0]
    member = np.eye(3)[classes[:, :l]]
    with np.errstate(invalid="ignore"):
        means = np.einsum("tnc,tnd->tcd", member, x[:, :l]) / member.sum(axis=1)[..., None]
    distance = np.nan_to_num(np.linalg.norm(means - x[:, l:], axis=-1), nan=np.inf)
    missed = (distance + 1e-9 * rng.random(distance.shape)).argmin(axis=1) != classes[:, l]
    rows = table(components=components, priors=priors, l=l, methods="supervised")
    assert_close(rows["error"], rows["stderr"], missed.mean(), missed.std() / trials**0.5)


def test_the_new_rules_do_not_depend_on_the_units_or_the_form_of_the_model():
    config = {"l": [2, 9], "methods": ["centroid", "noise_aware", "supervised"], "nRep": 4000}
    config |= {"label_noise": 0.1, "sampling": "per_region"}
    tiny = [stats.norm(2e-20 * i, 1e-20) for i in range(3)]
    assert_same_curves(table(K=3, delta=2, **config), table(components=tiny, **config))


def test_everything_goes_with_a_finite_u():
    config = {"K": 3, "delta": 4, "l": [2, 7], "label_noise": 0.1, "sampling": "per_region"}
    config |= {"methods": ["noise_aware", "centroid", "supervised", majority], "nRep": 500}
    assert_same_curves(table(**config, u=1e8), table(**config, seed=1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_noise": "2/3"}, r"label_noise: must be below \(K − 1\)/K"),
        ({"label_noise": -0.1}, "label_noise: must be at least 0"),
        ({"label_noise": 0.1, "estimator": "importance"}, "does not support label_noise"),
        ({"sampling": "per class", "estimator": "importance"}, "support sampling: per_class"),
        ({"mismatch": True, "estimator": "importance"}, "does not support mismatch"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        load({"K": 3, "delta": 1, "l": 1} | settings)


def test_the_predictive_rule_keeps_its_gain_in_six_dimensions():
    components = [stats.multivariate_normal(0.4 * axis) for axis in np.eye(6)]
    rows = table(components=components, l=200, methods="predictive", nRep=5000)
    assert_close(rows["gap"], rows["gap_stderr"], -0.0010, 0.00005)
    with pytest.raises(AssertionError):  # as decided by cell
        assert_close(rows["gap"], rows["gap_stderr"], -0.00038)


@pytest.mark.parametrize("ties", ["average", "random"])
@pytest.mark.parametrize("order", [[1, 0], [1, 2, 0]])
def test_mismatch_is_measured_from_the_best_naming_of_learnt_components(order, ties):
    config = {"K": len(order), "delta": 2, "l": [2, 60], "nRep": 2000, "mismatch": True}
    config |= {"ties": ties, "methods": ["pcssl", "voting", likeliest]}
    in_order, shuffled = (
        table(**config, learnt=[{"family": "norm", "loc": 2 * i} for i in listing])
        for listing in (sorted(order), order)
    )
    assert where(shuffled, l=60)["mismatch"].max() < 0.01
    assert where(shuffled, l=2)["mismatch"].min() > 0.03
    stderrs = shuffled["mismatch_stderr"], in_order["mismatch_stderr"]
    assert_close(shuffled["mismatch"], stderrs[0], in_order["mismatch"], stderrs[1])
