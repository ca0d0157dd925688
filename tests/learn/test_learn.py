"""The estimator, and the rows that it suggests."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine, make_blobs, make_circles
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sslmc_cli import match_components
from sslmc_cli.kernels.views import scalings
from sslmc_cli.labelling.suggest import suggest_rows
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.naming import name_components
from sslmc_cli.learn.targets import read_target
from sslmc_cli.learn.transduction import Transduction

IRIS, SPECIES = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])


def only(truth, rows):
    return np.where(np.isin(np.arange(len(truth)), rows), truth, -1)


def accuracy(X, truth, rows, **options):
    model = PCSSLClassifier(np.unique(truth), 0, **options).fit(X, only(truth, rows))
    return np.mean(model.transduction_ == truth)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rule", ["robust", "pcssl", "voting", "centroid"])
def test_the_estimator_checks(rule, monkeypatch):
    # The same code, with fewer turns of each loop.
    monkeypatch.setattr(
        "sslmc_cli.kernels.features.GaussianMixture", partial(GaussianMixture, max_iter=1)
    )
    monkeypatch.setattr(
        "sslmc_cli.learn.single.KMeans", lambda K, n_init, **seed: KMeans(K, **seed)
    )
    monkeypatch.setattr(
        "sslmc_cli.kernels.features.scalings", lambda *given: [next(scalings(*given))]
    )
    monkeypatch.setattr("sslmc_cli.learn.accuracy.FOLDS", 2)
    results = check_estimator(PCSSLClassifier(rule=rule))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    ("blank", "container"),
    [
        (-1, list),
        (None, list),
        (np.nan, list),
        (np.nan, pd.Series),
        (-1, np.array),
        (None, lambda y: pd.Series(y, dtype="string")),
        (None, pd.Categorical),
    ],
)
def test_a_class_is_named_by_elimination_from_text_labels(blank, container):
    y = container([NAMES[c] if c >= 0 else blank for c in only(SPECIES, [0, 60])])
    pipeline = make_pipeline(StandardScaler(), PCSSLClassifier(list(NAMES), 0)).fit(IRIS, y)
    assert pipeline.score(IRIS, NAMES[SPECIES]) > 0.85
    assert pipeline.score(IRIS, y) == 1
    assert pipeline[-1].verdict_ == "unverified"
    model = pipeline[-1]
    assert np.mean(model.match_[SPECIES] == model.clusters_) > 0.8


def test_numeric_labels_with_nan_and_empty_features():
    X, y = IRIS.copy(), np.where(only(SPECIES, [0, 60, 120]) < 0, np.nan, SPECIES)
    X[::7, 1] = np.nan
    model = PCSSLClassifier(random_state=0).fit(X, y)
    assert list(model.classes_) == [0, 1, 2]
    assert model.score(X, SPECIES) > 0.85
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({}, [0], "one class"),
        ({"classes": [0, 1]}, [0, 120], "label 2 is not among"),
        ({"classes": [0, 1]}, [], "no labelled row"),
        ({"embeddings": "yes"}, [0, 60], "embeddings must"),
        ({"rule": "best"}, [0, 60], "rule must"),
    ],
)
def test_bad_input(options, rows, message):
    with pytest.raises(ValueError, match=message):
        PCSSLClassifier(**options).fit(IRIS, only(SPECIES, rows))


@pytest.mark.parametrize("rule", ["pcssl", "voting"])
def test_the_literal_rules_on_a_mixture_of_ones_own(rule):
    rows, mixture = [0, 1, 60, 61, 120], GaussianMixture(3, covariance_type="tied", random_state=0)
    model = PCSSLClassifier(rule=rule, mixture=mixture).fit(IRIS, only(SPECIES, rows))
    assert not hasattr(mixture, "means_")
    log_joint = np.log(mixture.fit(IRIS).predict_proba(IRIS))
    assert list(model.match_) == list(match_components(log_joint[rows], SPECIES[rows], rule))
    assert list(model.match_[model.predict(IRIS)]) == list(mixture.predict(IRIS))


def test_random_state_seeds_a_mixture_that_has_no_seed():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), only(np.arange(60) % 5, range(5))

    def fit(seed, **mixture_options):
        model = PCSSLClassifier(random_state=seed, mixture=GaussianMixture(**mixture_options))
        return model.fit(X, y).clusters_.tolist()

    assert fit(0) == fit(0) != fit(1)
    assert fit(0, random_state=7) == fit(1, random_state=7)


@pytest.mark.parametrize("options", [{}, {"mixture": KMeans()}])
def test_sparse_input_gives_what_dense_input_gives(options):
    X, y = OneHotEncoder().fit_transform(IRIS.round()), only(SPECIES, [0, 60, 120])
    sparse, dense = (
        PCSSLClassifier(None, 0, **options).fit(features, y) for features in (X, X.toarray())
    )
    np.testing.assert_allclose(sparse.predict_proba(X), dense.predict_proba(X), atol=1e-6)


def test_the_size_of_the_chunks_changes_nothing(monkeypatch):
    def fit():
        model = PCSSLClassifier(random_state=0).fit(IRIS, only(SPECIES, [0, 60, 120]))
        return model.label_distributions_, suggest_rows(IRIS, SPECIES == 0, 3)[0]

    whole = fit()
    monkeypatch.setattr("sslmc_cli.kernels.chunks.CHUNK_CELLS", 400)
    for ours, theirs in zip(fit(), whole, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_progress_counts_every_step_down_to_none():
    told = []
    classes, target = read_target(only(SPECIES, [0, 60]), None, None)
    settings = {"rule": "robust", "random_state": 0, "embeddings": None}
    Transduction(IRIS, classes, target, **settings, report=lambda *steps: told.append(steps))
    assert len(told) > 1
    assert told == [(done, len(told) - done) for done in range(1, len(told) + 1)]


def test_nearest_centroids():
    X, truth = load_wine(return_X_y=True)
    assert accuracy(X, truth, [0, 100], rule="centroid") > 0.93
    assert accuracy(IRIS, SPECIES, [0, 60], rule="voting", mixture=KMeans(random_state=0)) > 0.85


def test_one_wrong_label_misleads_the_literal_rule_only():
    X, truth = make_blobs(300, centers=[(0, 0), (8, 0), (40, 0)], shuffle=False, random_state=0)
    y = only(truth, [0, 1, 2, 100, 101, 102, 200, 202])
    y[201] = 0
    scores = {
        rule: PCSSLClassifier(rule=rule, random_state=0).fit(X, y).score(X, truth)
        for rule in ("robust", "pcssl")
    }
    assert scores["robust"] > 0.98
    assert scores["pcssl"] < 0.8


def test_it_keeps_improving_where_a_class_is_not_one_cluster():
    X, blob = make_blobs(400, centers=[(0, 0), (0, 6), (6, 6), (6, 0)], random_state=0)
    assert (
        accuracy(X, blob % 2, range(30))
        > 0.95
        > 0.75
        > accuracy(X, blob % 2, range(30), rule="pcssl")
    )
    X, ring = make_circles(400, noise=0.05, factor=0.4, random_state=0)
    assert accuracy(X, ring, range(6)) > 0.95


def test_verdicts():
    X, blob = make_blobs(300, centers=[(0, 0), (0, 8), (8, 0)], random_state=0)
    noise = np.random.default_rng(0).integers(3, size=300)
    verdicts = [
        PCSSLClassifier(random_state=0).fit(X, only(y, range(30))).verdict_ for y in (blob, noise)
    ]
    assert verdicts == ["consistent", "these clusters do not fit your classes"]


def test_a_large_class_does_not_hide_a_missed_small_one():
    X, _ = make_blobs([385, 15], centers=[(0, 0), (9, 9)], shuffle=False, random_state=0)
    model = PCSSLClassifier(random_state=0).fit(X, [1] * 3 + [0] * 27 + [-1] * 370)
    assert model.verdict_ == "these clusters do not fit your classes"
    assert "0 of 3 labels of 1" in model.verdict_reason_


def test_an_irrelevant_code_and_a_sentinel_do_little_harm():
    X = np.column_stack([IRIS, np.arange(150) % 3])
    X[7, :4] = -999
    assert accuracy(X, SPECIES, [0, 1, 60, 61, 120, 122]) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", ["robust", "centroid"])
def test_pandas_output_from_transformers_changes_nothing(rule):
    with config_context(transform_output="pandas"):
        assert accuracy(IRIS, SPECIES, [0, 60, 120], rule=rule) > 0.8


def test_more_classes_than_can_be_summed_over():
    X, truth = make_blobs(450, 10, centers=15, shuffle=False, random_state=0)
    assert accuracy(X, truth, range(0, 420, 30)) > 0.98


def test_held_out_probabilities_equal_refitting_without_the_label():
    rng = np.random.default_rng(0)
    responsibility, labels = (
        softmax(3 * rng.standard_normal((7, 4)), axis=1),
        rng.integers(4, size=7),
    )
    held_out = name_components(responsibility, labels, rng).held_out
    for n in range(7):
        rest = np.arange(7) != n
        posterior = name_components(responsibility[rest], labels[rest], rng).posterior
        doubted = 0.9 * responsibility[n] + 0.1 / 4  # a tenth of the labels are at random
        assert held_out[n] == pytest.approx(posterior[labels[n]] @ doubted)


def test_suggestions_cover_the_clusters_that_have_no_label():
    X, blob = make_blobs(400, 4, centers=4, shuffle=False, random_state=1)
    assert sorted(blob[suggest_rows(X, np.zeros(400, bool), 4)[0]]) == [0, 1, 2, 3]
    assert sorted(blob[suggest_rows(X, np.isin(np.arange(400), [5, 305]), 2)[0]]) == [1, 2]
    assert sorted(suggest_rows(np.zeros((5, 2)), np.arange(5) == 0, 4)[0]) == [1, 2, 3, 4]
