"""Hold the regions of each layout to a route that shares none of their integration."""

import numpy as np
from scipy.integrate import quad
from scipy.stats import multivariate_normal, norm
from timing import header, row

from sslmc_cli.models.spec import build
from sslmc_cli.pipeline import load


def models(**config):
    return [build(case.spec) for case in load({"l": 1} | config).cases]


def simplex_error(K, delta):
    """The Bayes error of a simplex: one normal, δ/√2 ahead, is not the largest of K."""

    def density(z):
        return -norm.pdf(z) * np.expm1((K - 1) * norm.logcdf(z + delta / np.sqrt(2)))

    return quad(density, -15, 15, epsabs=0, points=[-delta / 8**0.5])[0]


def orthant_error(model):
    """The Bayes error by Genz's method: a class is right if K − 1 linear scores are positive."""
    right = 0
    for klass, (mean, prior) in enumerate(zip(model.means, model.priors, strict=True)):
        steps = np.delete(model.means, klass, axis=0) - mean
        leads = (steps**2).sum(axis=1) / 2 + np.log(prior / np.delete(model.priors, klass))
        scores = multivariate_normal(cov=steps @ steps.T, allow_singular=True, seed=0)
        right += prior * scores.cdf(leads)
    return 1 - right


def report(name, pairs, slack=0.0):
    """Print how far the Bayes errors miss the second route's, also in stated standard errors."""
    misses = np.array([abs(model.least_error - expected) for model, expected in pairs])
    stderrs = np.array([model.region_mass_stderr(model) for model, _ in pairs])
    inside = np.sum(misses <= 1.96 * stderrs + slack)
    row(name, len(pairs), inside, f"{misses.max():.1e}", f"{stderrs.max():.1e}")
    return inside >= 0.9 * len(pairs)


def main():
    header("layout", "models", "inside the 95% interval", "largest miss", "largest stderr")
    grid = [(K, delta) for K in (3, 5, 10) for delta in (0.25, 1, 3, 6, 12)]
    simplices = [
        (*models(K=K, delta=delta, layout="simplex", dimensions=K + 3), simplex_error(K, delta))
        for K, delta in grid
    ]
    lines = [
        (*models(K=K, delta=delta, dimensions=5), 2 * (K - 1) / K * norm.cdf(-delta / 2))
        for K, delta in grid
    ]
    drawn = models(K=5, delta=[1, 4], layout="random", dimensions=10, priors="random", mixtures=15)
    passed = [
        report("simplex", simplices),
        report("line", lines, slack=1e-9),
        report("random", [(model, orthant_error(model)) for model in drawn], slack=1e-5),
    ]
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
