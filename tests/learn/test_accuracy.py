"""What the estimator says of its own accuracy."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest
from sklearn.datasets import make_blobs

from sslmc_cli.labelling.suggest import suggest_rows
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.accuracy import (
    MISFIT,
    NOT_RANDOM,
    Validation,
    accuracy_interval,
    cross_validate,
    judge,
    lowest_share,
)


def fit(X, truth, count, **options):
    y = np.where(np.arange(len(truth)) < count, truth, -1)
    model = PCSSLClassifier(random_state=0, **options).fit(X, y)
    return model, np.mean((model.transduction_ == truth)[count:])


def test_the_bound_is_clopper_and_pearsons_and_wider_for_few_rows():
    exact = binomtest(17, 20).proportion_ci().low
    assert lowest_share(17, 20, 10**6) == pytest.approx(exact)
    assert lowest_share(17, 20, 50_000) == pytest.approx(exact, abs=1e-3)
    assert lowest_share(17, 20, 10) < exact - 0.1


def test_no_label_is_seen_by_the_fit_that_predicts_it():
    labels, held_out = np.arange(25) % 3, []

    def predict(kept, held):
        assert sorted([*kept, *held]) == list(range(25))
        held_out.extend(held)
        return np.eye(3)[np.zeros(len(held), int)]

    check = cross_validate(labels, np.ones(25, bool), predict, np.random.default_rng(0))
    assert sorted(held_out) == list(range(25))
    assert check.right.tolist() == (labels == 0).tolist()


@pytest.mark.parametrize(("rule", "runs"), [("centroid", 40), ("robust", 12)])
def test_the_interval_covers_the_truth(rule, runs):
    covered = misplaced = 0
    for seed in range(runs):
        X, truth = make_blobs(120, centers=[(0, 0), (2, 0)], random_state=seed)
        model, accuracy = fit(X, truth, 30, rule=rule)
        low, high = model.accuracy_interval_
        covered += low <= accuracy <= high
        misplaced += low <= accuracy - 0.35 <= high  # the control
    assert binomtest(int(covered), runs, 0.95, "less").pvalue > 0.01
    assert binomtest(int(misplaced), runs, 0.95, "less").pvalue < 0.01


def test_all_labels_teach_but_only_the_random_ones_are_held_out():
    labels, at_random, held_out = np.arange(25) % 3, np.arange(25) % 2 == 0, []

    def predict(kept, held):
        assert sorted([*kept, *held]) == list(range(25))
        held_out.extend(held)
        return np.eye(3)[labels[held]]

    check = cross_validate(labels, at_random, predict, np.random.default_rng(0))
    assert sorted(held_out) == list(range(0, 25, 2))
    assert check.labels.tolist() == labels[at_random].tolist()


def test_typical_rows_teach_the_same_but_cannot_vouch():
    X, truth = make_blobs(100, centers=[(0, 0), (9, 9)], random_state=0)
    y, at_random = np.full(100, -1), np.zeros(100, bool)
    rows = suggest_rows(X, y >= 0, 25)[0]
    y[rows] = truth[rows]
    trusting = PCSSLClassifier(random_state=0).fit(X, y, y >= 0)
    assert NOT_RANDOM in PCSSLClassifier(random_state=0).fit(X, y).verdict_reason_
    told = PCSSLClassifier(random_state=0).fit(X, y, at_random)
    assert (trusting.verdict_, told.verdict_) == ("consistent", "unverified")
    assert told.verdict_reason_.endswith("labels on random rows, not 0")
    assert told.accuracy_interval_ == (0, 1)
    np.testing.assert_array_equal(told.label_distributions_, trusting.label_distributions_)


def test_doubtful_rows_do_not_speak_against_clusters_that_random_rows_bear_out():
    X, truth = make_blobs(900, centers=[(0, 0), (4, 0)], random_state=0)
    at_random, y = np.arange(900) < 60, truth.copy()
    y[~at_random & (truth == (X[:, 0] > 2))] = -1  # only those on the wrong side are left
    model = PCSSLClassifier(random_state=0, rule="centroid")
    assert model.fit(X, y, at_random).verdict_ == "consistent"
    assert "the clusters fit poorly" in model.fit(X, y).verdict_reason_


@pytest.mark.parametrize("at_random", [[0, 1], np.arange(10), np.ones(9, bool)])
def test_at_random_is_a_mask_of_the_rows(at_random):
    with pytest.raises(ValueError, match="True or False for each of the 10 rows"):
        PCSSLClassifier().fit(np.eye(10), np.arange(10) % 2, at_random)


def test_the_interval_covers_the_truth_in_a_loop_that_mixes_rows():
    """Typical rows, then random ones, then those of which the model is least sure."""
    runs, covered, covered_if_not_told, covered_if_misled = 20, 0, 0, 0
    for seed in range(runs):
        X, truth = make_blobs(400, centers=[(0, 0), (3.5, 0)], random_state=seed)
        rng, model = np.random.default_rng(seed), PCSSLClassifier([0, 1], seed, rule="centroid")
        known, at_random = np.zeros((2, 400), bool)
        known[suggest_rows(X, known, 4, seed)[0]] = True
        at_random[rng.choice(np.flatnonzero(~known), 30, replace=False)] = True
        known |= at_random
        belief = model.fit(X, np.where(known, truth, -1)).label_distributions_.max(axis=1)
        known[belief.argsort()[:50]] = True
        y = np.where(known, truth, -1)

        low, high = model.fit(X, y, at_random).accuracy_interval_
        accuracy = np.mean((model.transduction_ == truth)[~known])
        covered += low <= accuracy <= high
        low, high = model.fit(X, y).accuracy_interval_
        covered_if_not_told += low <= accuracy <= high
        low, high = model.fit(X, y, known).accuracy_interval_
        covered_if_misled += low <= accuracy <= high
    assert binomtest(int(covered), runs, 0.95, "less").pvalue > 0.01
    assert binomtest(int(covered_if_not_told), runs, 0.95, "less").pvalue > 0.01
    assert binomtest(int(covered_if_misled), runs, 0.95, "less").pvalue < 0.01


def test_it_is_the_predictions_that_are_judged_and_not_the_clusters():
    X, blob = make_blobs(200, centers=[(0, 0), (0, 6), (6, 6), (6, 0)], random_state=0)
    model, accuracy = fit(X, blob % 2, 50)
    assert model.verdict_ == "consistent"
    assert "the clusters fit poorly" in model.verdict_reason_
    assert 0.8 < model.accuracy_interval_[0] < accuracy


def test_labels_that_mean_nothing_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    model, accuracy = fit(rng.normal(size=(150, 30)), rng.integers(2, size=150), 40)
    assert model.accuracy_interval_[0] < accuracy < model.accuracy_interval_[1]
    assert model._fitted.model.check.right.mean() < 0.8  # 0.5, with a deviation of 0.11


def test_few_labels_give_a_wide_interval_and_cannot_vouch():
    X, truth = make_blobs(100, centers=[(0, 0), (9, 9)], random_state=0)
    assert fit(X, truth, 1, classes=[0, 1])[0].accuracy_interval_ == (0, 1)
    model, accuracy = fit(X, truth, 10)
    assert (accuracy, model.verdict_) == (1, "unverified")
    assert model.accuracy_interval_[0] < 0.7


def test_a_class_that_lost_its_only_label_does_not_lower_the_upper_end():
    check = Validation(np.arange(50), right=np.zeros(50, bool), alone=np.ones(50, bool))
    assert accuracy_interval(check, 1000, 0) == (0, 1)


def verdict_of(labels, right, alone=False):
    check = Validation(labels, right, np.full(len(labels), alone))
    return judge(check, np.array(["a", "b"]), len(labels), 0.5, 0, "a misfit")


@pytest.mark.parametrize(("accuracy", "least", "most"), [(0.85, 0, 0.1), (0.6, 0.5, 1)])
def test_twenty_labels_warn_of_poor_predictions_and_seldom_of_good_ones(accuracy, least, most):
    chances = binom.pmf(np.arange(21), 20, accuracy)
    warns = [verdict_of(np.arange(20) % 2, np.arange(20) < n)[0] == MISFIT for n in range(21)]
    assert least < chances[warns].sum() < most


def test_a_missed_class_speaks_against_the_predictions_but_a_lone_label_does_not():
    labels = np.array([0] * 55 + [1] * 5)
    assert verdict_of(labels, labels == 0) == (
        MISFIT,
        "only 0 of 5 labels of b are predicted correctly when held out",
    )
    assert verdict_of(labels, labels == 9, alone=True)[0] == "unverified"


def test_the_verdict_asks_for_more_than_guessing_the_commonest_class():
    labels = np.array([0] * 57 + [1] * 3)
    check = Validation(labels, np.ones(60, bool), np.zeros(60, bool))
    names = np.array(["common", "rare"])
    assert "always predicting common" in judge(check, names, 60, 0.93, 0, None)[1]
    assert judge(check, names, 60, 0.96, 0, None)[0] == "consistent"


@pytest.mark.parametrize("far", [0, 15, 200])
def test_a_group_far_from_every_label_is_found(far):
    X, truth = make_blobs(90, centers=[(0, 0), (8, 0)], random_state=0)
    X = np.vstack([X, [[-40, 30]], np.random.default_rng(0).normal(60, 1, (far, 2))])
    model, _ = fit(X, np.resize(truth, len(X)), 30, rule="centroid" if far < 100 else "robust")
    assert model._fitted.far_rows.tolist() == list(range(91, 91 + far))
    assert (model.verdict_ == "consistent") == (far == 0)
    assert model.accuracy_interval_[0] <= 61 / (61 + far)
