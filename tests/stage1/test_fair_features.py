"""On a table, the learner and the built-in methods get the same features, and a user their own."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import assert_close, table

import sslmc_cli

WINE, GRAPE = load_wine(return_X_y=True)
FEW = {"l": [3, 20], "fits": 2, "nRep": 100}
pytestmark = pytest.mark.filterwarnings("ignore:with only . fits|where few")


def test_the_nearest_mean_gets_scaled_features_on_wine():
    config = {"data": "sklearn:wine", "learner": "kmeans", "methods": "supervised", "l": 100}
    scaled, raw = (table(**config, scale=scale, nRep=4000) for scale in (None, "none"))
    assert_close(scaled["error"], scaled["stderr"], 0.041, 0.001)
    assert_close(raw["error"], raw["stderr"], 0.276, 0.001)


@pytest.mark.parametrize(
    "stage_1", [{"learner": "gaussian"}, {"learner": "kmeans", "u": 60}, {"memberships": "13"}]
)
def test_a_change_of_units_changes_no_result(stage_1):
    def errors(units, scale):
        X = WINE * units + 5 * (units != 1)
        if "memberships" in stage_1:
            X = np.column_stack([X, np.roll(GRAPE, 9)])
        methods = ["voting", "centroid", "supervised"]
        return table(data=(X, GRAPE), methods=methods, scale=scale, **stage_1, **FEW)["error"]

    same, other = np.ones(13), 10.0 ** np.arange(6, -7, -1)
    for scale in ("range", "standard"):
        np.testing.assert_allclose(errors(other, scale), errors(same, scale), atol=1e-9)
    assert np.abs(errors(other, "none") - errors(same, "none")).max() > 0.01


def test_a_users_function_gets_x_as_the_table_has_it():
    def checking(sets):
        assert np.isin(sets.x[..., -1], WINE[:, -1]).all()
        return np.zeros((len(sets.x), 3), int)

    assert len(table(data=(WINE, GRAPE), learner="kmeans", methods=[checking], **FEW)["l"]) == 2


def test_given_clusters_have_the_means_of_all_rows_for_centres():
    """The rows with a class lie nearer to the other cluster's centre."""
    x, clusters = (
        np.repeat([6.0, 4, 0, 10], [1, 1, 20, 20]),
        np.repeat([0, 1, 0, 1], [1, 1, 20, 20]),
    )
    data = np.column_stack([x, clusters]), [0, 1] + [None] * 40
    assert table(data=data, memberships="1", methods="centroid", l=1, nRep=20)["error"] == [1]


def test_the_u_rows_are_all_different_and_alone_set_the_scale():
    seen = []
    spy = make_pipeline(FunctionTransformer(lambda x: seen.append(x) or x), KMeans(3))
    table(data=(WINE, GRAPE), learner=spy, scale="range", u=150, l=1, fits=1, nRep=1)
    assert len(np.unique(seen[0], axis=0)) == len(seen[0]) == 150
    np.testing.assert_allclose([seen[0].min(axis=0), seen[0].max(axis=0)], [[0] * 13, [1] * 13])


@pytest.mark.parametrize("scale", ["none", "range"])
def test_a_users_estimator_picks_columns_of_their_frame_by_name(scale):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X = X.assign(site=y.map(dict(enumerate("abc")))).set_axis(np.arange(150)[::-1])
    columns = make_column_transformer((OneHotEncoder(), ["site"]), ("drop", [X.columns[0]]))
    config = {"data": (X, y), "learner": make_pipeline(columns, KMeans(3)), "scale": scale} | FEW
    assert table(**config)["floor"][0] == 0
    config |= {"learner": "kmeans", "methods": "supervised"}
    numbers = config | {"data": (X.drop(columns="site"), y)}
    assert np.array_equal(table(**config)["error"], table(**numbers)["error"])


def test_the_callers_settings_of_scikit_learn_reach_every_worker():
    first_column = make_column_transformer(("passthrough", ["x0"]))  # a name that only pandas keeps
    learner = make_pipeline(StandardScaler(), first_column, KMeans(3))
    config = {"data": (WINE, GRAPE), "learner": learner} | FEW
    with sklearn.config_context(transform_output="pandas"):
        assert sslmc_cli.run(config, jobs=2)._csv == sslmc_cli.run(config, jobs=1)._csv
    with pytest.raises(ValueError, match="failed"):
        sslmc_cli.run(config, jobs=1)


def test_only_em_is_said_not_to_converge_as_em():
    with pytest.warns(UserWarning, match=r"^KMeans\(.*\) did not converge in 100"):
        sslmc_cli.run({"data": (WINE, GRAPE), "learner": KMeans(9, max_iter=1)} | FEW)


def test_a_floor_that_is_no_better_than_the_commonest_class_earns_a_note(recwarn):
    config = {"learner": "kmeans"} | FEW
    sslmc_cli.run(config | {"data": (WINE, GRAPE)})
    assert not any("commonest" in str(warning.message) for warning in recwarn)
    with pytest.warns(UserWarning, match="no better than always naming the commonest class"):
        sslmc_cli.run(config | {"data": (WINE, np.arange(len(WINE)) % 5 == 0)})


@pytest.mark.parametrize(("classes", "rows"), [(900, 900), (3000, 30_000)])
def test_a_target_of_very_many_classes_is_refused_before_any_fit(classes, rows):
    with pytest.raises(ValueError, match=r"target: .*(too many for classes|past the limit)"):
        table(data=(np.arange(rows)[:, None], np.arange(rows) % classes), l=1)


def test_a_users_learner_gets_scaled_columns_unless_it_is_frozen():
    config = {"data": "sklearn:wine", "methods": "voting", "l": 15, "nRep": 400}
    assert table(**config, learner=KMeans(3))["error"][0] < 0.07
    X, y = load_wine(return_X_y=True)
    fitted = KMeans(3, random_state=0).fit(X)
    counts = pd.crosstab(fitted.labels_, y).to_numpy()
    rows = table(**config | {"methods": "supervised"}, learner=FrozenEstimator(fitted))
    assert rows["floor"][0] == pytest.approx(1 - counts.max(axis=1).sum() / len(y))
    assert rows["error"][0] < 0.15  # the other methods keep their scaled columns
