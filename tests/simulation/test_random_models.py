"""Every estimator and solver on random models, against a naive simulator or an exact sum.

For a longer hunt: `python tests/simulation/test_random_models.py FIRST_SEED LAST_SEED TRIALS`.
"""

import sys

import naive
import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr
from support import SIGMAS

from sslmc_cli.pipeline import compute, load
from sslmc_cli.rules import RULES
from sslmc_cli.runner.trials import Execution

TRIALS = 1500
CONTINUOUS = (
    lambda at, rng: stats.norm(at, rng.uniform(0.3, 3)),
    lambda at, rng: stats.uniform(at, 2),
    lambda at, rng: stats.expon(at),
    lambda at, rng: stats.laplace(at),
    lambda at, rng: stats.gamma(rng.uniform(0.5, 4), at),
    lambda at, rng: stats.t(rng.uniform(1.5, 5), at),
)
DISCRETE = (
    lambda at, rng: stats.poisson(1 + at),
    lambda at, rng: stats.binom(12, 0.9 - 0.8 / (1 + at)),
    lambda at, rng: stats.geom(0.8 / (1 + at)),
)


def random_priors(K, rng):
    weights = 10 ** rng.uniform(-3, 0, K) if rng.random() < 0.6 else np.ones(K)
    return weights / weights.sum()


def random_model(rng):
    """Its config, the true model and the learnt one."""
    K, delta = int(rng.integers(2, 6)), float(np.exp(rng.uniform(np.log(0.05), np.log(20))))
    priors, places = random_priors(K, rng), delta * np.arange(K)
    kind = rng.choice(["line", "one family", "mixed families", "discrete", "space"])
    if kind == "line":
        components = [stats.norm(at) for at in places]
    elif kind == "space":
        size = rng.integers(2, 7)
        roots = np.eye(size) + rng.choice([0, 0.3]) * rng.standard_normal((K, size, size))
        means = delta * rng.standard_normal((K, size)) / np.sqrt(2 * size)
        covariances = roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(size)
        components = [*map(stats.multivariate_normal, means, covariances)]
    else:
        families = DISCRETE if kind == "discrete" else CONTINUOUS
        chosen = rng.choice(families, 1 if kind == "one family" else K)
        components = [chosen[i % len(chosen)](at, rng) for i, at in enumerate(places)]
    config = {"priors": priors} | (
        {"delta": delta} if kind == "line" else {"components": components}
    )
    true = learnt = naive.Model(components, priors)
    if kind == "line" and rng.random() < 0.3:
        config["bias"] = rng.uniform(-1, 1) * delta
        learnt = naive.Model([stats.norm(at - config["bias"]) for at in places], priors)
    elif rng.random() < 0.2:
        config["learnt_priors"] = random_priors(K, rng)
        learnt = naive.Model(components, config["learnt_priors"])
    return config, true, learnt


def simulated(config):
    return compute(load(config), Execution(jobs=1)).table


def assert_within(rows, expected, expected_error, what):
    """Within the 95% interval, stretched to SIGMAS standard errors."""
    miss = expected - rows["excess"]
    margin = np.where(miss > 0, rows["excess_high"], rows["excess_low"]) - rows["excess"]
    allowed = np.hypot(margin * SIGMAS / 1.96, expected_error)
    assert np.all(np.abs(miss) <= allowed), (
        what,
        rows["method"],
        rows["excess"],
        expected,
        allowed,
    )


def check_against_the_naive_simulator(seed, trials=TRIALS, **changes):
    rng = np.random.default_rng(seed)
    config, true, learnt = random_model(rng)
    l, noise = int(rng.choice([1, 2, 4, 8, 25])), rng.choice([0, 0, 0.2])
    sampling, methods = rng.choice(["random", "random", "per_class"]), list(RULES)
    mean, stderr = naive.excess(true, learnt, methods, l, sampling, noise, trials, rng)
    error = SIGMAS * stderr + 10 / trials  # it has no interval for what it did not see
    config |= {"l": l, "label_noise": noise, "sampling": sampling, "nRep": trials, "seed": seed}
    config |= changes
    assert_within(simulated(config | {"methods": methods}), mean, error, "average")
    matching = [methods.index(name) for name in ("pcssl", "voting", "noise_aware", "centroid")]
    overrides = {"methods": [methods[n] for n in matching], "ties": "random"}
    assert_within(simulated(config | overrides), mean[matching], error[matching], "random")
    if "delta" in config and learnt is true and not noise and sampling == "random":
        overrides = {"methods": methods[:2], "estimator": "importance"}
        assert_within(simulated(config | overrides), mean[:2], error[:2], "importance")


def swap_chance(first, second, distance, l):
    """That l labels favour swapping two Gaussians with these weights, summed over their counts."""
    n, k = np.arange(l + 1)[:, None], np.arange(l + 1)
    both = 1 if first + second > 1 - 1e-12 else first + second
    chance = stats.binom.pmf(n, l, both) * stats.binom.pmf(k, n, first / (first + second))
    lead = n * distance**2 / 2 + (2 * k - n) * np.log(first / second)
    return (chance * ndtr(-lead / (distance * np.sqrt(n + 1e-300)))).sum()


def check_the_tail_against_exact_sums(seed, trials=TRIALS):
    """Two classes are exact. With more, PC_SSL's excess lies close to the sum over the swaps."""
    rng = np.random.default_rng(seed)
    K, delta = int(rng.choice([2, 2, 3, 4, 6])), np.exp(rng.uniform(np.log(0.05), np.log(20)))
    priors, l = random_priors(K, rng), int(np.exp(rng.uniform(0, np.log(400))))
    config = {"priors": priors, "delta": delta, "l": l, "nRep": trials, "seed": seed}
    true = load(config).cases[0].scenario.typical_stage1.true
    A, terms = true.region_mass(true), []
    for i, j in zip(*np.triu_indices(K, 1), strict=True):
        cost = A[i, i] + A[j, j] - A[i, j] - A[j, i]
        terms.append(cost * swap_chance(priors[i], priors[j], delta * (j - i), l))
    for estimator in ("plain", "importance"):
        rows = simulated(config | {"estimator": estimator, "methods": ["pcssl", "voting"]})
        if K == 2:
            votes = stats.binom(l, A[0, 1] + A[1, 0])
            swapped = votes.sf(l / 2) + votes.pmf(l / 2) / 2
            assert_within(rows, np.array([terms[0], cost * swapped]), 1e-150, estimator)
        else:
            assert rows["excess_high"][0] > max(terms) / 3, (estimator, rows["excess"], terms)
            assert rows["excess_low"][0] <= 3 * sum(terms), (estimator, rows["excess"], terms)


@pytest.mark.parametrize("seed", range(10))
def test_against_the_naive_simulator(seed):
    check_against_the_naive_simulator(seed)


def test_that_check_fails_for_other_labels():
    with pytest.raises(AssertionError):
        check_against_the_naive_simulator(0, label_noise=0.4)


@pytest.mark.parametrize("seed", range(40))
def test_the_tail_against_exact_sums(seed):
    check_the_tail_against_exact_sums(seed)


if __name__ == "__main__":
    first, last, trials = map(int, sys.argv[1:])
    for seed in range(first, last + 1):
        for check in (check_against_the_naive_simulator, check_the_tail_against_exact_sums):
            try:
                check(seed, trials)
            except Exception as error:
                print(seed, check.__name__, repr(error), flush=True)
    print(f"checked seeds {first} to {last}")
