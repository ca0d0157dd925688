"""Hold each built-in classifier to the Bayes error, on Gaussian mixtures that suit it.

Usage: python benchmarks/baselines.py [METHOD...]
With many labels a classifier must come near the Bayes error. With few, a larger pool must not hurt.
The status is 1 if one fails.
"""

import sys
import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import multivariate_normal

import sslmc_cli

MANY_LABELS_PER_K, FEW_LABELS_PER_K = 150, 7
POOLS = (50, 300, 1000, 3000)  # the last is past the size at which label spreading iterates
POOL_FOR_MANY_LABELS = 1000
MOST_EXCESS, MOST_HARM = 0.02, 0.01
SIGMAS = 3  # standard errors that are allowed beyond those two limits


class Model(NamedTuple):
    means: np.ndarray  # [class, axis]
    covariance: np.ndarray
    priors: tuple[float, ...]

    def bayes_error(self):
        """Estimate it from SciPy's densities, within 0.001, with no code of sslmc."""
        rng, error = np.random.default_rng(0), 0
        components = [multivariate_normal(mean, self.covariance) for mean in self.means]
        for prior, component in zip(self.priors, components, strict=True):
            x = component.rvs(50_000, random_state=rng)
            joint = np.column_stack([other.pdf(x) for other in components]) * self.priors
            error += prior * np.mean(1 - joint.max(axis=1) / joint.sum(axis=1))
        return error

    def config(self):
        if self.means.shape[1] == 1:
            components = [{"family": "norm", "loc": mean.item()} for mean in self.means]
        else:
            shared = {"family": "multivariate_normal", "cov": self.covariance.tolist()}
            components = [shared | {"mean": mean.tolist()} for mean in self.means]
        return {"components": components, "priors": list(self.priors)}


def line(K, delta, priors=None):
    return Model(delta * np.arange(K)[:, None], np.eye(1), priors or (1 / K,) * K)


def simplex(K, delta, axes):
    """Put every two means δ apart. The axes beyond K are noise."""
    return Model(delta / np.sqrt(2) * np.eye(K, axes), np.eye(axes), (1 / K,) * K)


OVERLAPPING = {
    "line, K = 2, δ = 2": line(2, 2),
    "line, K = 3, δ = 2": line(3, 2),
    "line, K = 5, δ = 3": line(5, 3),
    "simplex, K = 4, δ = 3, 10 axes": simplex(4, 3, 10),
}
SKEWED = {
    "line, δ = 3, priors 0.6, 0.3, 0.1": line(3, 3, (0.6, 0.3, 0.1)),
    "correlation 0.8": Model(np.array([[0, 0], [2, 0]]), 0.8 + 0.2 * np.eye(2), (0.5, 0.5)),
}
APART = {
    "line, K = 3, δ = 5": line(3, 5),
    "simplex, K = 4, δ = 6, 4 axes": simplex(4, 6, 4),
}
# The nearest mean knows no priors and no correlation. A method that goes by neighbours errs up to
# twice the Bayes error (Cover and Hart, 1967), so only classes that are well apart suit it.
SUITED = {
    "supervised": OVERLAPPING | APART,
    "nearest_neighbour": APART,
    "logistic": OVERLAPPING | SKEWED | APART,
    "label_spreading": APART,
    "em": OVERLAPPING | SKEWED | APART,
    "cluster_kernel": {  # its kernels are slow to fit, so it gets fewer models and splits
        name: (OVERLAPPING | SKEWED)[name]
        for name in ("line, K = 3, δ = 2", "simplex, K = 4, δ = 3, 10 axes", "correlation 0.8")
    },
}


class Measured(NamedTuple):
    value: float
    stderr: float

    def is_above(self, limit):
        return self.value - SIGMAS * self.stderr > limit

    def __str__(self):
        return f"{self.value:.3f} ± {self.stderr:.3f}"


def measure_error(method, model, u, labels_per_K, splits):
    config = {"experiment": "compare", "methods": [method], "u": u, "l_per_K": labels_per_K}
    config |= model.config() | {"fits": splits, "nRep": 2 * splits}
    with warnings.catch_warnings(action="ignore"):
        table = sslmc_cli.run(config, jobs=1).table
    return Measured(table["error"].item(), table["stderr"].item())


def measure_excess(method, model, splits):
    """Return the error with many labels, less the Bayes error."""
    error = measure_error(method, model, POOL_FOR_MANY_LABELS, MANY_LABELS_PER_K, splits)
    return Measured(error.value - model.bayes_error(), error.stderr)


def measure_harms(method, model, splits, pools=POOLS):
    """Return the rise of the error with few labels, from each pool to each larger one."""
    errors = [measure_error(method, model, u, FEW_LABELS_PER_K, splits) for u in pools]
    return [
        Measured(larger.value - smaller.value, np.hypot(larger.stderr, smaller.stderr))
        for smaller, larger in combinations(errors, 2)
    ]


def main():
    print("| method | model | Bayes error | excess | largest harm | |\n" + "|---" * 6 + "|")
    has_failed = False
    for method in sys.argv[1:] or SUITED:
        splits = 6 if method == "cluster_kernel" else 40
        for name, model in SUITED[method].items():
            excess = measure_excess(method, model, splits)
            harms = measure_harms(method, model, splits)
            fails = excess.is_above(MOST_EXCESS) or any(harm.is_above(MOST_HARM) for harm in harms)
            cells = (method, name, f"{model.bayes_error():.3f}", excess, max(harms))
            print("|", " | ".join(map(str, cells)), "| FAILS |" if fails else "| |", flush=True)
            has_failed |= fails
    sys.exit(int(has_failed))


if __name__ == "__main__":
    main()
