"""Columns that share one scale."""

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from sslmc_cli.labelling.suggest import suggest_rows
from sslmc_cli.learn import PCSSLClassifier

TRUTH = np.arange(150) % 3
NOISE = np.random.default_rng(0).normal(size=(150, 40))
COMPONENTS = NOISE / 10 + np.outer(1.5 * TRUTH, np.arange(40) == 0)  # one loud, the rest quiet
TEXTS = normalize(NOISE + 4 * np.eye(40)[TRUTH])


def fit(X, count, seed=0, **options):
    y = np.where(np.arange(150) < count, TRUTH, -1)
    return PCSSLClassifier([0, 1, 2], seed, **options).fit(X, y)


@pytest.mark.parametrize("rule", ["robust", "centroid"])
def test_quiet_columns_stay_quiet(rule):
    assert fit(COMPONENTS, 3, rule=rule, embeddings=True).score(COMPONENTS, TRUTH) > 0.95
    assert fit(COMPONENTS, 3, rule=rule).score(COMPONENTS, TRUTH) < 0.85


def test_suggestions_see_them_on_one_scale_too():
    rows, sizes = suggest_rows(COMPONENTS, np.zeros(150, bool), 3, embeddings=True)
    assert (sorted(TRUTH[rows]), list(sizes)) == ([0, 1, 2], [50, 50, 50])
    assert list(suggest_rows(COMPONENTS, np.zeros(150, bool), 3)[1]) != [50, 50, 50]


def test_a_class_is_still_named_by_elimination():
    assert fit(TEXTS, 2).score(TEXTS, TRUTH) > 0.95


@pytest.mark.parametrize("shape", [(4, 200), (30, 1)])
def test_very_few_rows_or_columns(shape):
    truth = np.arange(shape[0]) % 2
    X = np.random.default_rng(0).normal(size=shape) + 9 * truth[:, None]
    y = np.where(np.arange(len(X)) < 2, truth, -1)
    assert PCSSLClassifier(random_state=0, embeddings=True).fit(X, y).score(X, truth) == 1
