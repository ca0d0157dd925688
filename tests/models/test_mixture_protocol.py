"""What every mixture offers, against rejection sampling and closed forms."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr
from support import assert_close

from sslmc_cli.models.base import Component
from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.discrete import DiscreteMixture, FiniteTable
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.multivariate import MultivariateMixture
from sslmc_cli.models.spec import MixtureSpec, build

PRIORS = np.array([0.5, 0.3, 0.2])
HALVES = np.array([0.5, 0.5])
normal = stats.multivariate_normal

LINE = build(MixtureSpec(tuple(PRIORS), 1.5))
CONTINUOUS = ContinuousMixture([stats.gamma(0.5), stats.norm(2, 0.5), stats.laplace(1, 2)], PRIORS)
OVERLAPPING = ContinuousMixture([stats.uniform(i / 2) for i in range(3)], np.ones(3) / 3)
DISCRETE = DiscreteMixture([stats.poisson(1), stats.poisson(4), stats.binom(9, 0.8)], PRIORS)
PLANE = MultivariateMixture([normal([0, 0]), normal([2, 0], 0.5), normal([0, 1], [3, 1])], PRIORS)


def test_stream_keys_are_the_released_ones():
    assert MixtureSpec((0.25, 0.75), 1.5, shift=0.5).stream_key == (
        "Spec(priors=(0.25, 0.75), separation=1.5, components=None, shift=0.5)"
    )
    components = Component("norm", ()), Component("table", (("p", (0.5, 0.5)),))
    assert MixtureSpec((0.5, 0.5), components=components).stream_key == (
        "Spec(priors=(0.5, 0.5), separation=None, components=(Component(family='norm', "
        "parameters=()), Component(family='table', parameters=(('p', (0.5, 0.5)),))), shift=0.0)"
    )


def features(classes, x):
    """[feature, point]: each class's share, and its first two moments."""
    x = x.reshape(len(x), -1).T.astype(float)
    return np.vstack([(classes == c) * np.vstack([x[:1] ** 0, x, x**2]) for c in range(3)])


def assert_same_law(one, other):
    means = [f.mean(axis=1) for f in (one, other)]
    spread = np.hstack([one, other]).std(axis=1)
    assert_close(means[0], spread / one.shape[1] ** 0.5, means[1], spread / other.shape[1] ** 0.5)


def by_rejection(true, learnt, rng):
    classes, x = true.draw(rng, (60_000, 1))
    regions = learnt.region(x, lambda: learnt.log_joint(x), rng)
    return [features(classes[regions == j], x[regions == j]) for j in range(3)]


@pytest.mark.parametrize(
    ("true", "learnt"),
    [
        (LINE, LINE),
        (LINE, LINE.shifted_left(0.7)),
        (CONTINUOUS, CONTINUOUS),
        (CONTINUOUS, LINE.general),
        (OVERLAPPING, OVERLAPPING),
        (DISCRETE, DISCRETE),
        (PLANE, PLANE),
    ],
)
def test_draws_in_regions_equal_rejection_sampling(true, learnt):
    rng = np.random.default_rng(0)
    regions = np.repeat(np.arange(3, dtype=np.uint8)[:, None], 20_000, axis=1)
    classes, x = true.draw_in_regions(learnt, regions, rng)
    naive = by_rejection(true, learnt, rng)
    for j in range(3):
        assert_same_law(features(classes[j], x[j]), naive[j])
    with pytest.raises(AssertionError):
        assert_same_law(features(classes[0], x[0]), naive[1])


def test_draws_in_the_regions_of_a_model_learnt_in_each_trial():
    rng = np.random.default_rng(1)
    means, sigma = np.array([[0, -1], [1, 1.5], [3, 2.5]]), np.array([1, 0.7])
    learnt = GaussianLine(means, np.column_stack([PRIORS, PRIORS[::-1]]), sigma)
    regions = rng.integers(3, size=(30_000, 2), dtype=np.uint8)
    classes, x = LINE.draw_in_regions(learnt, regions, rng)
    for trial in range(2):
        alone = learnt.for_trials(slice(trial, trial + 1))
        np.testing.assert_array_equal(alone.edges[:, 0], learnt.edges[:, trial])
        for j, naive in enumerate(by_rejection(LINE, alone, rng)):
            asked = regions[:, trial] == j
            assert_same_law(features(classes[asked, trial], x[asked, trial]), naive)
    assert LINE.for_trials(slice(1)) is LINE
    assert PLANE.for_trials(slice(1)) is PLANE


@pytest.mark.parametrize("numerical", [False, True])
@pytest.mark.parametrize("side", [0, 1])
def test_draws_in_a_region_of_mass_1e_minus_30(numerical, side):
    true = build(MixtureSpec((0.5, 0.5), 1.0))
    learnt = true.shifted_left(-12 if side else 12)  # the boundary is 11.5 from the nearer mean
    if numerical:
        true, learnt = true.general, learnt.general
    assert true.region_mass(learnt)[side, side] == pytest.approx(ndtr(-11.5) / 2, rel=1e-6, abs=0)
    classes, x = true.draw_in_regions(learnt, np.full((1, 5000), side), np.random.default_rng(2))
    assert np.mean(classes == side) > 0.999
    beyond = np.abs(x[0] - side)
    assert stats.kstest(beyond, stats.truncnorm(11.5, np.inf).cdf).pvalue > 1e-4


