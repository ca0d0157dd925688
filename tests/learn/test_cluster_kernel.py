"""The rule `cluster_kernel`: in `compare`, and as the default model of `label`."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, make_blobs, make_circles

import sslmc_cli
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.accuracy import NOT_RANDOM, look_random

IRIS, SPECIES = load_iris(return_X_y=True)


def random_rows(count, l, trials):
    return np.array([np.random.default_rng(n).permutation(count)[:l] for n in range(trials)])


def fit(X, truth, rows, K):
    y = np.where(np.isin(np.arange(len(truth)), rows), truth, -1)
    return PCSSLClassifier(range(K), random_state=0).fit(X, y)


@pytest.mark.filterwarnings("ignore:.*intervals are wide")
def test_it_names_clusters_by_elimination_and_follows_classes_that_are_none():
    def errors(X, y, l):
        config = {"experiment": "compare", "data": (X, y), "l": [l], "fits": 2, "nRep": 40}
        table = sslmc_cli.run(config | {"methods": ["pcssl", "cluster_kernel"]}).table
        return dict(zip(table["method"], table["error"], strict=True))

    blobs = errors(*make_blobs(300, centers=[(0, 0), (0, 9), (9, 0)], random_state=0), l=3)
    assert blobs["cluster_kernel"] < blobs["pcssl"] + 0.03
    rings = errors(*make_circles(300, noise=0.05, factor=0.4, random_state=0), l=10)
    assert rings["cluster_kernel"] < 0.05 < 0.35 < rings["pcssl"]


def test_a_row_far_from_all_the_data_gets_one_in_K():
    model = fit(IRIS, SPECIES, range(0, 150, 5), 3)
    far = model.predict_proba([[100, 100, 100, 100], [5, 3, 40, 0.2], [-30, 3, 4, 1]])
    np.testing.assert_allclose(far, 1 / 3, atol=0.02)
    assert model.predict_proba(IRIS[:1]).max() > 0.9


@pytest.mark.parametrize("is_labelled", [False, True])
def test_a_few_far_rows_get_one_in_K_unless_one_has_a_label(is_labelled):
    X, truth = make_blobs(
        [70, 70, 3], centers=[[0, 0], [6, 0], [40, 40]], shuffle=False, random_state=0
    )
    model = fit(X, truth, [*range(0, 140, 7), *([140] if is_labelled else [])], 3)
    stated = model.label_distributions_[141:, 2]
    assert stated.min() > 0.6 if is_labelled else np.allclose(stated, 1 / 3, atol=0.02)


def test_labels_that_miss_a_class_give_no_accuracy():
    model = fit(IRIS, SPECIES, np.random.default_rng(0).permutation(100)[:30], 3)
    assert (model.verdict_, model.accuracy_interval_) == ("unverified", (0, 1))
    assert NOT_RANDOM in model.verdict_reason_
    assert fit(IRIS, SPECIES, random_rows(150, 30, trials=1)[0], 3).accuracy_interval_[0] > 0.7


@pytest.mark.parametrize(("among", "is_random"), [(150, True), (100, False)])
def test_few_random_samples_fail_the_test_of_randomness(among, is_random):
    distances, rng = np.linalg.norm(IRIS[:, None] - IRIS, axis=2), np.random.default_rng(0)
    failed = [
        not look_random(rows, 150, lambda a, b: distances[np.ix_(a, b)], rng)
        for rows in random_rows(among, 30, trials=300)
    ]
    assert (np.mean(failed) < 0.04 + 2 * np.sqrt(0.04 * 0.96 / 300)) == is_random


def test_labels_that_miss_two_digits_mostly_fail_the_test():
    """In 64 dimensions the distances alone catch one such sample in six."""
    X, digit = (array[:800] for array in load_digits(return_X_y=True))
    distances, rng = cdist(X, X), np.random.default_rng(0)
    samples = (rng.choice(np.flatnonzero(digit < 8), 80, replace=False) for _ in range(20))
    passed = [
        look_random(sample, 800, lambda a, b: distances[np.ix_(a, b)], rng) for sample in samples
    ]
    assert np.mean(passed) < 0.5


@pytest.mark.filterwarnings("ignore:.*intervals are wide")
def test_scale_none_keeps_the_columns_units():
    """The classes lie far apart on one axis. Scaled, the eight faint others drown it."""
    rng, classes = np.random.default_rng(0), np.arange(120) % 2
    other = rng.integers(2, size=(120, 1)) + rng.normal(0, 0.05, (120, 8))
    X = np.column_stack([6 * classes + rng.normal(size=120), 1e-3 * other])
    config = {"experiment": "compare", "data": (X, classes), "methods": "cluster_kernel", "l": 2}
    table = sslmc_cli.run(config | {"scale": ["none", "range"], "fits": 2, "nRep": 40}).table
    assert table["error"][0] < 0.05 < 0.25 < table["error"][1]


def test_a_comparison_refuses_more_labels_than_the_rule_takes():
    config = {"experiment": "compare", "K": 2, "delta": 1, "u": 3000, "l": 2501}
    with pytest.raises(ValueError, match="at most 2,500 labels"):
        sslmc_cli.run(config | {"methods": "cluster_kernel"})
