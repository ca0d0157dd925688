"""Each built-in classifier beside a plain one on the same labels, and users' own."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import sslmc_cli
from sslmc_cli.estimators import UserEstimator
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.rules import label_spreading, nearest_neighbour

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
        residuals, d = (pool - given @ means)[is_labelled], pool.shape[1]
        scatter = residuals.T @ residuals + d * (d + 1) / 2 * variance * np.eye(d)
        weights, covariance = 1, scatter / (len(residuals) - len(means) + d * (d + 1) / 2)

        def log_joint(x):
            offsets = x[:, None] - means
            return np.log(weights) - (offsets @ np.linalg.inv(covariance) * offsets).sum(-1) / 2

        for _ in range(30):
            shares = np.where(is_labelled[:, None], given, softmax(log_joint(pool), axis=1))
            weights, means = shares.mean(axis=0), shares.T @ pool / shares.sum(axis=0)[:, None]
            offsets = pool[:, None] - means
            covariance = np.einsum("nc,nci,ncj->ij", shares, offsets, offsets) / len(pool)
            ridge = covariance.diagonal().mean() * np.eye(len(covariance))
            covariance = 0.9 * covariance + 0.1 * ridge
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
    monkeypatch.setattr(nearest_neighbour, "TABULATED_PAIRS", 5000)
    monkeypatch.setattr(label_spreading, "MOST_INVERTED", 0)
    assert np.allclose(compared("nearest_neighbour", "label_spreading"), tabulated, atol=1e-3)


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


def test_a_graph_in_pieces_is_no_worse_than_scikit_learns(monkeypatch):
    X, piece = make_blobs(400, 4, centers=12, cluster_std=0.6, random_state=0)
    errors = compared("label_spreading", LabelSpreading(), data=(X, piece % 3), l=[3, 6, 15])
    assert np.abs(errors["label_spreading"] - errors["LabelSpreading"]).max() < 0.005
    monkeypatch.setattr(label_spreading, "MOST_INVERTED", 0)  # then the nearest label decides
    X, piece = make_blobs(
        300, centers=[[0, 0, 0], [0, 0, 20], [99, 99, 0], [99, 99, 20]], random_state=0
    )
    assert (
        compared("label_spreading", data=(X, piece // 2), l=2, sampling="per_class").loc[2].item()
        == 0
    )


def test_tied_rows_share_the_nearest_neighbours_decision():
    y = np.arange(2000) % 2
    errors = compared("nearest_neighbour", data=(y ^ (np.arange(2000) % 20 < 2), y), l=200, fits=10)
    assert errors.loc[200].item() == pytest.approx(2 * 0.1 * 0.9, abs=0.02)


def test_logistic_balances_its_classes_under_a_balanced_metric():
    data = make_blobs([200, 40, 20], 5, cluster_std=6, random_state=0)
    twin = LogisticRegression(C=100, tol=1e-8, max_iter=5000, class_weight="balanced")
    plain = sslmc_cli.Classifier(TWINS["logistic"], "plain")
    errors = compared("logistic", twin, plain, data=data, metric="balanced_error", l=[8, 60])
    assert np.abs(errors["logistic"] - errors["LogisticRegression"]).max() < 0.003
    assert np.abs(errors["logistic"] - errors["plain"]).max() > 0.003


class Strict(ClassifierMixin, BaseEstimator):
    """As XGBoost, it wants classes without gaps; as CatBoost, it predicts a column."""

    def __init__(self, steps=3):
        self.steps = steps

    def fit(self, X, y):
        assert set(y) == set(range(y.max() + 1))
        warnings.warn(f"only {len(y)} rows", FutureWarning, stacklevel=1)
        self.inner_ = KNeighborsClassifier(1).fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)[:, None]


def test_a_strict_estimator_runs_and_warns_once():
    with pytest.warns(UserWarning, match="Strict warns: FutureWarning: only") as said:
        errors = compared("nearest_neighbour", Strict(), l=[1, 3, 30], seed=[0], data=BLOBS)
    assert np.allclose(errors["Strict"], errors["nearest_neighbour"])
    assert sum("warns" in str(warning.message) for warning in said) == 1


class Eliminating(ClassifierMixin, BaseEstimator):
    def __init__(self, classes=None):
        self.classes = classes

    def fit(self, X, y):
        (self.other_,) = set(self.classes) - set(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.other_)


def test_an_estimator_with_classes_is_told_them_all_and_is_always_fitted():
    data, mine = (
        make_blobs([180, 20], random_state=0),
        make_pipeline(StandardScaler(), Eliminating()),
    )
    before = pickle.dumps(mine)
    errors = compared(mine, "supervised", data=data, l=1)
    assert errors["Eliminating"][1] == pytest.approx(1 - errors["supervised"][1])
    assert pickle.dumps(mine) == before


def test_each_part_gets_a_seed_of_its_own_and_so_does_a_splitter():
    trees = VotingClassifier([(f"t{n}", ExtraTreeClassifier()) for n in range(15)])
    search = GridSearchCV(trees, {}, cv=KFold(2, shuffle=True))
    copy = UserEstimator.of("classifier", "search", search).seeded(0)
    assert (
        len(
            {
                copy.cv.random_state,
                *(member.random_state for _, member in copy.estimator.estimators),
            }
            - {None}
        )
        == 16
    )
    assert search.cv.random_state is None


def test_a_semi_supervised_part_gets_the_pool_and_the_manifest_has_the_parameters(tmp_path):
    search = GridSearchCV(LabelSpreading(gamma=7), {}, cv=2)
    with pytest.warns(UserWarning, match="get the unlabelled pool too: GridSearchCV$"):
        sslmc_cli.run(SMALL | {"methods": [search, SVC()], "l": 30, "nRep": 2}, out=tmp_path)
    stored = json.loads((tmp_path / "result.json").read_text())["estimators"]
    assert stored["GridSearchCV"]["parameters"]["estimator__gamma"] == 7


def test_a_frozen_classifier_keeps_its_units_and_its_classes():
    frozen = FrozenEstimator(KNeighborsClassifier(1).fit(*BLOBS))
    assert not compared(frozen).to_numpy().any()


def test_a_failure_costs_only_its_own_cells(cli):
    Path("mine.py").write_text("from sklearn.neighbors import *\nfive = KNeighborsClassifier(5)")
    Path("x.yaml").write_text(
        "experiment: compare\ndata: sklearn:iris\nmethods: [em, five]\nl: [3, 9]\nfits: 2\nnRep: 20"
    )
    done = cli("run", "x.yaml", "--rules", "mine.py")
    assert (done.status, "five has no result on sklearn:iris at l = 3" in done.err) == (1, True)
    assert list(pd.read_csv("figures/x.csv")["error"].isna()) == [False, False, True, False]
    assert pd.read_csv("figures/x.splits.csv")["error"].isna().sum() == 2
    assert Path("figures/x.png").exists()
    assert cli("summary", "figures/x.csv", "--by", "table").status == 0
    with pytest.raises(RuntimeError, match="at l = 4"):
        compared(KNeighborsClassifier(5), l=4)


def test_spreading_on_a_tiny_pool_keeps_up_with_the_nearest_label():
    config = SMALL | {"data": "sklearn:iris", "u": 15, "l": 9, "fits": 10, "nRep": 100}
    table = sslmc_cli.run(config | {"methods": ["nearest_neighbour", "label_spreading"]}).table
    assert table["gap"][1] < 0.02 + 3 * table["gap_stderr"][1]
