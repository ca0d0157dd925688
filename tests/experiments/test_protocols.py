"""Groups, a fixed test set, metrics, and the splits themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier
from support import DATA

import sslmc_cli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


SAVED = DATA / "as_saved"


BLOBS = make_blobs([120, 60, 30], 4, cluster_std=5, random_state=0)


SMALL = {"experiment": "compare", "data": BLOBS, "fits": 4, "nRep": 40, "l": [3, 15]}


def run(**config):
    return sslmc_cli.run(SMALL | config, jobs=1)


def test_groups_stay_on_one_side():
    config = SMALL | {
        "data": SAVED / "subjects.csv",
        "target": "kind",
        "methods": "nearest_neighbour",
        "l": 60,
        "fits": 20,
    }
    assert run(**config).table["error"][0] < 0.2
    assert 0.4 < run(**config, groups="subject").table["error"][0] < 0.7
    subject = pd.read_csv(SAVED / "subjects.csv")["subject"]
    for pool, test in sslmc_cli.split_rows(config | {"groups": "subject"}):
        assert not set(subject[pool]) & set(subject[test])
        assert len(pool) + len(test) == len(subject)
        assert 0.25 < len(test) / len(subject) < 0.35


def test_a_column_marks_the_test_rows_and_is_no_feature():
    config = SMALL | {
        "data": SAVED / "split-column.csv",
        "target": "kind",
        "test": "is_test",
        "methods": "em",
    }
    assert {tuple(test) for _, test in sslmc_cli.split_rows(config)} == {tuple(range(60, 90))}
    with pytest.warns(UserWarning, match="used: a, b$"):
        assert np.isnan(run(**config).table["overlap"]).all()
    with pytest.raises(ValueError, match="must be 1, true or test"):
        run(**config | {"test": "b"})


def test_split_rows_are_those_of_the_run():
    seen = []

    class Spy(KNeighborsClassifier):
        def predict(self, X):
            seen.append(sorted(map(tuple, X)))
            return super().predict(X)

    run(methods=[Spy(1)], l=15, nRep=4, scale="none", u=50)
    splits = sslmc_cli.split_rows(SMALL | {"u": 50})
    assert seen == [sorted(map(tuple, BLOBS[0][test])) for _, test in splits]
    assert {len(pool) for pool, _ in splits} == {50}


def test_a_small_pool_holds_a_row_of_every_class():
    X, y = make_blobs([900, 90, 10], random_state=0)
    for pool, _ in sslmc_cli.split_rows(SMALL | {"data": (X, y), "u": 30}):
        assert np.bincount(y[pool]).tolist() == [26, 3, 1]


def share_wrong(true, predicted):
    return np.mean(true != predicted)


def macro(true, predicted):
    return 1 - f1_score(true, predicted, average="macro")


def test_a_metric_of_ones_own_sees_each_methods_predictions():
    methods = [
        "pcssl",
        "voting",
        "centroid",
        "plurality",
        "soft_plurality",
        "em",
        "nearest_neighbour",
        "label_spreading",
        "supervised",
    ]
    built_in, users = (
        run(methods=methods, metric=metric, nRep=800).splits for metric in ("error", share_wrong)
    )
    gaps = (
        pd.DataFrame(users)
        .assign(gap=users["error"] - built_in["error"])
        .groupby(["method", "l"])["gap"]
        .mean()
    )
    assert gaps.abs().max() < 4.5 * 0.25 / np.sqrt(800)  # ties are drawn, and not averaged
    assert gaps[["em", "nearest_neighbour", "supervised"]].abs().max() < 1e-9


def test_f1_error_is_scikit_learns():
    ours, theirs = (
        run(methods=["voting", "em"], metric=metric, nRep=8).table for metric in ("f1_error", macro)
    )
    np.testing.assert_allclose(ours["error"], theirs["error"], atol=1e-9)


def test_a_metric_that_gives_no_number_is_named():
    with pytest.raises(RuntimeError, match=r"(?s)the metric <lambda>.* not a finite number"):
        run(methods="em", metric=lambda true, predicted: true)


def test_more_splits_top_a_result_up_to_the_same_bytes(tmp_path):
    for fits, out in ((2, "resumed"), (4, "resumed"), (4, "whole")):
        sslmc_cli.run(
            SMALL | {"methods": ["voting", "em"], "fits": fits, "nRep": 5 * fits},
            out=tmp_path / out,
        )
    for name in ("result.csv", "result.splits.csv"):
        assert (tmp_path / "resumed" / name).read_bytes() == (
            tmp_path / "whole" / name
        ).read_bytes()
    (tmp_path / "whole/result.splits.csv").write_text("edited")
    with pytest.raises(ValueError, match=r"splits\.csv has been edited"):
        sslmc_cli.run(SMALL | {"methods": "em"}, out=tmp_path / "whole")
    sslmc_cli.run({"experiment": "disjoint", "K": 2, "l": 1}, out=tmp_path / "resumed")
    assert not (tmp_path / "resumed/result.splits.csv").exists()


def test_x_is_any_number_that_is_swept():
    figure = run(methods=["voting", "em"], u=[30, 60, "inf"], x="u").figure
    assert [axis.get_title() for axis in figure.axes] == [
        "(a) arrays, $l$ = 3",
        "(b) arrays, $l$ = 15",
    ]
    assert [list(line.get_xdata()) for line in figure.axes[0].lines] == [[30, 60, 147]] * 2
