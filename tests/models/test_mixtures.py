"""Any mixture."""

import numpy as np
import pytest
from scipy import stats
from support import assert_close, assert_same_curves, table

import sslmc_cli
from sslmc_cli.models.spec import build
from sslmc_cli.pipeline import load
from sslmc_cli.replication.stage_two import COUNTER_EXAMPLE
from sslmc_cli.result_table import where
from sslmc_cli.theory.bounds import disjoint_error

ALL = ["voting", "pcssl", "predictive"]


def region_mass(**config):
    model = build(load(config | {"l": 0}).cases[0].spec)
    return model.region_mass(model)


@pytest.mark.parametrize("priors", [(0.2, 0.3, 0.5), (0.49, 0.02, 0.49)])
def test_numerical_regions_equal_the_closed_form(priors):
    exact = region_mass(priors=priors, delta=1.5)
    numerical = region_mass(priors=priors, components=[stats.norm(1.5 * i) for i in range(3)])
    np.testing.assert_allclose(numerical, exact, atol=1e-10)


@pytest.mark.parametrize("weight", [0.5, 1 / 3 + 1e-3, 1 / 3 + 1e-8, 0.3])
def test_a_region_of_two_intervals_and_one_that_shrinks_to_nothing(weight):
    # The narrow Gaussian wins within ±reach of their common mean, which no quantile hits exactly.
    reach = np.sqrt(max(8 / 3 * np.log(2 * weight / (1 - weight)), 0))
    inside = 2 * stats.norm.cdf(reach / np.array([1, 2])) - 1
    expected = np.array([[weight], [1 - weight]]) * np.column_stack([inside, 1 - inside])
    ours = region_mass(priors=[weight, 1 - weight], components=[stats.norm(0, 1), stats.norm(0, 2)])
    np.testing.assert_allclose(ours, expected, atol=1e-8)


@pytest.mark.parametrize(
    "components",
    [
        [stats.gamma(0.5), stats.gamma(2), stats.expon(scale=4)],
        [stats.cauchy(), stats.cauchy(2, 0.1), stats.norm(1, 3)],
        [stats.beta(0.5, 0.5), stats.uniform(0.3, 1), stats.lognorm(1)],
    ],
)
def test_regions_against_a_fine_grid(components):
    levels = (np.arange(2_000_000) + 0.5) / 2_000_000
    quantiles = components[2].ppf(levels)
    winner = np.argmax([component.pdf(quantiles) for component in components], axis=0)
    expected = np.bincount(winner, minlength=3) / len(levels) / 3
    np.testing.assert_allclose(region_mass(components=components)[2], expected, atol=1e-6)


@pytest.mark.parametrize("ties", ["average", "random"])
def test_disjoint_uniforms_give_eq_13(ties):
    components = [{"family": "uniform", "loc": 2 * i} for i in range(5)]
    rows = table(components=components, l_max=10, methods=ALL, ties=ties, nRep=4000)
    assert_close(rows["error"], rows["stderr"], disjoint_error(5, 10)[rows["l"]], slack=1e-9)


def test_the_counter_example_gives_its_two_fractions():
    components = [{"family": "table", "p": [f"{n}/20" for n in row]} for row in COUNTER_EXAMPLE]
    rows = table(components=components, l=2, nRep=1_000_000)
    exact = np.array([11153 / 15360, 279223 / 384000])
    assert_close(rows["error"], rows["stderr"], exact)
    with pytest.raises(AssertionError):
        assert_close(rows["error"], rows["stderr"], exact[::-1])


def test_unequal_priors_give_the_corrected_eq_8():
    rows = table(priors=[0.9, 0.1], delta=1, l=1, methods="pcssl", nRep=100_000)
    assert_close(rows["error"], rows["stderr"], 0.1779, slack=1e-4)


def test_three_ways_to_write_a_wrong_model_agree():
    config = {"l": [1, 3, 10], "methods": ALL}
    shifted = [stats.norm(4 * i - 1.5, 2) for i in range(3)]
    biased = table(K=3, delta=4, sigma=2, bias=1.5, **config)
    assert_same_curves(biased, table(K=3, delta=4, sigma=2, learnt=shifted, **config))
    assert_same_curves(
        biased, table(components=[stats.norm(4 * i, 2) for i in range(3)], bias=1.5, **config)
    )


def test_multivariate_gaussians_reduce_to_the_line():
    cov = np.array([[2, 0.8], [0.8, 1]])
    step = np.linalg.cholesky(cov) @ [0.9, 1.2]  # a Mahalanobis distance of 1.5
    config = {"l": [0, 2, 8, 60], "methods": ALL, "nRep": 4000}
    plane = table(components=[stats.multivariate_normal(i * step, cov) for i in range(3)], **config)
    assert_same_curves(plane, table(K=3, delta=1.5, **config), slack=3 / 4000)
    assert np.all(plane["stderr"] > 1e-6)  # even where no trial fails: the integration's share


def test_discrete_ties_are_shared():
    # Poisson(1) and Poisson(2) tie nowhere; these two binomials tie at 2.
    mass = region_mass(components=[stats.binom(4, 0.3), stats.binom(4, 0.7)])
    p = stats.binom(4, 0.3).pmf(range(5))
    assert mass[0, 1] == pytest.approx((p[2] / 2 + p[3:].sum()) / 2)
    rows = table(components=[stats.binom(4, 0.3), stats.binom(4, 0.7)], l=1, methods=ALL)
    least = rows["bayes_error"]
    assert_close(rows["error"], rows["stderr"], 2 * least * (1 - least))


@pytest.mark.parametrize(
    "config",
    [
        {"components": [stats.poisson(1), stats.poisson(4), stats.binom(9, 0.5)]},
        {"components": [stats.uniform(0, 2), stats.uniform(1, 2), stats.gamma(0.01)]},
        {"components": [stats.hypergeom(30, n, 6) for n in (5, 12, 20)]},
        {
            "components": [
                stats.truncnorm(0, np.inf),
                stats.truncnorm(-np.inf, 1),
                stats.pareto(0.01),
            ]
        },
        {"components": [stats.expon(), stats.expon(1), stats.expon(2)], "bias": -1.5},
        {"K": 3, "delta": 1, "learnt": [stats.uniform(i) for i in (0, 1, 50)]},
        {
            "components": [stats.poisson(m) for m in (1, 5, 9)],
            "learnt": [stats.binom(3, p) for p in (0.2, 0.5, 1)],
        },
        {"K": 3, "delta": 1, "learnt_priors": [0.8, 0.1, 0.1], "bias_in": "classification"},
    ],
)
def test_zero_densities_and_impossible_labels_give_defined_results(config):
    config = config | {"l": [0, 1, 5, 20], "nRep": 3000}
    rows = table(**config, methods=ALL)
    assert np.all(np.isfinite(rows["stderr"]) & (rows["excess"] > -1e-12) & (rows["error"] <= 1))
    np.testing.assert_allclose(where(rows, l=0)["error"], 2 / 3)
    assert_same_curves(table(**config), table(**config, ties="random"))


def test_rounded_priors_are_normalised_with_a_note():
    config = {"K": 3, "delta": 1, "l": 2, "nRep": 100}
    with pytest.warns(UserWarning, match="priors sum to 0.99"):
        rounded = sslmc_cli.run(config | {"priors": [0.33] * 3})
    assert list(rounded.table["error"]) == list(table(**config)["error"])