def test_counts_keep_a_tiny_error_and_a_tiny_region():
    one, two, far = stats.poisson(1), stats.poisson(2), stats.poisson(300)
    apart, near = DiscreteMixture([one, far], HALVES), DiscreteMixture([one, two], HALVES)
    last = 52  # of the first region: 299 / ln 300 = 52.4
    np.testing.assert_allclose(apart.region_mass(apart)[0, 1], one.sf(last) / 2, rtol=1e-9)
    np.testing.assert_allclose(near.region_mass(apart)[1, 1], two.sf(last) / 2, rtol=1e-9)
    classes, x = near.draw_in_regions(apart, np.ones((1, 100), int), np.random.default_rng(0))
    assert classes.all()
    assert x.min() == last + 1


@pytest.mark.parametrize("model", [LINE, CONTINUOUS, DISCRETE, PLANE])
def test_points_of_given_classes_average_to_the_centres(model):
    classes = np.repeat(np.arange(3)[:, None], 20_000, axis=1)
    x = model.points(classes, np.random.default_rng(3))
    assert x.shape == classes.shape + model.point_shape
    assert_close(x.mean(axis=1), x.std(axis=1) / 20_000**0.5, model.centres)


def test_a_component_without_a_mean_is_centred_on_its_median():
    model = ContinuousMixture([stats.cauchy(3), stats.pareto(1)], HALVES)
    np.testing.assert_allclose(model.centres, [3, 2])
    tables = [FiniteTable(np.array([4.0, 0]), np.array([p, 1 - p])) for p in (0.25, 0.5)]
    np.testing.assert_allclose(DiscreteMixture(tables, HALVES).centres, [1, 2])


@pytest.mark.parametrize("model", [LINE, LINE.general])
def test_mass_outside_keeps_both_tails(model):
    reach = np.array([1, 12, np.inf])
    lower, upper = LINE.means[:, None] - reach, LINE.means[:, None] + 2 * reach
    expected = PRIORS[:, None] * (ndtr(-reach) + ndtr(-2 * reach))
    np.testing.assert_allclose(model.mass_outside(lower, upper), expected, rtol=1e-12)
    np.testing.assert_allclose(model.mass_outside(-upper, upper)[0, 1], ndtr(-24), rtol=1e-12)


def hellinger(model):
    return -np.expm1(model.log_bhattacharyya())


def two_normals(gap, scale):
    return -(gap**2) / (4 + 4 * scale**2) - np.log1p((scale - 1) ** 2 / (2 * scale)) / 2


@pytest.mark.parametrize("delta", [1e-17, 1, 20, 1e4])
def test_overlap_on_the_line(delta):
    line = build(MixtureSpec((0.5, 0.5), delta))
    assert line.log_bhattacharyya()[0, 1] == -(delta**2) / 8
    assert hellinger(line)[0, 1] == pytest.approx(-np.expm1(-(delta**2) / 8), abs=0)


@pytest.mark.parametrize(
    ("gap", "scale"), [(1e-8, 1), (0, 1 + 1e-7), (1, 2), (20, 1), (300, 0.1), (1e4, 1)]
)
def test_overlap_of_two_normals(gap, scale):
    line = ContinuousMixture([stats.norm(), stats.norm(gap, scale)], HALVES)
    plane = MultivariateMixture([normal([0, 0]), normal([gap, 0], [scale**2, 1])], HALVES)
    expected = two_normals(gap, scale)
    for model in (line, plane):
        np.testing.assert_allclose(model.log_bhattacharyya(), expected * (1 - np.eye(2)), rtol=1e-6)
        np.testing.assert_allclose(hellinger(model)[0, 1], -np.expm1(expected), rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "pair", "expected"),
    [
        (ContinuousMixture, [stats.uniform(), stats.uniform(0.75)], np.log(0.25)),
        (ContinuousMixture, [stats.uniform(), stats.uniform(2)], -np.inf),
        (ContinuousMixture, [stats.gamma(0.1), stats.gamma(0.1, scale=4)], 0.1 * np.log(0.8)),
        (ContinuousMixture, [stats.laplace(), stats.laplace(200)], np.log(101) - 100),
        (DiscreteMixture, [stats.poisson(1), stats.poisson(4)], -0.5),
        (DiscreteMixture, [stats.poisson(1), stats.poisson(10_000)], -(99**2) / 2),
    ],
)
def test_overlap_of_other_families(kind, pair, expected):
    assert kind(pair, HALVES).log_bhattacharyya()[0, 1] == pytest.approx(expected, rel=1e-6)
