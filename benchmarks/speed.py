"""sslmc beside the best that other packages offer: one core, both rules, every l, δ = 1.

The peer draws with vectorised NumPy, and solves every trial at every l with lapx's batch solver.
The methods take turns, in rounds, and each is given its best round.
"""

import os
import sys
import time
from functools import partial

import lap
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner.simulate import Execution

ROUNDS = 5
CASES = (  # K, l_max, ties; trials in a round for sslmc and for the peer; the least ratio, the goal
    (3, 50, "average", 100_000, 5000, 8, 25),
    (6, 50, "average", 20_000, 3000, 2, 10),
    (6, 50, "random", 40_000, 3000, 6, 25),
    (20, 200, "random", 4000, 200, 10, 25),
    (100, 1000, "random", 200, 6, 30, 100),
)


def with_lapx(costs):
    return lap.lapjvr_batch(costs, return_cost=False, n_threads=1)[1]


def with_scipy(costs):
    return np.array([linear_sum_assignment(cost)[1] for cost in costs])


def draw(K, l_max, trials, rng):
    classes = rng.integers(K, size=(l_max, trials))
    return classes, classes + rng.standard_normal((l_max, trials))


def peer(solve, K, l_max, trials, seed):
    """The error [rule, l − 1, trial] of Voting and PC_SSL."""
    rng, means, each = np.random.default_rng(seed), np.arange(K), np.arange(trials)
    edges = np.concatenate([[-np.inf], means[1:] - 0.5, [np.inf]])
    mass = np.diff(ndtr(edges - means[:, None])) / K
    # Shuffled rows and columns, or the solver's ties would fall on the truth.
    class_of, component_of = rng.permuted(np.tile(means, (2, trials, 1)), axis=2)
    row_of = np.argsort(class_of)
    costs, errors = np.zeros((2, trials, K, K)), np.empty((2, l_max, trials))
    for n, (classes, x) in enumerate(zip(*draw(K, l_max, trials, rng), strict=True)):
        rows, distance = row_of[each, classes], np.abs(x[:, None] - component_of)
        costs[0, each, rows, distance.argmin(axis=1)] -= 1
        costs[1, each, rows] += distance**2
        for rule in (0, 1):
            chosen = np.take_along_axis(component_of, np.asarray(solve(costs[rule])), axis=1)
            errors[rule, n] = 1 - mass[class_of, chosen].sum(axis=1)
    return errors


def ours(K, l_max, ties, trials, seed):
    """The error and its standard error, [rule, l − 1]. Config and table are timed too."""
    config = {"K": K, "delta": 1, "l_max": l_max, "ties": ties, "nRep": trials, "seed": seed}
    table = compute(load(config), Execution(jobs=1)).table
    return [table[column].reshape(2, -1)[:, 1:] for column in ("error", "stderr")]


def floor(K, l_max, trials, seed):
    rng = np.random.Generator(np.random.SFC64(seed))
    for _ in range(l_max):
        rng.integers(K, size=trials, dtype=np.uint16), rng.standard_normal(trials, np.float32)


def largest_z(own, theirs):
    """Over both rules and ten values of l."""
    errors, stderrs = np.moveaxis(own, 1, 0)
    theirs = np.concatenate(theirs, axis=-1)
    own_variance = (stderrs**2).mean(axis=0) / len(errors)
    variance = own_variance + theirs.var(axis=-1, ddof=1) / theirs.shape[-1]
    z = (errors.mean(axis=0) - theirs.mean(axis=-1)) / np.sqrt(variance)
    return np.abs(z[:, z.shape[1] // 10 - 1 :: z.shape[1] // 10]).max()


def measure(K, l_max, ties, own_trials, peer_trials, least, goal):
    runs = {
        "sslmc": (partial(ours, K, l_max, ties), own_trials),
        "lapx": (partial(peer, with_lapx, K, l_max), peer_trials),
        "scipy": (partial(peer, with_scipy, K, l_max), max(peer_trials // 2, 4)),
        "floor": (partial(floor, K, l_max), 10_000),
    }
    ours(K, l_max, ties, 2, 0)  # compiles
    best, results = dict.fromkeys(runs, np.inf), {name: [] for name in runs}
    for seed in range(ROUNDS):
        for name, (run, trials) in runs.items():
            start = time.perf_counter()
            results[name].append(run(trials, seed))
            best[name] = min(best[name], 1e9 * (time.perf_counter() - start) / trials / l_max)
    z = max(largest_z(results["sslmc"], results[name]) for name in ("lapx", "scipy"))
    times = " | ".join(f"{best[name]:,.0f}" for name in runs)
    ratio = best["lapx"] / best["sslmc"]
    print(
        f"| {K} | {l_max} | {ties} | {times} | **{ratio:.1f}×** | {least}× | {goal}× | {z:.1f} |",
        flush=True,
    )
    return z


def main():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("Nanoseconds for one label of one trial.\n")
    print("| K | l_max | ties | sslmc | lapx | SciPy loop | floor | ratio | target | goal | z |")
    print("|---" * 11 + "|")
    with threadpool_limits(1):
        worst = max([measure(*case) for case in CASES])
    if worst > 4.5:
        sys.exit("the methods disagree by more than 4.5 standard errors")


if __name__ == "__main__":
    main()
