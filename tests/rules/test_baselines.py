"""Each built-in classifier beside the Bayes error. benchmarks/baselines.py has the full grid."""

import pytest
from baselines import (
    APART,
    MOST_EXCESS,
    MOST_HARM,
    OVERLAPPING,
    SKEWED,
    SUITED,
    measure_excess,
    measure_harms,
)
from support import assert_close

import sslmc_cli
from sslmc_cli.rules import CLASSIFIERS, em

CORRELATED, FIVE_ON_A_LINE = SKEWED["correlation 0.8"], OVERLAPPING["line, K = 5, δ = 3"]


def test_the_grid_has_every_classifier():
    assert set(SUITED) == {"supervised", *CLASSIFIERS}


@pytest.mark.parametrize("method", SUITED)
def test_a_classifier_comes_near_the_bayes_error(method):
    model = CORRELATED if method in ("logistic", "em") else APART["line, K = 3, δ = 5"]
    splits = 2 if method in ("cluster_kernel", "label_spreading") else 4
    assert measure_excess(method, model, splits).value < MOST_EXCESS


def test_a_classifier_that_the_model_does_not_suit_stays_far_from_it():
    assert measure_excess("supervised", CORRELATED, 4).is_above(MOST_EXCESS)


@pytest.mark.parametrize(("u", "expected"), [(30, 0.23), (300, 0.23), (1000, 0.22)])
def test_em_on_the_papers_model(u, expected):
    """The values are from an independent EM in plain loops, to two decimals."""
    config = {"experiment": "compare", "K": 3, "delta": 2, "l": 20, "methods": "em", "nRep": 40}
    table = sslmc_cli.run(config | {"u": u}, jobs=1).table
    assert_close(table["error"], table["stderr"], expected, slack=0.005)


def test_a_larger_pool_does_not_hurt_em(monkeypatch):
    def is_hurt():
        return measure_harms("em", FIVE_ON_A_LINE, 5, pools=(300, 3000))[0].is_above(MOST_HARM)

    assert not is_hurt()
    monkeypatch.setattr(em, "_first_slopes", lambda _, means, *__: means)  # a blurred start
    assert is_hurt()
