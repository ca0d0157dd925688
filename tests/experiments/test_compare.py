"""The protocol of a comparison: who sees which rows, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVC
from support import DATA, ROOT, assert_close

import sslmc_cli
from sslmc_cli.choosers import CHOOSERS
from sslmc_cli.pipeline import load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"experiment": "compare", "data": "sklearn:iris", "fits": 3, "nRep": 9, "l": [3, 12]}
X, Y = load_iris(return_X_y=True)
NUMBERED = np.column_stack([np.arange(150), 100 * X])  # the first column names the row
SEEN = []


def compared(**config):
    return pd.DataFrame(sslmc_cli.run(SMALL | config, jobs=1).table)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = np.array(X), np.array(y)
        return self

    def predict(self, X):
        SEEN.append(("classifier", *self.fitted_, np.array(X)))
        return np.zeros(len(X), int)


class SpyingLearner(KMeans):
    def fit(self, X, y=None, sample_weight=None):
        SEEN.append(("learner", np.array(X), y))
        return super().fit(X)


def spying_chooser(sets, pool):
    SEEN.append(("chooser", pool.x))
    return np.zeros(len(pool.x), int)


def seen(*, unlabelled=False, **config):
    SEEN.clear()
    methods = [sslmc_cli.Classifier(Spy(), unlabelled=unlabelled), *config.pop("methods", [])]
    compared(**{"data": (NUMBERED, Y), "scale": "none", "fits": 1, "methods": methods} | config)
    return {who: [record[1:] for record in SEEN if record[0] == who] for who, *_ in SEEN}


def numbers(x):
    return set(x[..., 0].ravel().astype(int))


def test_nothing_sees_a_test_row():
    found = seen(
        unlabelled=True,
        methods=["voting"],
        learner=SpyingLearner(3),
        sampling=spying_chooser,
        pool="all",
    )
    pool, _, test = found["classifier"][0]
    assert numbers(pool) == set(range(150)) - numbers(test)
    assert list(np.bincount(Y[list(numbers(test))])) == [15, 15, 15]
    assert all(numbers(x) == numbers(pool) and y is None for x, y in found["learner"])
    assert [x.shape[1] for (x,) in found["chooser"]] == list(range(105, 93, -1))
    assert all(numbers(x) <= numbers(pool) for (x,) in found["chooser"])


@pytest.mark.parametrize("scale", ["range", "standard"])
def test_the_scale_is_the_pools(scale):
    pool, _, _ = seen(unlabelled=True, scale=scale)["classifier"][0]
    summary = [pool.min(0), pool.max(0)] if scale == "range" else [pool.mean(0), pool.std(0)]
    assert np.allclose(summary, [[0], [1]])


def test_gaps_are_filled_with_the_pools_median(tmp_path):
    values = np.where(np.arange(150) % 3, np.random.default_rng(0).normal(size=150), np.nan)
    pd.DataFrame({"a": np.arange(150) + 0.1, "b": values, "y": Y}).to_csv(tmp_path / "t.csv")
    table = {"data": str(tmp_path / "t.csv"), "target": "y", "features": ["a", "b"]}
    pool, _, test = seen(unlabelled=True, **table)["classifier"][0]
    median = np.nanmedian(values[list(numbers(pool))])
    assert median != np.nanmedian(values)
    assert np.allclose(test[test[:, 0].astype(int) % 3 == 0, 1], median)


def test_a_wild_test_row_changes_no_prediction_but_its_own():
    test = sorted(numbers(seen()["classifier"][0][2]))
    moved = NUMBERED.copy()
    moved[test[0], 1:] = 1e6
    settings = {"fits": 1, "nRep": 30, "sampling": "least_sure", "scale": "range"}
    before, after = (compared(data=(x, Y), **settings)["error"] for x in (NUMBERED, moved))
    assert np.abs(before - after).max() <= 1 / 45 + 1e-9


@pytest.mark.parametrize("sampling", [*CHOOSERS, spying_chooser])
def test_no_row_is_labelled_twice_even_when_all_are(sampling):
    found = seen(sampling=sampling, l=[105], nRep=2, label_noise=0.1)
    assert all(len(numbers(x)) == len(x) == 105 for x, _, _ in found["classifier"])


def test_rows_without_a_class_are_in_the_pool_and_never_asked_for():
    y = np.where(np.arange(150) % 2, Y, np.nan)
    for pool, given, test in seen(unlabelled=True, data=(NUMBERED, y), l=[51])["classifier"]:
        assert numbers(pool) >= set(range(0, 150, 2))
        assert all(row % 2 for row in numbers(test) | numbers(pool[given >= 0]))


def test_u_cuts_the_pool_and_not_the_test_rows():
    pool, _, test = seen(unlabelled=True, u=30)["classifier"][0]
    assert (len(pool), len(test)) == (30, 45)


def test_another_method_or_learner_changes_no_other_methods_rows():
    alone = compared(methods="logistic")
    for more in ({"methods": ["pcssl", SVC(), "logistic"], "learner": "gaussian"}, {}):
        beside = compared(**more).query("method == 'logistic'")
        assert list(beside["error"]) == list(alone["error"])


REFERENCE = pd.read_csv(DATA / "compared.csv")


@pytest.mark.parametrize(("data", "metric"), REFERENCE.groupby(["data", "metric"]).groups)
def test_each_method_errs_as_a_plain_loop_says(data, metric):
    expected = REFERENCE.query("data == @data and metric == @metric")
    fits = 8 if "digits" in data else 40
    settings = {"methods": list(expected["method"].unique()), "l": list(expected["l"].unique())}
    table = compared(
        data=data, metric=metric, learner="kmeans", fits=fits, nRep=4 * fits, **settings
    )
    both = table.merge(expected, on=["method", "l"], suffixes=("", "_loop"))
    assert len(both) == len(expected)
    assert_close(both["error"], both["stderr"], both["error_loop"], both["stderr_loop"])
    with pytest.raises(AssertionError):
        assert_close(both["error"], both["stderr"], both["error_loop"] / 2, both["stderr_loop"])


def test_balanced_error_weighs_each_class_alike():
    x, y = make_blobs([90, 10], random_state=0)
    table = compared(data=(x, y), methods=[Spy()], metric=["error", "balanced_error"], l=[70])
    assert list(table["error"]) == pytest.approx([0.1, 0.5])


def test_gaps_are_paired_and_a_classifier_has_no_floor():
    table = compared(methods=["voting", "pcssl", "em"], reference="pcssl", fits=20, nRep=100, l=3)
    assert list(table["gap"]) == pytest.approx(list(table["error"] - table["error"][1]))
    assert table["gap_stderr"][0] < table["stderr"][0]
    assert list(table["floor"].isna()) == [False, False, True]


def test_a_mixture_takes_the_place_of_a_table():
    table = compared(data=None, K=2, delta=2, methods=["pcssl", "em"], l=[200], fits=10, nRep=10)
    assert_close(table["error"], table["stderr"], 0.15866, slack=0.004)  # Φ(−1), and some excess


def test_budgets_and_clusters_follow_each_tables_K():
    data = ["sklearn:iris", "sklearn:breast_cancer"]
    config = SMALL | {"data": data, "l": None, "l_per_K": [2], "clusters_per_K": 3}
    assert [(case.ls, case.scenario.M) for case in load(config).cases] == [
        ((6,), 9),
        ((4,), 6),
    ]


def test_a_test_column_with_other_values_says_which_rows_it_took():
    X, y = load_iris(return_X_y=True, as_frame=True)
    X["part"] = 1 + (np.arange(150) % 3 == 0)
    config = {"experiment": "compare", "data": (X, y), "test": "part", "methods": "supervised"}
    with pytest.warns(UserWarning, match="the test rows are the 100 where part is 1"):
        sslmc_cli.run(config | {"l": 3, "nRep": 20})


def test_arff_gives_what_csv_does(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(["u", "v", "w"])[Y])
    frame.to_csv(tmp_path / "t.csv", index=False)
    header = "".join(f"@attribute {name} real\n" for name in "abcd")
    rows = frame.to_csv(index=False, header=False)
    text = f"% iris\n@relation t\n{header}@attribute kind {{u,v,w}}\n@data\n{rows}"
    (tmp_path / "t.arff").write_text(text, encoding="utf-8-sig", newline="\r\n")
    as_csv = compared(data=str(tmp_path / "t.csv"), target="kind")
    assert compared(data=str(tmp_path / "t.arff"))["error"].equals(as_csv["error"])
    (tmp_path / "t.arff").write_text(text + "1,2\n")
    with pytest.raises(ValueError, match=r"t\.arff.*line 159: 2 values, but 5"):
        compared(data=str(tmp_path / "t.arff"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"l": [106]}, "106 labels are more than the 105"),
        (
            {"data": ([0, 1, 2, 3, 4, 5], [0, 0, 0, 0, 1, 1]), "l": 4, "sampling": "per_class"},
            "only 1",
        ),
        ({"learner": AgglomerativeClustering(3)}, "Agglomerative.* has no predict"),
        ({"experiment": "error", "methods": "logistic"}, "logistic.*experiment: compare"),
        ({"experiment": "error", "methods": [SVC()]}, "SVC.*experiment: compare"),
        ({"methods": [LinearRegression()]}, "LinearRegression is a regressor"),
        ({"methods": [SVC]}, r"SVC\(\)"),
        ({"methods": [SVC(), SVC(C=9)]}, "SVC"),
        ({"methods": "em", "reference": "pcssl"}, "not among the methods"),
        ({"l_per_K": 2}, "one or the other"),
        ({"test": 0.001}, "leaves no row to test on"),
        ({"l_max": 5}, "l_max"),
    ],
)
def test_bad_input_is_refused_before_any_work(config, message, trials):
    with pytest.raises(ValueError, match=message):
        compared(**config)
    assert not trials


def test_the_bundled_comparison_is_replayed_and_redrawn(cli):
    done = cli(
        "run", ROOT / "configs/compare.yaml", "--set", "nRep=4", "--set", "fits=2", "--jobs=1"
    )
    assert done.status == 0
    assert cli("summary", "figures/compare.csv").out in done.out
    assert cli("run", "figures/compare.json", "--out", "again", "--jobs=1").status == 0
    assert Path("again/compare.csv").read_bytes() == Path("figures/compare.csv").read_bytes()
    assert cli("plot", "again/compare.csv", "--set", "plot=ranks").status == 0
