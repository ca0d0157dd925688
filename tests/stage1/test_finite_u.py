"""Stage 1 from u unlabelled points: the fit must measure the data, not the optimiser."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.mixture import GaussianMixture
from support import DATA, assert_close, assert_same_curves, table

import sslmc_cli
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.result_table import where
from sslmc_cli.stage1 import finite_u, histogram_fit
from sslmc_cli.stage1.histogram_fit import CELL, Fit, log_likelihood


@pytest.mark.parametrize("priors", [(1 / 3,) * 3, (0.7, 0.2, 0.1)])
def test_em_on_counts_equals_scikit_learn_on_the_points(priors):
    u = 20_000
    points = build(MixtureSpec(priors, 3.0)).draw(np.random.default_rng(0), (u, 1))[1].astype(float)
    cells, counts = np.unique(np.round(points / CELL), return_counts=True)
    fit, unconverged = finite_u.fit_histograms(3, cells * CELL, counts[None] / u, u)
    peer = GaussianMixture(3, covariance_type="tied", tol=1e-9, max_iter=1000, random_state=0).fit(
        points
    )
    fit, order = fit.in_order(), peer.means_[:, 0].argsort()
    assert not unconverged.any()
    # The grid costs far less than the sampling error, which is above 0.01.
    np.testing.assert_allclose(fit.means[:, 0], peer.means_[order, 0], atol=0.004)
    np.testing.assert_allclose(fit.weights[:, 0], peer.weights_[order], atol=0.001)
    np.testing.assert_allclose(fit.variance, peer.covariances_[0], atol=0.003)


def test_the_excess_falls_as_one_over_u():
    rows = table(K=3, delta=3, u=[2000, 20_000], l=60, methods="pcssl", nRep=1000)
    assert_close(rows["excess"], rows["stderr"], [4.9e-4, 5.1e-5], rows["stderr"])
    assert not rows["unconverged"].any()


@pytest.mark.parametrize("ties", ["average", "random"])
def test_a_huge_u_is_as_good_as_infinite(ties):
    rows = table(K=4, delta=3, u=[1e10, "inf"], l=[0, 2, 5], nRep=500, ties=ties, methods="pcssl")
    finite, infinite = where(rows, u=1e10), where(rows, u=np.inf)
    if ties == "average":  # the labelled sets are the same, too
        np.testing.assert_allclose(finite["error"], infinite["error"], atol=1e-4)
    assert_same_curves(finite, infinite)


def fitted_excess(priors, delta, u, trials=300):
    """The excess with unlimited labels, its standard error, and the share of unconverged fits."""
    true = build(MixtureSpec(priors, delta))
    learnt, unconverged = finite_u.learn_models(true, u, np.random.default_rng(0), trials)
    excess = np.trace(true.region_mass(true)) - np.trace(true.region_mass(learnt))
    return excess.mean(), excess.std() / trials**0.5, unconverged.mean()


def efficient_excess(priors, delta):
    """u times the excess of a maximum-likelihood fit: from Fisher's information, by differences."""
    K = len(priors)
    x = np.arange(-9, delta * (K - 1) + 9, 0.02)

    def parts(theta):
        weights = np.append(theta[K + 1 :], 1 - theta[K + 1 :].sum())
        return theta[:K], theta[K], weights

    def density(theta):
        means, sigma, weights = parts(theta)
        return stats.norm.pdf(x[:, None], means, sigma) @ weights

    def boundaries(theta):
        means, sigma, weights = parts(theta)
        return (means[1:] + means[:-1]) / 2 - sigma**2 * np.diff(np.log(weights)) / np.diff(means)

    theta = np.array([*delta * np.arange(K), 1, *priors[:-1]])
    scores, moves = (
        np.array([f(theta + h) - f(theta - h) for h in 1e-6 * np.eye(2 * K)]) / 2e-6
        for f in (density, boundaries)
    )
    information = 0.02 * (scores / density(theta)) @ scores.T
    variances = np.diag(moves.T @ np.linalg.solve(information, moves))
    heights = priors[:-1] * stats.norm.pdf(boundaries(theta) - theta[: K - 1])
    return delta * heights @ variances / 2


@pytest.mark.parametrize(
    ("priors", "delta", "u"),
    [
        ((0.8, 0.2), 1.0, 10**7),
        ((0.8, 0.2), 1.0, 10**9),
        ((0.8, 0.2), 1.0, 10**12),
        ((1 / 3,) * 3, 1.0, 10**10),
        ((0.99, 0.01), 3.0, 10**12),  # the grid's kurtosis would double the excess
    ],
)
def test_the_fit_is_as_good_as_fishers_information_allows(priors, delta, u):
    excess, stderr, unconverged = fitted_excess(priors, delta, u)
    assert_close(u * excess, u * stderr, efficient_excess(priors, delta))
    assert unconverged == 0


def test_em_alone_fails_that_check_and_says_so(monkeypatch):
    monkeypatch.setattr(histogram_fit, "NEWTON_STEPS", 0)
    excess, _, unconverged = fitted_excess((0.8, 0.2), 1.0, 10**9, trials=20)
    assert excess > 1e-4
    assert unconverged == 1


def test_a_billion_points_of_overlapping_classes():
    rows = table(priors=[0.8, 0.2], delta=1, u=1e9, l=3000, methods="pcssl", nRep=200)
    assert_close(rows["excess"], rows["stderr"], 2e-7)
    assert not rows["unconverged"].any()


@pytest.mark.parametrize(
    ("priors", "delta", "u", "most"),
    [
        ((0.9, 0.0495, 0.0495, 0.0005, 0.0005), 6.0, 10**7, 1e-7),  # EM's starts end at 0.1
        ((0.3, 0.005, 0.3, 0.005, 0.39), 4.0, 10**5, 1e-4),  # rare classes between common ones
    ],
)
def test_a_lesser_peak_is_left(priors, delta, u, most):
    excess, _, unconverged = fitted_excess(priors, delta, u, trials=10)
    assert excess < most
    assert unconverged == 0


