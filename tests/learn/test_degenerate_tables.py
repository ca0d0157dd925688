"""No table gives NaN or a library's warning. `make check-degenerate` runs the whole grid."""

import warnings

import numpy as np
import pandas as pd
import pytest
from degenerate import COLUMNS, ROUTES, SHAPES, K, check_estimator, no_raw_warnings, table

import sslmc_cli
from sslmc_cli.learn import PCSSLClassifier


@pytest.mark.parametrize("column", COLUMNS)
def test_each_odd_column_on_some_routes(column, tmp_path):
    rng = np.random.default_rng(list(COLUMNS).index(column))
    check_estimator(*table(column, rng.choice(list(SHAPES)), 0), tmp_path)
    for place in rng.choice(len(ROUTES), 2, replace=False):
        check, options = ROUTES[place]
        check(*table(column, rng.choice(list(SHAPES)), 0), tmp_path, **options)


def test_the_check_notices_a_warning_of_numpy():
    with pytest.raises(AssertionError, match="divide by zero"), no_raw_warnings():
        np.ones(1) / 0


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
@pytest.mark.parametrize("embeddings", [False, True])
def test_the_unit_of_the_columns_changes_nothing(unit, embeddings):
    X, y = table("two values", "beside others", 0)
    model = PCSSLClassifier(random_state=0, embeddings=embeddings)
    expected = model.fit(X, y).label_distributions_
    np.testing.assert_array_equal(model.fit(unit * X, y).label_distributions_, expected)


def test_a_new_value_far_beyond_a_tiny_range_gets_one_in_K():
    X, y = table("zeros and 1e-60", "beside others", 0)
    row = [[0.5, 0, 0]]
    probabilities = PCSSLClassifier(random_state=0).fit(X, y).predict_proba(row)
    np.testing.assert_allclose(probabilities, 1 / K, atol=1e-5)

    frame = pd.DataFrame([*X, *row * K]).add_prefix("x").assign(part=["train"] * 60 + ["test"] * K)
    config = {"experiment": "compare", "data": (frame, np.arange(63) % K), "test": "part", "l": 9}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        result = sslmc_cli.run(config | {"methods": "cluster_kernel", "nRep": 4, "fits": 2})
    np.testing.assert_allclose(result.table["error"], 1 - 1 / K)
