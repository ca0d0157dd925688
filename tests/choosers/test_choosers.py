"""Labels that are chosen one at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import entr, softmax
from support import DATA, assert_close, assert_same_curves, table

import sslmc_cli
from sslmc_cli.choosers.least_sure import least_sure_region
from sslmc_cli.errors import InputError, RuleError

INFORMATIVE = pd.read_csv(DATA / "informative.csv")
STOPPING = pd.read_csv(DATA / "stopping.csv")
TREES = {"data": str(DATA / "clustered.csv"), "target": "kind"}
FOUR_GAUSSIANS = {**TREES, "memberships": ["p1", "p2", "p3", "p4"]}


def most_telling(noise):
    def telling(sets, pool):
        P = sslmc_cli.match_posterior(sets.log_joint, sets.labels, label_noise=noise)
        shares = softmax(pool.log_joint, axis=-1)
        q = (1 - noise) * shares + noise * (1 - shares) / (sets.K - 1)
        return (entr(q @ P.swapaxes(1, 2)) - entr(q)).sum(axis=-1).argmax(axis=-1)

    return telling


def first(sets, pool):
    return np.zeros(len(pool.x), int)


@pytest.mark.parametrize(("setting", "known"), list(INFORMATIVE.groupby(["delta", "label_noise"])))
def test_informative_agrees_with_an_independent_simulation(setting, known):
    delta, noise = setting
    config = {"methods": list(known["method"].unique()), "l": list(known["l"].unique())}
    config |= {"K": 4, "delta": delta, "label_noise": noise, "nRep": 1500}
    rows = table(**config, sampling="informative")
    assert_close(rows["error"], rows["stderr"], known["error"], known["stderr"], slack=5e-4)
    rows = table(**config, sampling="per_region")
    with pytest.raises(AssertionError):
        assert_close(rows["error"], rows["stderr"], known["error"], known["stderr"], slack=5e-4)


@pytest.mark.parametrize(("K", "noise"), [(3, 0), (5, 0.15)])
def test_informative_is_a_few_lines_of_match_posterior(K, noise):
    """On the same pools, so to rounding."""
    config = {"K": K, "delta": 1, "label_noise": noise, "l_max": 8, "nRep": 200, "pool": 20}
    built_in, users = (table(**config, sampling=s) for s in ("informative", most_telling(noise)))
    assert users["error"] == pytest.approx(built_in["error"], abs=1e-3)
    assert set(users["sampling"]) == {"telling"}


@pytest.mark.parametrize("sampling", [first, "informative"])
def test_without_a_choice_the_labels_are_random(sampling):
    config = {"priors": [0.5, 0.3, 0.2], "delta": 1.5, "l": [1, 6], "nRep": 4000}
    assert_same_curves(table(**config, sampling=sampling, pool=1), table(**config, seed=1))


def test_least_sure_asks_where_a_plain_search_of_the_given_labels_would():
    seen = []

    def watch(sets):
        seen.append((sets.labels, sets.log_joint.argmax(axis=-1)))
        return np.zeros((len(sets.labels), 8), int)

    memberships = [f"q{j}" for j in range(1, 9)]
    config = {"sampling": "least_sure", "label_noise": 0.3, "l": 40, "nRep": 30}
    table(**TREES, **config, memberships=memberships, methods=[watch])
    sizes = np.bincount(pd.read_csv(TREES["data"])[memberships].to_numpy().argmax(axis=1))
    for labels, regions in zip(*seen[0], strict=True):
        votes = np.zeros((4, 8), int)
        for label, region in zip(labels, regions, strict=True):
            second, top = np.sort(votes, axis=0)[-2:]
            keys = list(zip(top - second, -sizes, strict=True))
            assert keys[region] == min(keys)
            votes[label, region] += 1


def test_of_equal_regions_least_sure_takes_any_but_an_empty_one():
    sizes, trials = np.array([[0.3], [0], [0.3], [0.1], [0.3]]), 6000
    asked = least_sure_region(np.zeros((2, 5, trials)), sizes, np.random.default_rng(0))
    shares = np.bincount(asked) / trials
    assert_close(shares, np.sqrt(shares * (1 - shares) / trials), [1 / 3, 0, 1 / 3, 0, 1 / 3])


def test_a_chooser_sees_wrong_labels_and_not_the_truth():
    calls = []

    def watch(sets, pool):
        calls.append(sets)
        assert set(vars(pool)) == {"x", "log_joint"}
        assert (pool.x.shape, pool.log_joint.shape) == ((2000, 7), (2000, 7, 3))
        return pool.x.argmin(axis=1)

    table(K=3, delta=40, label_noise=0.25, sampling=watch, pool=7, l=3, nRep=2000)
    assert [sets.labels.shape[1] for sets in calls] == [0, 1, 2]
    labels, regions = calls[2].labels, calls[2].log_joint.argmax(axis=-1)
    assert_close((labels[:, 0] == regions[:, 0]).mean(), 0.011, 1 / 3)
    is_one_class = regions[:, 0] == regions[:, 1]
    agree = (labels[:, 0] == labels[:, 1])[is_one_class].mean()
    assert_close(agree, 0.012, 0.75**2 + 0.25**2 / 2)


@pytest.mark.parametrize(
    ("chooser", "message"),
    [
        (lambda sets, pool: 1 / 0, "failed at l = 0"),
        (lambda sets, pool: 0, r"returned 0, not \[trial\]"),
        (lambda sets, pool: np.full(len(pool.x), 100), "not a place in the pool from 0 to 99"),
    ],
)
def test_a_choosers_mistake_is_named(chooser, message):
    with pytest.raises(RuleError, match=message):
        table(K=3, delta=1, l=2, nRep=5, sampling=chooser)


def test_a_users_function_wins_over_a_later_built_in():
    def informative(sets, pool):
        return first(sets, pool)

    def plurality(sets):
        return np.zeros((len(sets.labels), 3), int)

    config = {"K": 3, "delta": 3, "l": 4, "nRep": 50}
    assert table(**config, sampling=informative)["error"] == pytest.approx(
        table(**config, sampling=first)["error"]
    )
    assert table(**config, methods=[plurality])["error"] == pytest.approx(2 / 3)


IN_THE_PLANE = [{"family": "multivariate_normal", "mean": [2 * j, j % 2]} for j in range(3)]
MODELS = {
    "plane": {"components": IN_THE_PLANE},
    "counts": {"components": [{"family": "poisson", "mu": mu} for mu in (1, 4, 9)]},
    "biased": {"K": 3, "delta": 2, "bias": 0.3},
    "finite u": {"K": 3, "delta": 3, "u": 100},
    "learner": {"components": IN_THE_PLANE, "learner": "gaussian", "u": 300, "fits": 2},
}


@pytest.mark.parametrize("model", MODELS)
def test_choosers_compose_with_every_model(model):
    config = MODELS[model] | {"l": 4, "nRep": 300, "methods": "pcssl", "pool": 20}
    random, *chosen = table(**config, sampling=["random", "least_sure", "informative"])["excess"]
    assert max(chosen) < random
    stopped = table(**MODELS[model], experiment="stopping", nRep=60, sampling="least_sure")
    assert 2 <= stopped["labels"][0] < 15


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"K": 13, "delta": 1, "l": 1, "sampling": "informative"},
            "K ≤ 12; use least_sure instead",
        ),
        ({"K": 13, "delta": 1, "experiment": "stopping"}, "stopping needs K ≤ 12"),
        ({**TREES, "memberships": "cluster", "experiment": "stopping"}, "as many clusters as"),
        ({"K": 3, "delta": 1, "l": 1, "experiment": "stopping"}, "l_max caps the labels"),
        (
            {"K": 3, "delta": 1, "l": 1, "sampling": "least_sure", "estimator": "importance"},
            "does not support sampling: least_sure",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(config, message):
    with pytest.raises(InputError, match=message):
        table(**config)


@pytest.mark.parametrize("asked", [{"l": 1, "sampling": "informative"}, {"experiment": "stopping"}])
@pytest.mark.parametrize("model", [FOUR_GAUSSIANS, MODELS["biased"]])
def test_a_model_that_is_not_the_truth_earns_a_note(model, asked, recwarn):
    sslmc_cli.run(model | asked | {"nRep": 5})
    assert sum("least_sure" in str(note.message) for note in recwarn) == 1
    recwarn.clear()
    sslmc_cli.run({"K": 3, "delta": 2, "nRep": 5} | asked)
    assert not any("least_sure" in str(note.message) for note in recwarn)


@pytest.mark.parametrize("known", STOPPING.to_dict("records"), ids=lambda row: row["sampling"])
def test_stopping_agrees_with_an_independent_simulation(known):
    keys = ("K", "delta", "label_noise", "sampling", "confidence", "l_max")
    rows = table(**{key: known[key] for key in keys}, experiment="stopping", nRep=3000)
    for key in ("labels", "mismatch", "error"):
        stderr = "stderr" if key == "error" else f"{key}_stderr"
        assert_close(rows[key], rows[stderr], known[key], known[stderr])
    assert rows["capped"] == 0


@pytest.mark.parametrize("sampling", ["per_class", "per_region", "least_sure", first])
def test_under_the_true_model_the_promise_is_kept(sampling):
    config = {"priors": [0.5, 0.3, 0.2], "delta": 1.5, "label_noise": 0.1, "confidence": 0.8}
    rows = table(**config, experiment="stopping", sampling=sampling, nRep=2000)
    assert 0.05 < rows["mismatch"][0] < 0.2 + 3 * rows["mismatch_stderr"][0]


def test_each_confidence_of_a_sweep_has_trials_of_its_own():
    config = {"experiment": "stopping", "K": 3, "delta": 1, "nRep": 200}
    swept = table(**config, confidence=[0.6, 0.99])["labels"]
    assert list(swept) == [
        table(**config, confidence=confidence)["labels"][0] for confidence in (0.6, 0.99)
    ]
    assert swept[1] > 2 * swept[0]


def test_on_real_clusters_the_posterior_promises_nothing():
    rows = table(**FOUR_GAUSSIANS, experiment="stopping", sampling="informative", nRep=300)
    assert rows["mismatch"][0] > 0.5


def test_a_trial_that_has_stopped_is_asked_nothing_more():
    asked = []

    def counting(sets, pool):
        asked.append(len(pool.x))
        return first(sets, pool)

    config = {"K": 3, "delta": 1, "l_max": 15, "nRep": 400, "pool": 1}
    rows = table(**config, experiment="stopping", sampling=counting)
    assert sum(asked) == pytest.approx(400 * rows["labels"][0])
    assert 0 < 400 * rows["capped"][0] <= asked[-1] < 400
