import json
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, assert_close, table

from sslmc_cli import min_labels
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.rules import RULES
from sslmc_cli.theory import bounds
from sslmc_cli.theory.bounds import disjoint_error
from sslmc_cli.theory.castelli_cover import TwoGaussians
from sslmc_cli.theory.min_labels import as_printed, by_integral, by_subsets, for_three_classes

AUTHORS = list(json.loads((DATA / "authors_package.json").read_text()).values())
_, L_K, L_3, DISJOINT, PERMUTATIONS, PERMUTATION_ERRORS = AUTHORS


def line(K, delta):
    return build(MixtureSpec((1 / K,) * K, delta))


def test_min_labels_match_the_authors_package():
    for K, value in L_K.items():
        assert min_labels(int(K)) == pytest.approx(value, rel=1e-12)
    for case in L_3:
        assert min_labels(case["priors"]) == pytest.approx(case["value"], rel=1e-12)
        assert for_three_classes(np.array(case["priors"])) == pytest.approx(case["value"])


def test_disjoint_error_matches_the_authors_package():
    for K, errors in DISJOINT.items():
        np.testing.assert_allclose(disjoint_error(int(K), 30), errors, rtol=1e-9, atol=1e-15)


def test_errors_of_assignments_match_the_authors_package():
    for K, by_delta in PERMUTATION_ERRORS.items():
        class_of_region = np.array(PERMUTATIONS[K]) - 1
        for delta, errors in by_delta.items():
            model = line(int(K), float(delta))
            ours = 1 - model.region_mass(model)[class_of_region, np.arange(int(K))].sum(axis=1)
            np.testing.assert_allclose(ours, errors, atol=1e-12)


@pytest.mark.parametrize("K", [2, 3, 50, 51, 114, 300])
def test_equal_priors_by_every_route(K):
    exact = float(as_printed(K))
    assert min_labels(K) == pytest.approx(exact, rel=1e-13)
    assert min_labels([1 / K] * K) == pytest.approx(exact, rel=1e-11)


@given(st.lists(st.integers(1, 10**6), min_size=2, max_size=8))
def test_any_priors_against_exact_fractions(counts):
    sets = (s for size in range(2, len(counts) + 1) for s in combinations(counts, size))
    exact = float(sum((-1) ** len(s) * (len(s) - 1) * Fraction(sum(counts), sum(s)) for s in sets))
    priors = np.array(counts) / sum(counts)
    assert by_subsets(priors[None])[0] == pytest.approx(exact, rel=1e-10)
    assert by_integral(priors) == pytest.approx(exact, rel=1e-10)


def test_the_monte_carlo_estimate_agrees_for_hundreds_of_classes():
    priors = np.random.default_rng(0).dirichlet(np.full(300, 5))
    rows = table(experiment="min_labels", priors=priors, nRep=5000)
    assert_close(rows["estimate"], rows["stderr"], rows["l_K"])
    with pytest.raises(AssertionError):
        assert_close(rows["estimate"], rows["stderr"], min_labels(300))


@pytest.mark.parametrize("bad", [1, 2.5, True, "3", [1.0], [0.5, 0.6], [1, 0], [np.nan, 1], 10**30])
def test_min_labels_refuses(bad):
    with pytest.raises(ValueError, match=r"K must|weight"):
        min_labels(bad)


def test_the_bins_of_figure_2b_summarise_the_full_table():
    config = {"experiment": "min_labels", "K": 4, "samples": 2000}
    full, one_bin = table(**config, bins=0), table(**config, bins=1)
    assert one_bin["count"] == len(full["l_K"]) == 2000
    assert one_bin["l_K"] == pytest.approx(np.median(full["l_K"]))


@pytest.mark.parametrize(
    ("spec", "pcssl", "voting"),
    [
        (MixtureSpec((1 / 3,) * 3, 1.0), 0.081574, 0.029382),
        (MixtureSpec((1 / 4,) * 4, 1.0), 0.060548, 0.008116),
        (MixtureSpec((0.6, 0.3, 0.1), 2.0), 0.21059, 0.09246),
    ],
)
def test_exponents(spec, pcssl, voting):
    for model in (build(spec), build(spec.as_components())):
        assert RULES["pcssl"].exponent(model) == pytest.approx(pcssl, rel=1e-4)
        assert RULES["voting"].exponent(model) == pytest.approx(voting, rel=1e-4)


def test_bounds_survive_in_logarithms():
    model = line(3, 1.0)
    mass = model.region_mass(model)
    assert bounds.margin(mass) == pytest.approx(0.047065, abs=1e-6)
    assert list(bounds.log_upper_bound(mass, np.array([1877, 1878])) > 0) == [True, False]
    assert -np.inf < bounds.log_lower_bound(8, 5, 0.01, np.array(10**6), page=False) < -1e12


@pytest.mark.parametrize(
    ("eta", "delta", "expected"),
    [
        (0.5, 1, (4, 0.81622, 1.40826, 0.125, 0.30854)),
        (0.3, 1, (4.76190, 0.87533, 1.27753, 0.21218, 0.25300)),
        (0.3, 2, (4.76190, 2.50970, 0.57465, 0.58718, 0.13875)),
        (0.1, 2, (11.11111, 4.56993, 1.22533, 1.01083, 0.07006)),
    ],
)
def test_castelli_and_covers_constants(eta, delta, expected):
    m = TwoGaussians(eta, delta)
    ours = m.labelled_information, m.unlabelled_information, m.curvature, m.exponent, m.bayes_error
    assert ours == pytest.approx(expected, abs=1e-5)
