"""Hold the cycle bound and the swap bound to exact and to simulated excess risks.

Usage: python benchmarks/check_bounds.py [exact] [random] [paper] [cost]
The status is 1 if a bound is wrong, or if on the paper's grid it is less close than documented.
"""

import sys
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import wishart

import sslmc_cli
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.theory.cycle_bound import PCSSLBound, VotingBound
from sslmc_cli.theory.label_bounds import labels_sufficient
from sslmc_cli.theory.swap_bound import SwapBound

sys.path.append(str(Path(__file__).parents[1] / "tests/theory"))
from exact_excess import exact_excess, random_table, table_mixture

BOUNDS = (SwapBound, PCSSLBound, VotingBound)
SIGMAS = 4.5
TABLES = 1000
MIXTURES_OF_EACH_KIND, TRIALS = 6, 10_000
KINDS = ("line", "densities", "counts", "one covariance", "many covariances")
DEEP_TARGETS = (9e-4, 1e-5, 1e-9, 1e-15)  # of the cycle bound, which sets each l
MOST_LOOSENESS, LEAST_SWAP_SHARE = 1.05, 0.5


def exact():
    """Compare with the sum over every labelled set, on small discrete mixtures."""
    rng, points, wrong = np.random.default_rng(1), 0, 0
    for _ in range(TABLES):
        K = rng.integers(2, 5)
        joint = random_table(rng, K, rng.integers(2, 5))
        bounds = [bound(table_mixture(joint)) for bound in BOUNDS]
        for l in range({2: 9, 3: 5, 4: 4}[K]):
            excess = exact_excess(joint, l)
            lower, pcssl, voting = np.exp([bound.log_excess(l) for bound in bounds])
            misses = lower - excess["best"], excess["pcssl"] - pcssl, excess["voting"] - voting
            points, wrong = points + 1, wrong + (max(misses) > 1e-15)
    print(f"exact: {TABLES} tables, {points} values of l, {wrong} wrong")
    return wrong == 0


def random_components(rng, kind, K):
    """Draw the components of a mixture of one kind, as a config gives them."""
    if kind == "counts":
        return [{"family": "poisson", "mu": mean} for mean in rng.uniform(0.5, 4 * K, K)]
    if kind == "line":
        return [{"family": "norm", "loc": mean} for mean in rng.normal(0, K / 2, K)]
    if kind == "densities":
        families = rng.choice(["norm", "laplace", "logistic", "cauchy", "uniform", "expon"], K)
        places = zip(families, rng.normal(0, K / 2, K), rng.uniform(0.5, 3, K), strict=True)
        return [{"family": str(name), "loc": loc, "scale": scale} for name, loc, scale in places]
    d = int(rng.integers(2, 7))
    covariances = wishart.rvs(2 * d, np.eye(d) / (2 * d), K, random_state=rng)
    if kind == "one covariance":
        covariances[:] = covariances[0]
    places = zip(rng.normal(0, 1.5 / d**0.5, (K, d)).tolist(), covariances.tolist(), strict=True)
    return [{"family": "multivariate_normal", "mean": mean, "cov": cov} for mean, cov in places]


