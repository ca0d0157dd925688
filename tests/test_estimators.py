"""Every part of a user's estimator that draws is seeded, also inside a search's grid."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier
from support import table

from sslmc_cli.estimators import UserEstimator, fresh_copy

PIPE = Pipeline([("c", ExtraTreeClassifier())])
TREE = ExtraTreeClassifier()


def search(grid, kind=GridSearchCV, **options):
    return kind(PIPE, grid, cv=KFold(2), **options)


@pytest.mark.parametrize(
    "estimator",
    [
        search({"c": [TREE]}),
        search([{"c": (make_pipeline(StandardScaler(), TREE),)}, {"c": np.array([TREE])}]),
        search({"c": [TREE]}, RandomizedSearchCV, n_iter=1),
        make_pipeline(search({"c": [search({"c": [TREE]})]})),
    ],
    ids=["grid", "several grids", "random search", "search in a search"],
)
def test_an_estimator_in_a_grid_gives_the_same_numbers_in_each_run(estimator):
    config = {"experiment": "compare", "data": "sklearn:wine", "learner": "kmeans"}
    config |= {"methods": [estimator], "l": [20], "fits": 2, "nRep": 4}
    first, second = (table(**config)["error"].tolist() for _ in range(2))
    assert first == second
    assert 0 < first[0] < 0.5
    assert TREE.random_state is None


def test_each_part_in_a_grid_gets_its_own_seed_for_each_labelled_set():
    frozen = FrozenEstimator(ExtraTreeClassifier(random_state=5).fit([[0], [1]], [0, 1]))
    grid = {"c": [TREE, TREE, frozen], "c__cv": [KFold(shuffle=True)]}
    estimator = UserEstimator.of("classifier", "search", search(grid))
    seeds = set()
    for seed in (1, 2):
        grid = estimator.seeded(seed).param_grid
        seeds |= {part.random_state for part in (*grid["c"][:2], *grid["c__cv"])}
        assert grid["c"][2].estimator.random_state == 5
    assert len(seeds - {None}) == 6


def test_a_seed_in_a_grid_is_kept_where_the_users_seeds_are():
    grid = {"c": [KMeans(random_state=3), KMeans()]}
    copy = fresh_copy(search(grid), lambda: 7, keeps_user_seeds=True)
    assert [part.random_state for part in copy.param_grid["c"]] == [3, 7]
