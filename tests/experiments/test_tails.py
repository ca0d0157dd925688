"""Importance sampling, the bounds experiment, and Castelli and Cover."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binom, norm
from support import assert_close, assert_same_curves, table

import sslmc_cli
from sslmc_cli.simulation import importance
from sslmc_cli.theory.castelli_cover import TwoGaussians


def assert_two_classes_exact():
    rows = table(K=2, delta=1, l=[1, 11, 101, 401], estimator="importance")
    l, least = np.array([1, 11, 101, 401]), ndtr(-0.5)
    swapped = np.concatenate([binom.sf(l // 2, l, least), ndtr(-np.sqrt(l) / 2)])
    assert_close(rows["excess"], rows["stderr"], (1 - 2 * least) * swapped, slack=0)


def test_importance_sampling_against_the_closed_forms():
    assert_two_classes_exact()
    rows = table(K=3, delta=1, l=200, methods="pcssl", estimator="importance", nRep=50_000)
    assert_close(rows["excess"], rows["stderr"], 1.970e-9, slack=1e-12)


def test_that_check_fails_for_wrong_weights(monkeypatch):
    weight = importance.Proposal.weight
    monkeypatch.setattr(importance.Proposal, "weight", lambda *arguments: 1.15 * weight(*arguments))
    with pytest.raises(AssertionError):
        assert_two_classes_exact()


@pytest.mark.parametrize(
    "model",
    [
        {"K": 5, "delta": 1},
        {"priors": [0.6, 0.3, 0.1], "delta": 2},
        {"priors": [0.9, 0.02, 0.08], "delta": 0.5},
    ],
)
def test_importance_sampling_agrees_with_plain(model):
    config = model | {"l": [0, 1, 4, 12], "nRep": 30_000}
    assert_same_curves(table(**config, estimator="importance"), table(**config))


@pytest.mark.parametrize(
    ("K", "delta", "method", "l"),
    [
        (6, 1, "pcssl", 800),
        (6, 1, "voting", 15_000),
        (4, 5, "voting", 60),
        (3, 0.25, "pcssl", 6000),
    ],
)
def test_five_percent_at_1e_minus_15(K, delta, method, l):
    rows = table(K=K, delta=delta, l=l, methods=method, estimator="importance", nRep=100_000)
    assert 0 < rows["excess"][0] < 1e-15
    assert rows["stderr"][0] < 0.05 * rows["excess"][0]


def test_importance_sampling_warns_where_it_cannot_see():
    with pytest.warns(UserWarning, match="not to be trusted"):
        sslmc_cli.run({"K": 3, "delta": 5, "l": 5000, "estimator": "importance", "nRep": 100})


def test_fitted_slopes_match_the_exponents():
    rows = table(experiment="bounds", K=4, delta=1, l="1000..4000 by 500")
    np.testing.assert_allclose(rows["fitted_exponent"], rows["exponent"], rtol=0.02)


@pytest.mark.parametrize("known", [True, False])
def test_castelli_and_cover_against_a_naive_bayes_rule(known):
    """With real points, a plain grid over η, and the rule's error integrated numerically."""
    eta, delta, l, u, trials = 0.3, 1.5, 3, 40, 2500
    rng, w, line = (
        np.random.default_rng(0),
        np.linspace(0.002, 0.998, 250)[:, None],
        np.linspace(-7, 9, 1601),
    )
    f1, f2, excess = norm.pdf(line), norm.pdf(line, delta), []
    for _ in range(trials):
        first = rng.random(l + u) < eta
        x = rng.standard_normal(l + u) + delta * ~first
        one, two = w * np.exp(-(x**2) / 2), (1 - w) * np.exp(-((x - delta) ** 2) / 2)
        unlabelled = (one + two)[:, l:].prod(axis=1)
        right = unlabelled * np.where(first, one, two)[:, :l].prod(axis=1)
        swapped = unlabelled * np.where(first, two, one)[:, :l].prod(axis=1) * (not known)
        class_1 = right @ w * f1 + swapped @ (1 - w) * f2
        class_2 = right @ (1 - w) * f2 + swapped @ w * f1
        error = np.where(class_1 > class_2, (1 - eta) * f2, eta * f1).sum() / 100
        excess.append(error - TwoGaussians(eta, delta).bayes_error)
    mode = "known" if known else "unknown"
    rows = table(
        experiment="castelli_cover",
        eta=eta,
        delta=delta,
        l=l,
        u=u,
        correspondence=mode,
        nRep=30_000,
    )
    assert_close(rows["excess"], rows["stderr"], np.mean(excess), np.std(excess) / trials**0.5)


def test_castelli_and_cover_at_the_ends_of_their_range():
    rows = table(
        experiment="castelli_cover",
        eta=[0.02, 0.5],
        delta=[0.5, 8],
        l=[0, 100_000],
        u=10**8,
        nRep=2000,
    )
    assert_close(rows["excess"], rows["stderr"], rows["predicted"], slack=0.01 * rows["predicted"])
