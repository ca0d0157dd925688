"""What the estimator says of its own accuracy."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.datasets import make_blobs

from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.accuracy import Validation, accuracy_interval, cross_validate, lowest_share
from sslmc_cli.learn.naming import with_noise
from sslmc_cli.learn.verdict import judge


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


def test_it_is_the_predictions_that_are_judged_and_not_the_clusters():
    X, blob = make_blobs(200, centers=[(0, 0), (0, 6), (6, 6), (6, 0)], random_state=0)
    model, accuracy = fit(X, blob % 2, 50)
    assert model.verdict_ == "these clusters do not fit your classes"
    assert 0.8 < model.accuracy_interval_[0] < accuracy


def test_labels_that_mean_nothing_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    model, accuracy = fit(rng.normal(size=(150, 30)), rng.integers(2, size=150), 40)
    assert model.accuracy_interval_[0] < accuracy < model.accuracy_interval_[1]
    assert model._model.check.right.mean() < 0.8  # 0.5, with a deviation of 0.11


def test_few_labels_give_a_wide_interval_and_cannot_vouch():
    X, truth = make_blobs(100, centers=[(0, 0), (9, 9)], random_state=0)
    assert fit(X, truth, 1, classes=[0, 1])[0].accuracy_interval_ == (0, 1)
    model, accuracy = fit(X, truth, 10)
    assert (accuracy, model.verdict_) == (1, "unverified")
    assert model.accuracy_interval_[0] < 0.7


def test_a_class_that_lost_its_only_label_does_not_lower_the_upper_end():
    check = Validation(np.arange(50), right=np.zeros(50, bool), alone=np.ones(50, bool))
    assert accuracy_interval(check, 1000, 0) == (0, 1)


def test_the_verdict_asks_for_more_than_guessing_the_commonest_class():
    labels = np.array([0] * 57 + [1] * 3)
    check = Validation(labels, np.ones(60, bool), np.zeros(60, bool))
    names = np.array(["common", "rare"])
    assert "always to say common" in judge(check, names, 60, 0.93, 0)[1]
    assert judge(check, names, 60, 0.96, 0)[0] == "consistent"


@pytest.mark.parametrize("far", [0, 15, 200])
def test_a_group_far_from_every_label_is_found(far):
    X, truth = make_blobs(90, centers=[(0, 0), (8, 0)], random_state=0)
    X = np.vstack([X, [[-40, 30]], np.random.default_rng(0).normal(60, 1, (far, 2))])
    model, _ = fit(X, np.resize(truth, len(X)), 30, rule="centroid" if far < 100 else "robust")
    assert model._far_rows.tolist() == list(range(91, 91 + far))
    assert (model.verdict_ == "consistent") == (far == 0)
    assert model.accuracy_interval_[0] <= 61 / (61 + far)


def test_each_label_is_doubted_as_the_docs_say():
    responsibility = np.linspace(0, 1, 5)
    np.testing.assert_allclose(with_noise(responsibility, 4), 0.9 * responsibility + 0.1 / 4)