def random():
    """Compare with plain trials on random mixtures. The swap bound meets the best rule, too."""
    rng, all_right = np.random.default_rng(2), True
    print("random: kind, points, wrong; for an excess under 0.01, the bounds over the excess")
    for kind in KINDS:
        points, wrong, ratios = 0, 0, {"swap": [], "pcssl": [], "voting": []}
        for number in range(MIXTURES_OF_EACH_KIND):
            K = int(rng.integers(2, 6))
            priors = rng.dirichlet(np.full(K, 2)) if number % 2 else np.full(K, 1 / K)
            config = {"components": random_components(rng, kind, K), "priors": priors.tolist()}
            config |= {"methods": ["predictive", "pcssl", "voting"], "nRep": TRIALS}
            config |= {"experiment": "bounds", "l": [0, 1, 2, 4, 8, 15, 30, 60, 120]}
            rows = sslmc_cli.run(config | {"estimator": "plain"}, jobs=1).table
            lower, upper = 10 ** rows["log10_swap_lower"], 10 ** rows["log10_cycle_upper"]
            # Where no trial fails the standard error is 0, and only the interval says how little.
            most = np.maximum(rows["excess"] + SIGMAS * rows["stderr"], rows["excess_high"])
            least = rows["excess"] - SIGMAS * rows["stderr"]
            points, wrong = points + len(most), wrong + np.sum((lower > most) | (upper < least))
            is_clear = (rows["excess"] < 0.01) & (rows["excess"] > 10 * rows["stderr"])
            for name, method, bound in (
                ("swap", "predictive", lower),
                ("pcssl", "pcssl", upper),
                ("voting", "voting", upper),
            ):
                chosen = is_clear & (rows["method"] == method)
                ratios[name] += list(bound[chosen] / rows["excess"][chosen])
        ranges = (
            f"{name} {np.median(ratio):.2f} ({min(ratio):.2f} to {max(ratio):.2f})"
            for name, ratio in ratios.items()
            if ratio
        )
        print(f"  {kind}, {points}, {wrong}; {', '.join(ranges)}", flush=True)
        all_right &= wrong == 0
    return all_right


def paper():
    """Compare with importance sampling on the paper's grid, where the excess is under 1e-3."""
    all_right = True
    print("paper: K, delta, rule; the bounds over the excess; the largest relative standard error")
    for K, delta, method in product((3, 4, 5, 6), (0.25, 1, 5), ("pcssl", "voting")):
        mixture = build(MixtureSpec((1 / K,) * K, float(delta)))
        cycle_bound = {"pcssl": PCSSLBound, "voting": VotingBound}[method](mixture)
        ls = sorted({int(labels_sufficient(cycle_bound, target, 0)) for target in DEEP_TARGETS})
        config = {"K": K, "delta": delta, "l": ls, "methods": method, "estimator": "importance"}
        rows = sslmc_cli.run(config | {"nRep": 100_000}, jobs=1).table
        upper, lower = (
            np.exp([bound.log_excess(l) for l in ls]) / rows["excess"]
            for bound in (cycle_bound, SwapBound(mixture))
        )
        noise = SIGMAS * rows["stderr"] / rows["excess"]
        is_close = upper < MOST_LOOSENESS * (1 + noise)
        if method == "voting" and delta == 0.25 and K > 3:
            # At the first target the middle classes are still often swapped, and the union bound
            # counts one error many times. The findings state this limit.
            is_close[0] = True
        holds = (upper > 1 - noise) & (lower < 1 + noise) & is_close
        text = f"cycle {upper.min():.3f} to {upper.max():.3f}"
        if method == "pcssl":
            holds &= lower > LEAST_SWAP_SHARE
            text += f", swap {lower.min():.2f} to {lower.max():.2f}"
        verdict = "" if holds.all() else "  FAILS"
        print(f"  {K}, {delta}, {method}; {text}; {noise.max() / SIGMAS:.3f}{verdict}", flush=True)
        all_right &= holds.all()
    return all_right


def cost():
    """Time the first value of each bound, and a later one."""
    print("cost: CPU seconds of the first value, and of the next")
    for K in (8, 100, 1000):
        mixture, cells = build(MixtureSpec((1 / K,) * K, 1.0)), []
        for kind in BOUNDS:
            start = time.process_time()
            bound = kind(mixture)
            bound.log_excess(300 * K)
            middle = time.process_time()
            bound.log_excess(400 * K)
            cells.append(
                f"{kind.__name__} {middle - start:.3f}, {time.process_time() - middle:.3f}"
            )
        print(f"  K = {K}: {'; '.join(cells)}")
    return True


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    checks = {check.__name__: check for check in (exact, random, paper, cost)}
    results = [checks[name]() for name in sys.argv[1:] or checks]
    sys.exit(0 if all(results) else 1)
