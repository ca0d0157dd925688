"""Castelli and Cover's theorems for any two densities and any Beta prior."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit
from support import assert_close, table

import sslmc_cli
from sslmc_cli.errors import InputError
from sslmc_cli.pipeline import load
from sslmc_cli.replication.castelli_cover import other_densities
from sslmc_cli.simulation.castelli_cover import _quadrature
from sslmc_cli.theory.castelli_cover import BetaPrior, TwoGaussians
from sslmc_cli.theory.density_pair import TwoDensities

COVER = {"experiment": "castelli_cover"}
LOGISTIC = {"components": [stats.logistic(), stats.logistic(2)], "eta": 0.4}
UNEQUAL_WIDTHS = {"components": [stats.norm(), stats.norm(2, 2)], "eta": 0.5}  # two boundaries


def model_of(**settings):
    return load(COVER | {"l": 1, "u": 1} | settings).cases[0].model


def constants(model):
    return model.unlabelled_information, model.curvature, model.exponent, model.bayes_error


# I_u, c, D and R*, computed apart from sslmc, with c as a sum over the boundary points.
@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (LOGISTIC, (1.0703, 0.9047, 0.18185, 0.26035)),
        (UNEQUAL_WIDTHS, (1.4889, 0.56053, 0.31157, 0.22669)),
    ],
)
def test_the_constants_of_two_pairs(pair, expected):
    assert constants(model_of(**pair)) == pytest.approx(expected, rel=1e-4)


def test_a_boundary_at_infinity_counts_in_c():
    """The boundary at x = 1 gives 1/π, and the tails, where f₁/f₂ tends to 1, as much again."""
    model = model_of(components=[stats.cauchy(), stats.cauchy(2)])
    assert model.curvature == pytest.approx(2 / np.pi, rel=1e-4)


@pytest.mark.parametrize(("eta", "delta"), [(0.5, 0.01), (0.3, 1), (1e-4, 3), (0.9, 12)])
def test_normal_components_repeat_the_closed_forms(eta, delta):
    general = model_of(eta=eta, components=[stats.norm(7, 3), stats.norm(7 + 3 * delta, 3)])
    exact = TwoGaussians(eta, delta)
    np.testing.assert_allclose(constants(general), constants(exact), rtol=1e-5)
    misses = min(delta, 1) * np.array([1e-4, 0.01, 1, 3, np.inf])
    log_odds = logit(eta) + np.r_[-misses, misses]
    np.testing.assert_allclose(general.excess_at(log_odds), exact.excess_at(log_odds), rtol=1e-3)
    for l, prior_log_odds in (0, 1), (1, 0), (30, 0), (1000, 0), (3, 2.5), (20, -80):
        chances = [model.swap_probability(l, prior_log_odds) for model in (general, exact)]
        np.testing.assert_allclose(*chances, rtol=1e-3)


def test_normal_components_repeat_the_simulation_of_delta():
    config = COVER | {"eta": 0.3, "l": [2, 9], "u": 60, "nRep": 4000, "eta_prior": [2, 5]}
    config["correspondence"] = "unknown"
    general, exact = (
        table(**config, components=[stats.norm(), stats.norm(1)]),
        table(**config, delta=1),
    )
    assert_close(general["excess"], general["stderr"], exact["excess"], exact["stderr"])


@pytest.mark.parametrize(
    "pair",
    [
        [stats.norm(), stats.cauchy(1)],
        [stats.laplace(), stats.laplace(1)],  # f₁/f₂ is constant in each tail
        [stats.beta(0.5, 0.5), stats.beta(2, 0.7)],  # both have a pole at 1
    ],
)
def test_the_cells_keep_the_information_and_the_exponent(pair):
    model = model_of(components=pair, eta=0.4)
    first, second = model.cell_masses
    information = np.sum((first - second) ** 2 / (0.4 * first + 0.6 * second))
    exponent = -np.log(2 * np.sqrt(0.4 * 0.6 * first * second).sum())
    assert information == pytest.approx(model.unlabelled_information, rel=1e-3)
    assert exponent == pytest.approx(model.exponent, rel=1e-3)


@pytest.mark.parametrize("l", [20, 300])  # drawn one by one, and counted in cells
def test_the_drawn_evidence_for_a_swap_has_the_cells_mean(l):
    """A label's mean is minus a Kullback–Leibler divergence, which differs between the classes."""
    class_1_labels = np.full((2000, 1), l // 4)
    model = model_of(**UNEQUAL_WIDTHS)
    evidence = model.draw_swap_evidence(l, class_1_labels, np.random.default_rng(0)).ravel()
    divergences = stats.entropy(*model.cell_masses), stats.entropy(*model.cell_masses[::-1])
    assert_close(evidence.mean(), stats.sem(evidence), -l * np.dot([1 / 4, 3 / 4], divergences))


def test_a_tie_between_the_two_matches_counts_half():
    """Outside (0, 1) a Laplace pair's evidence is exactly ±1, so two labels often cancel."""
    model = model_of(components=[stats.laplace(), stats.laplace(1)])
    x = np.random.default_rng(0).laplace(size=(2, 200_000))
    swaps = np.heaviside(-(np.abs(x - 1) - np.abs(x)).sum(axis=0).round(9), 0.5)
    assert_close(swaps.mean(), stats.sem(swaps), model.swap_probability(2))


@pytest.mark.parametrize("a", [0.01, 0.5, 1, 1.1, 2, 100])
@pytest.mark.parametrize("b", [0.01, 1, 3.5, 100])
def test_the_quadrature_gives_the_conjugate_posteriors_mean(a, b):
    for eta in 1e-4, 0.3, 0.99:
        for l in 0, 5, 800, 10**4, 10**7:
            k = round(eta * l)
            w, weights, log_prior = _quadrature(TwoGaussians(eta, 1), BetaPrior(a, b), l, 0)
            log_posterior = log_prior + k * np.log(w) + (l - k) * np.log1p(-w)
            mean = np.average(w, weights=weights * np.exp(log_posterior - log_posterior.max()))
            assert mean == pytest.approx((k + a) / (l + a + b), rel=1e-6)


def naive_excess(components, eta, eta_prior, correspondence, l, u, trials=3000):
    """Draw real points, average over quantiles of the prior, and integrate the rule's error."""
    first, second = components
    rng, line = np.random.default_rng(0), np.linspace(-14, 16, 751)
    etas = stats.beta(*eta_prior).ppf((np.arange(60) + 0.5) / 60)[:, None, None]
    is_first = rng.random((trials, l + u)) < eta
    x = np.where(is_first, first.rvs(is_first.shape, rng), second.rvs(is_first.shape, rng))
    class_1 = class_2 = 0
    for f, g in [(first, second), (second, first)][: 1 if correspondence == "known" else 2]:
        joint_1, joint_2 = etas * f.pdf(x), (1 - etas) * g.pdf(x)
        likelihood = np.where(is_first[:, :l], joint_1[..., :l], joint_2[..., :l]).prod(axis=2)
        likelihood *= (joint_1 + joint_2)[..., l:].prod(axis=2)
        class_1 = class_1 + np.outer(etas.ravel() @ likelihood, f.pdf(line))
        class_2 = class_2 + np.outer((1 - etas.ravel()) @ likelihood, g.pdf(line))
    errors = (1 - eta) * second.pdf(line), eta * first.pdf(line)
    excess = (np.where(class_1 > class_2, *errors) - np.minimum(*errors)).sum(axis=1) * 0.04
    return excess.mean(), stats.sem(excess)


@pytest.mark.parametrize(
    ("pair", "eta_prior", "correspondence", "l"),
    [
        (LOGISTIC, [0.5, 0.5], "known", 3),
        (UNEQUAL_WIDTHS, [2, 5], "known", 3),
        (UNEQUAL_WIDTHS | {"eta": 0.35}, [1, 1], "unknown", 3),
        (LOGISTIC | {"eta": 0.25}, [0.7, 3], "unknown", 0),  # the prior alone names the classes
        (LOGISTIC | {"eta": 0.25}, [5, 2], "unknown", 4),  # and here it misleads
    ],
)
def test_the_simulation_against_a_naive_bayes_rule(pair, eta_prior, correspondence, l):
    config = pair | {"eta_prior": eta_prior, "correspondence": correspondence, "l": l, "u": 12}
    naive = naive_excess(**config)
    rows = table(**COVER, **config, nRep=4000)
    assert_close(rows["excess"], rows["stderr"], *naive)
    other_prior = table(**COVER, **config | {"eta_prior": [9, 12]}, nRep=1000)
    with pytest.raises(AssertionError):
        assert_close(other_prior["excess"], other_prior["stderr"], *naive)


@pytest.mark.parametrize("pair", [LOGISTIC, UNEQUAL_WIDTHS])
@pytest.mark.parametrize("eta_prior", [[1, 1], [2, 5]])
def test_both_theorems_hold_for_other_densities(pair, eta_prior):
    config = COVER | pair | {"eta_prior": eta_prior, "nRep": 3000}
    known = table(**config, l=500, u=1000)
    unknown = table(**config, l=[4, 100], u=10**6, correspondence="unknown")
    for rows in known, unknown:
        assert_close(rows["excess"], rows["stderr"], rows["predicted"], slack=0.03 * rows["excess"])


@pytest.mark.parametrize(
    ("method", "factor", "claim"),
    [("information", 1.25, "Thm 1"), ("swap_probability", 1.6, "Thm 2")],
)
def test_verify_notices_a_wrong_prediction(method, factor, claim, monkeypatch):
    right = getattr(TwoDensities, method)
    monkeypatch.setattr(TwoDensities, method, lambda *arguments: factor * right(*arguments))
    check = next(check for check in other_densities() if check.claim.startswith(claim))
    assert check.verdict == "MISMATCH"


def test_the_chance_of_a_swap_falls_with_the_exponent_D():
    model = model_of(**UNEQUAL_WIDTHS)
    chances = [model.swap_probability(l) * np.sqrt(l) for l in (1000, 2000)]
    assert np.log(chances[0] / chances[1]) / 1000 == pytest.approx(0.31157, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"components": [stats.expon(), stats.norm()]}, r"1 lies on \(0, inf\), but component 2"),
        ({"components": [stats.uniform(), stats.uniform(0.5)]}, "with the same support"),
        ({"components": [stats.norm(), stats.pearson3(1)]}, "density of component 2 is 0"),
        ({"components": [stats.poisson(1), stats.poisson(3)]}, "these are discrete"),
        ({"components": [stats.multivariate_normal([0, x]) for x in (0, 1)]}, "are 2-dimensional"),
        ({"components": [stats.norm(x) for x in range(3)]}, "lists 3, but"),
        ({"components": [stats.expon(), stats.gamma(1)]}, "coincide"),
        ({"components": [stats.norm(), stats.norm(1e-6)]}, "too nearly equal"),
        ({"components": [stats.norm(), stats.norm(40)]}, "hardly overlap"),
        (LOGISTIC | {"eta": 0.1}, "components: at eta = 0.1 class 1 is nowhere the more probable"),
        (LOGISTIC | {"eta": 0.9}, "class 2 is nowhere"),
        ({"components": [stats.norm(), stats.norm(0, 2)], "eta": "1/3"}, "no boundary"),
        ({"components": [stats.norm(), stats.norm(0, 2)], "eta": 0.3334}, "nearly touch"),
        # They cross at x = 2, where the second has its corner.
        ({"components": [stats.laplace(), stats.laplace(2, 2)], "eta": 0.7869860421616}, "corner"),
        (LOGISTIC | {"delta": 1}, "delta: does not go with components"),
        ({}, "delta: this key is required, unless components"),
        ({"delta": 31}, "delta: must lie between"),
        ({"delta": 1, "eta_prior": [0, 1]}, "eta_prior: a and b must be above 0"),
        ({"delta": 1, "eta_prior": [2, 101]}, "past the limit of 100"),
        ({"delta": 1, "eta_prior": 2}, "the two numbers of a Beta"),
        ({"delta": 1, "eta_prior": [1, 2, 3]}, "the two numbers of a Beta"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        model_of(**settings)


def test_each_title_states_its_densities_and_its_prior():
    config = COVER | LOGISTIC | {"eta_prior": [[1, 1], [2, 5]], "l": [1, 2], "u": 9, "nRep": 2000}
    figure = sslmc_cli.run(config).figure
    titles = [" ".join(axis.get_title().split()) for axis in figure.axes]
    heading = " ".join(figure.get_suptitle().split())  # what the panels share stands over them
    assert all("logistic" in heading + title and "loc=2" in heading + title for title in titles)
    assert "Beta(1, 1)" in titles[0]
    assert "Beta(2, 5)" in titles[1]
