"""Each range of an integral holds its closed form, so the error of integration breaks no bound."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln, ellipk, gammaln, zeta

from sslmc_cli.models import discrete
from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.discrete import DiscreteMixture
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.multivariate import MultivariateMixture
from sslmc_cli.theory.integrals import integrals_of

HALVES = np.full(2, 0.5)


def assert_within(value_range, exact):
    assert np.all(value_range.low <= exact)
    assert np.all(exact <= value_range.high)


@pytest.mark.parametrize(
    ("f", "g", "log_overlap"),
    [
        (stats.laplace(0), stats.laplace(0.1), np.log(1.05) - 0.05),
        (stats.laplace(0), stats.laplace(100), np.log(51) - 50),
        (stats.gamma(0.3), stats.gamma(4), gammaln(2.15) - (gammaln(0.3) + gammaln(4)) / 2),
        (stats.beta(0.5, 2), stats.beta(2, 0.5), betaln(1.25, 1.25) - betaln(0.5, 2)),
        (stats.cauchy(0), stats.cauchy(0, 4), np.log(ellipk(15 / 16) / np.pi)),
        (stats.uniform(0), stats.uniform(0.3), np.log(0.7)),
        (stats.norm(0, 1), stats.norm(0, 3), np.log(0.6) / 2),
        (stats.poisson(1), stats.poisson(400), -(19**2) / 2),
        (stats.zipf(3), stats.zipf(4), np.log(zeta(3.5) / (zeta(3) * zeta(4)) ** 0.5)),
    ],
)
def test_overlaps(f, g, log_overlap, monkeypatch):
    monkeypatch.setattr(discrete, "MAX_VALUES", 1 << 14)  # which cuts off the tail of zipf
    kind = DiscreteMixture if hasattr(f, "pmf") else ContinuousMixture
    computed = integrals_of(kind([f, g], HALVES)).log_overlap
    assert computed.low[0, 1] <= log_overlap <= computed.high[0, 1]


@pytest.mark.parametrize("delta", [0.1, 3, 150])
def test_masses_of_densities_on_a_line(delta):
    mixture = ContinuousMixture([stats.laplace(0), stats.laplace(delta)], HALVES)
    stray = np.exp(-delta / 2) / 4
    assert_within(integrals_of(mixture).mass, np.where(np.eye(2), 0.5 - stray, stray))


@pytest.mark.parametrize(("delta", "dimension"), [(0.5, 10), (4, 3)])
def test_masses_of_gaussians_in_several_dimensions(delta, dimension):
    means, priors = delta * np.arange(4), np.array([0.3, 0.2, 0.25, 0.25])
    direction = np.full(dimension, dimension**-0.5)
    gaussians = [stats.multivariate_normal(mean * direction) for mean in means]
    line = GaussianLine(means, priors)
    assert_within(integrals_of(MultivariateMixture(gaussians, priors)).mass, line.region_mass(line))
