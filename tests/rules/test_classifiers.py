"""Each built-in classifier beside a plain one on the same labels, and users' own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

import sslmc_cli
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.rules import classifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BLOBS = make_blobs(240, 5, centers=4, cluster_std=6, random_state=0)
SMALL = {"experiment": "compare", "data": BLOBS, "fits": 2, "nRep": 10, "l": [1, 4, 30]}


def compared(*methods, **config):
    table = sslmc_cli.run(SMALL | {"methods": list(methods)} | config, jobs=1).table
    return pd.DataFrame(table).pivot(index="l", columns="method")["error"]


class Plain(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.X_, self.classes_ = X, np.unique(y[y >= 0])
        self.given_ = (y[:, None] == self.classes_).astype(float)
        return self

    def predict(self, X):
        return self.classes_[self.scores(X).argmax(axis=1)]


class NearestMean(Plain):
    def scores(self, X):
        return -pairwise_distances(X, self.given_.T @ self.X_ / self.given_.sum(axis=0)[:, None])


class Spreading(Plain):
    def scores(self, X):
        neighbours = NearestNeighbors(n_neighbors=10).fit(self.X_)
        graph = neighbours.kneighbors_graph().toarray()
        graph += graph.T
        spread, degrees = self.given_, graph.sum(axis=1)
        for _ in range(200):
            spread = 0.9 * (graph / np.sqrt(np.outer(degrees, degrees))) @ spread + self.given_
        return neighbours.kneighbors_graph(X) @ spread


class EM(Plain):
    def scores(self, X):
        pool, given, is_labelled = self.X_, self.given_, self.given_.any(axis=1)
        means, variance = given.T @ pool / given.sum(axis=0)[:, None], pool.var(axis=0).mean()
        weights, covariance = 1, 1.1 * variance * np.eye(pool.shape[1])

        def log_joint(x):
            offsets = x[:, None] - means
            return np.log(weights) - (offsets @ np.linalg.inv(covariance) * offsets).sum(-1) / 2

        for _ in range(30):
            shares = np.where(is_labelled[:, None], given, softmax(log_joint(pool), axis=1))
            weights, means = shares.mean(axis=0), shares.T @ pool / shares.sum(axis=0)[:, None]
            offsets = pool[:, None] - means
            covariance = np.einsum("nc,nci,ncj->ij", shares, offsets, offsets) / len(pool)
            covariance += 0.1 * variance * np.eye(len(covariance))
        return log_joint(X)


TWINS = {
    "supervised": NearestMean(),
    "nearest_neighbour": KNeighborsClassifier(1),
    "logistic": LogisticRegression(C=100, tol=1e-8, max_iter=5000),
    "label_spreading": Spreading(),
    "em": EM(),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_built_in_classifier_predicts_as_its_plain_twin(name):
    twin = sslmc_cli.Classifier(TWINS[name], "twin", isinstance(TWINS[name], Plain))
    errors = compared(name, twin, SVC())
    one_row = 1.5 / (10 * 72)  # at a near tie, in one trial
    assert np.abs(errors[name] - errors["twin"]).max() < one_row
    assert np.abs(errors[name] - errors["SVC"]).max() > one_row


def test_a_large_table_takes_another_path_to_the_same_errors(monkeypatch):
    tabulated = compared("nearest_neighbour", "label_spreading")
    monkeypatch.setattr(classifier, "TABULATED_PAIRS", 0)
    assert np.allclose(compared("nearest_neighbour", "label_spreading"), tabulated)


def test_classes_tie_in_a_piece_of_the_graph_without_a_label():
    pieces = make_blobs(300, centers=[[0, 0], [0, 99], [99, 0]], random_state=0)
    assert compared("label_spreading", data=pieces, l=2, sampling="per_class").loc[2].item() == (
        pytest.approx(1 / 3)
    )


@pytest.mark.parametrize("x", [np.ones((40, 2)), 1e9 + np.arange(40.0), 1e-30 * np.arange(40)])
def test_odd_features_give_an_error_rate(x):
    errors = compared(*TWINS, data=(x, np.arange(40) // 20), l=[8], scale="none")
    assert errors.gt(-1e-9).all(axis=None)
    assert errors.le(0.3 if np.ptp(x) > 1 else 0.5 + 1e-9).all(axis=None)


def test_any_estimator_joins_under_its_own_name():
    pipeline = make_pipeline(StandardScaler(), SVC())
    errors = compared(pipeline, LabelSpreading(), PCSSLClassifier(), fits=1, nRep=2, l=[1, 30])
    assert set(errors) == {"SVC", "LabelSpreading", "PCSSLClassifier"}
    assert (errors.loc[30] < 0.5).all()
    assert not hasattr(pipeline[-1], "classes_")


def test_only_pcssl_classifier_names_a_class_without_a_label():
    apart = make_blobs(100, centers=[[0, 0], [0, 99]], random_state=0)
    errors = compared(PCSSLClassifier(), SVC(), *TWINS, data=apart, l=1, fits=1, nRep=2).loc[1]
    assert errors.pop("PCSSLClassifier") == 0
    assert np.allclose(errors, 0.5)


def test_a_random_estimator_is_seeded():
    first, again = (compared(ExtraTreesClassifier(2)) for _ in range(2))
    assert first.equals(again)


MINE = """
from sklearn.svm import SVC

class Broken(SVC):
    def fit(self, X, y):
        return 1 / 0

svm, broken = SVC(), Broken()
"""


def test_a_variable_of_a_rules_file_is_a_method_and_its_failure_is_its_own(cli):
    Path("mine.py").write_text(MINE)
    Path("c.yaml").write_text("experiment: compare\ndata: sklearn:iris\nl: [9]\nfits: 2\nnRep: 4")
    run = ("run", "c.yaml", "--rules", "mine.py", "--set")
    assert cli(*run, "methods=[em, svm]", "--jobs=2").status == 0
    table = pd.read_csv("figures/c.csv")
    same = compared(SVC(), data="sklearn:iris", l=9, nRep=4)
    assert table.query("method == 'svm'")["error"].item() == pytest.approx(same["SVC"].item())
    failed = cli(*run, "methods=broken", "--jobs=1")
    assert failed.status
    assert all(part in failed.err for part in ("broken", "l = 9", "mine.py", "ZeroDivisionError"))