RARE = (0.8, 0.15, 0.05)


def share_below_random_starts(priors, delta, u, trials=40, starts=20):
    """How often some random start of EM ends likelier than the fit, by a factor above e^0.1."""
    rng, K = np.random.default_rng(2), len(priors)
    x, shares = finite_u.draw_histograms(build(MixtureSpec(priors, delta)), u, rng, trials)
    fit, _ = finite_u.fit_histograms(K, x, shares, u)
    ours = log_likelihood(
        Fit(fit.means, fit.weights, fit.variance + finite_u.GRID_VARIANCE), x, shares
    )
    copies = np.repeat(shares, starts, axis=0)
    means = np.array([rng.choice(x[counts > 0], K, replace=False) for counts in copies]).T
    rivals = Fit(means, np.full(means.shape, 1 / K), np.ones(len(copies)))
    for _ in range(100):
        rivals = finite_u._step(rivals, x, copies)
    theirs = log_likelihood(rivals, x, copies).reshape(trials, starts).max(axis=1)
    return np.mean(u * (theirs - ours) > 0.1)


@pytest.mark.parametrize(
    ("priors", "delta", "u"),
    [(RARE, 3.0, 200), ((1 / 3,) * 3, 3.0, 20), ((0.6, 0.25, 0.1, 0.03, 0.02), 4.0, 300)],
)
def test_twenty_random_starts_find_no_likelier_fit(priors, delta, u):
    assert share_below_random_starts(priors, delta, u) <= 1 / 40


def test_they_do_without_merging_and_splitting(monkeypatch):
    monkeypatch.setattr(finite_u, "rearranged", lambda fit, *sample: [fit])
    assert share_below_random_starts(RARE, 3.0, 200) > 2 / 40


def test_a_rare_class_costs_what_the_likeliest_fit_costs():
    # From 1,200 fits, each the likeliest of 20 starts. EM's two starts alone give 0.021.
    rows = table(priors=list(RARE), delta=3, u=200, l=50, methods="pcssl", nRep=1200)
    assert_close(rows["excess"], rows["stderr"], 0.0089, 0.0005)


def test_a_fit_depends_on_its_own_points_alone(monkeypatch):
    x, shares = finite_u.draw_histograms(
        build(MixtureSpec(RARE, 3.0)), 200, np.random.default_rng(0), 40
    )

    def fitted(truth, trials):
        monkeypatch.setattr(finite_u, "draw_histograms", lambda *_: (x, shares[trials]))
        learnt, _ = finite_u.learn_models(build(truth), 200, None, len(trials))
        return np.vstack([learnt.means, learnt.priors, learnt.sigma])

    together = fitted(MixtureSpec(RARE, 3.0), range(40))
    np.testing.assert_array_equal(fitted(MixtureSpec((0.1, 0.2, 0.7), 50.0), range(40)), together)
    alone = np.hstack([fitted(MixtureSpec(RARE, 3.0), [trial]) for trial in range(10)])
    np.testing.assert_allclose(alone, together[:, :10], atol=1e-6)


@pytest.mark.parametrize(("K", "delta", "u"), [(2, 1.0, 100), (3, 1.0, 10**5), (3, 3.0, 20)])
def test_another_optimiser_cannot_improve_a_converged_fit(K, delta, u):
    true = build(MixtureSpec((1 / K,) * K, delta))
    x, shares = finite_u.draw_histograms(true, u, np.random.default_rng(1), 6)
    fits, unconverged = finite_u.fit_histograms(K, x, shares, u)
    assert not unconverged.any()

    def loss(theta, counts):
        weights = np.exp(theta[K:-1]) / np.exp(theta[K:-1]).sum()
        squares = (x[:, None] - theta[:K]) ** 2 / np.exp(theta[-1])
        return u * theta[-1] / 2 - counts @ np.log(np.exp(-squares / 2) @ weights)

    starts = np.vstack([fits.means, np.log(fits.weights), np.log(fits.variance + CELL**2 / 12)])
    for start, counts in zip(starts.T, u * shares, strict=True):
        best = optimize.minimize(loss, start, counts, method="BFGS")
        assert loss(start, counts) - best.fun < 0.05


def test_a_saddle_is_not_taken_for_a_peak(monkeypatch):
    x, shares = finite_u.draw_histograms(
        build(MixtureSpec((1 / 3,) * 3, 6.0)), 10**4, np.random.default_rng(0), 1
    )
    fit = Fit(np.array([[0.0], [9], [9]]), np.full((3, 1), 1 / 3), np.ones(1))
    for _ in range(500):  # EM comes to rest, and never parts equal means
        fit = finite_u._step(fit, x, shares)
    monkeypatch.setattr(histogram_fit, "NEWTON_STEPS", 0)
    assert not histogram_fit.climb(fit, x, shares, 10**4)[1][0]


def test_fits_that_do_not_converge_are_reported(recwarn):
    result = sslmc_cli.run({"K": 6, "delta": 0.25, "u": 1e12, "l": 3, "nRep": 10})
    assert any("did not converge" in str(note.message) for note in recwarn)
    assert result.table["unconverged"][0] > 0


def test_stored_fits_that_had_converged_repeat():
    stored = pd.read_csv(DATA / "format_1/stored.csv").query("name == 'fitted'")
    rows = table(priors=[0.6, 0.4], delta=3, u=100, l_max=3, nRep=100)
    np.testing.assert_allclose(rows["excess"], stored["excess"], rtol=1e-9)
