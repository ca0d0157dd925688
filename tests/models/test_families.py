"""Every family that is served, shifted and scaled, draws what its distribution function says."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete
from support import assert_close, assert_same_curves, table

from sslmc_cli.models import families
from sslmc_cli.models.base import Component
from sslmc_cli.pipeline import load
from sslmc_cli.results.notes import notes_before

SHAPES = dict(distcont + distdiscrete) | {"ksone": (10,)}  # SciPy's own examples
SUPPORTED = sorted(set(families.UNIVARIATE) - set(families.UNSUPPORTED) - {"poisson_binom"})


def shifted_and_scaled(name):
    """Ours, and SciPy's."""
    required, optional = families.parameters_of(name)
    parameters = dict(zip(required, SHAPES[name], strict=True))
    parameters |= dict(zip(optional, (10, 2.5), strict=False))
    component = Component(name, tuple(sorted((k, float(v)) for k, v in parameters.items())))
    return families.frozen(component), getattr(stats, name)(**parameters)


def fits_its_cdf(sampler, reference, size):
    rng = np.random.default_rng(0)
    x = sampler.rvs(size=size, random_state=rng)
    levels = reference.cdf(x)
    if hasattr(reference.dist, "pmf"):  # spread each step evenly
        levels -= rng.random(size) * reference.pmf(x)
    return stats.kstest(levels, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("name", SUPPORTED)
def test_draws_follow_the_distribution_function(name):
    assert fits_its_cdf(*shifted_and_scaled(name), size=100 if name in families.SLOW else 500)


def test_a_wrong_scale_fails_that_check():
    assert not fits_its_cdf(stats.gamma(2, 10, 3.2), stats.gamma(2, 10, 2.5), 500)


def test_a_shift_leaves_a_wrapped_familys_error_as_it_is():
    near, far = (
        table(components=[stats.vonmises_line(4, loc + i) for i in range(2)], l=20, nRep=500)
        for loc in (0, 10)
    )
    assert_same_curves(near, far, slack=1e-9)
    assert_close(far["error"][-1], far["stderr"][-1], stats.vonmises(4).sf(0.5), slack=5e-4)


@pytest.mark.parametrize("name", ["argus", "exponnorm", "foldcauchy", "rel_breitwigner"])
def test_quantiles_found_together_equal_scipys(name):
    ours, scipys = shifted_and_scaled(name)
    levels = [0, 1e-4, 0.3, 0.5]
    np.testing.assert_allclose(ours.ppf(levels), scipys.ppf(levels), rtol=1e-9)
    np.testing.assert_allclose(ours.isf(levels), scipys.isf(levels), rtol=1e-9)
    draws = [d.rvs(size=5, random_state=np.random.default_rng(0)) for d in (ours, scipys)]
    np.testing.assert_allclose(*draws, rtol=1e-9)


def test_slow_families_are_named_once():
    components = [Component(name, ()) for name in ("kstwo", "norm", "kstwo", "rel_breitwigner")]
    assert families.slow_families(components) == ["kstwo"]


def test_scipys_complaints_about_far_quantiles_do_not_reach_the_user(recwarn):
    table(components=[stats.beta(0.5, 2), stats.beta(2, 2)], l=1, nRep=10)
    assert not recwarn.list


@pytest.mark.parametrize("key", ["components", "learnt"])
def test_a_slow_family_warns_before_it_runs(key):
    normals = [{"family": "norm", "loc": i} for i in range(2)]
    config = {"components": normals, "l": 1} | {key: [normals[0], {"family": "ksone", "n": 5}]}
    (note,) = notes_before(load(config).cases)
    assert "SciPy computes ksone point by point" in note
