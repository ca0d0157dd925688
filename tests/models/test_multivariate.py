"""The regions of multivariate Gaussians, against closed forms, down to tiny masses."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr
from support import assert_close, table

from sslmc_cli.models import quadrature
from sslmc_cli.models.base import bayes_error
from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.multivariate import MultivariateMixture

normal = stats.multivariate_normal


def mixture(distributions, priors=None):
    priors = np.ones(len(distributions)) if priors is None else np.array(priors)
    return MultivariateMixture(distributions, priors / priors.sum())


def with_its_line(frame, means, scales, priors):
    """Gaussians that differ along the frame's first axis alone, and the same ones on that line."""
    others = [1] * (len(frame) - 1)
    pairs = list(zip(means, scales, strict=True))
    model = mixture(
        [normal(m * frame[:, 0], frame * [s * s, *others] @ frame.T) for m, s in pairs], priors
    )
    return model, ContinuousMixture([stats.norm(m, s) for m, s in pairs], model.priors)


def random_frame(dimension, rng):
    return np.linalg.qr(rng.normal(size=(dimension, dimension)))[0] * rng.uniform(0.5, 2, dimension)


def assert_error(true, learnt, expected, precision=0.01):
    stderr = true.region_mass_stderr(learnt)
    assert_close(bayes_error(true.region_mass(learnt)), stderr, expected, slack=0)
    assert stderr < precision * expected


def test_two_gaussians_12_apart():
    rows = table(components=[normal([0, 0]), normal([12, 0])], l=30, methods="pcssl", nRep=100)
    assert rows["error"] == pytest.approx(ndtr(-6), rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("dimension", "means", "scales", "priors", "shift"),
    [
        (2, [0, 60], [1, 1], [1, 1], 0),
        (3, [0, 15], [1, 1.5], [9, 1], 0),
        (10, [0, 12, 25, 36], [1, 0.8, 1.2, 1], [4, 3, 2, 1], 0),
        (6, [0, 14, 28], [1, 1, 1], [1, 1, 1], 1.5),
        (2, [0, 10, 10.5], [1, 1, 1], [1, 1, 1e-6], 0),  # a well-seen error beside a hidden one
    ],
)
def test_tiny_errors(dimension, means, scales, priors, shift):
    frame = random_frame(dimension, np.random.default_rng(0))
    true, line = with_its_line(frame, means, scales, priors)
    learnt, learnt_line = true, line
    if shift:
        learnt, learnt_line = with_its_line(frame, np.add(means, shift), scales, priors)
    assert_error(true, learnt, bayes_error(line.region_mass(learnt_line)))


def test_the_components_own_points_fail_that_check(monkeypatch):
    monkeypatch.setattr(quadrature, "_with_rare_errors", lambda plain, true, learnt: plain)
    model = mixture([normal([0, 0]), normal([12, 0])])
    with pytest.raises(AssertionError):
        assert_error(model, model, ndtr(-6))


def test_a_narrow_gaussian_inside_a_wide_one():
    model = mixture([normal(np.zeros(30)), normal(np.zeros(30), 25)])
    square_radius = 60 * np.log(5) / (1 - 1 / 25)
    expected = (stats.chi2(30).sf(square_radius) + stats.chi2(30).cdf(square_radius / 25)) / 2
    assert expected < 1e-8
    assert_error(model, model, expected, precision=0.05)


def test_a_grid_of_classes():
    model = mixture([normal([14 * i, 14 * j]) for i in range(4) for j in range(4)])
    assert_error(model, model, 3 * ndtr(-7), precision=0.05)  # three neighbours, on average


def test_a_region_of_mass_1e_minus_30_in_a_corner():
    true = mixture([normal([-i, -i]) for i in range(4)])
    # The first learnt region is x > 8, y > 8.
    learnt = mixture([normal(mean) for mean in ([9, 9], [7, 9], [9, 7], [7, 7])])
    expected = [[ndtr(-8) ** 2 / 4, ndtr(-8) / 4], [ndtr(-9) ** 2 / 4, ndtr(-9) / 4]]
    np.testing.assert_allclose(true.region_mass(learnt)[:2, :2], expected, rtol=0.05)
    classes, x = true.draw_in_regions(learnt, np.zeros((1, 300), int), np.random.default_rng(0))
    assert not classes.any()
    assert stats.kstest(x[0, :, 0], stats.truncnorm(8, np.inf).cdf).pvalue > 1e-4


def test_an_empty_region_stays_empty():
    model = mixture([normal([i, 0]) for i in range(3)], [0.49, 0.02, 0.49])
    assert not model.region_mass(model)[:, 1].any()


def test_the_standard_error_covers(monkeypatch):
    """From errors that many points hit, through those that a few do, to those that none does."""
    monkeypatch.setattr(quadrature, "BUDGET", 2**11)
    rng, misses = np.random.default_rng(0), []
    for distance in np.linspace(2, 14, 150):
        frame, prior = random_frame(rng.integers(2, 7), rng), rng.choice([0.5, 0.1, 0.001])
        model, _ = with_its_line(frame, [0, distance], [1, 1], [prior, 1 - prior])
        edge = distance / 2 + np.log(prior / (1 - prior)) / distance
        exact = prior * ndtr(-edge) + (1 - prior) * ndtr(edge - distance)
        misses.append(abs(bayes_error(model.region_mass(model)) - exact))
        misses[-1] /= model.region_mass_stderr(model)
    assert np.mean(np.array(misses) < 1.96) >= 0.93
    assert np.median(misses) > 0.1  # nor is it far too wide
