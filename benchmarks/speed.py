"""sslmc beside the best that other packages offer: one core, both rules, every l, δ = 1.

The peer draws with vectorised NumPy, and solves every trial at every l with lapx's batch solver.
sslmc runs with its default settings, with numba and without. The methods take turns, in rounds,
and each is given the CPU time of its best round.

With no arguments it runs every case, and draws docs/performance.png. `speed.py 4 8` runs those K.
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import lap
import numpy as np
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner.execution import Execution

ROUNDS = 5
ROUND_SECONDS = 0.5
LEAST_TRIALS = 30  # or the time would be that of reading the config and building the table
WARM_UP_SECONDS = 3  # longer than a process stays with NumPy before it turns to numba
L_MAX = 50
CASES = [(K, L_MAX) for K in (*range(2, 13), 20, 100)] + [(20, 200), (100, 1000)]
INSTALLS = ("[fast]", "default install")
MOST_Z = 4.5
PEERS_BIAS = np.array([[0.0015], [0]])  # shuffling breaks Voting's ties unevenly
FIGURE = Path(__file__).parent.parent / "docs/performance.png"


def peer(K, l_max, trials, seed):
    """The error [rule, l − 1, trial] of Voting and PC_SSL."""
    rng, means, each = np.random.default_rng(seed), np.arange(K), np.arange(trials)
    edges = np.concatenate([[-np.inf], means[1:] - 0.5, [np.inf]])
    mass = np.diff(ndtr(edges - means[:, None])) / K
    # Shuffled rows and columns, or the solver's ties would fall on the truth.
    class_of, component_of = rng.permuted(np.tile(means, (2, trials, 1)), axis=2)
    row_of = np.argsort(class_of)
    labels = rng.integers(K, size=(l_max, trials))
    points = labels + rng.standard_normal((l_max, trials))
    costs, errors = np.zeros((2, trials, K, K)), np.empty((2, l_max, trials))
    for n, (classes, x) in enumerate(zip(labels, points, strict=True)):
        rows, distance = row_of[each, classes], np.abs(x[:, None] - component_of)
        costs[0, each, rows, distance.argmin(axis=1)] -= 1
        costs[1, each, rows] += distance**2
        for rule in (0, 1):
            best = lap.lapjvr_batch(costs[rule], return_cost=False, n_threads=1)[1]
            chosen = np.take_along_axis(component_of, np.asarray(best), axis=1)
            errors[rule, n] = 1 - mass[class_of, chosen].sum(axis=1)
    return errors


def ours(K, l_max, trials, seed):
    """The error and its standard error, [rule, l − 1]. Config and table are timed too."""
    config = {"K": K, "delta": 1, "l_max": l_max, "nRep": trials, "seed": seed}
    table = compute(load(config), Execution(jobs=1)).table
    return [table[column].reshape(2, -1)[:, 1:] for column in ("error", "stderr")]


def timed(method, *arguments):
    with threadpool_limits(1):
        start = time.process_time()
        result = method(*arguments)
        return time.process_time() - start, result


def hide_numba():
    sys.modules["numba"] = None


def in_process(process, *arguments):
    return process.submit(timed, *arguments).result()


def trials_for(run, seconds):
    """How many trials take about that long."""
    trials = 4
    run(trials, 0)  # imports, and may compile
    while (taken := run(trials, 0)[0]) < seconds / 4:
        trials *= 3
    return max(LEAST_TRIALS, int(float(f"{trials * seconds / taken:.1g}")))


def largest_z(own, theirs):
    """Over both rules and ten values of l. The peer has too few trials to show its own spread."""
    (trials, rounds), theirs = own, np.concatenate(theirs, axis=-1)
    errors, stderrs = np.moveaxis(rounds, 1, 0)
    own_variance = (stderrs**2).mean(axis=0)
    spread = np.maximum(theirs.var(axis=-1, ddof=1), own_variance * trials)
    variance = own_variance / len(errors) + spread / theirs.shape[-1]
    z = (np.abs(errors.mean(axis=0) - theirs.mean(axis=-1)) - PEERS_BIAS) / np.sqrt(variance)
    return z[:, z.shape[1] // 10 - 1 :: z.shape[1] // 10].max()


def measure(K, l_max, processes):
    """Each method's nanoseconds for one label of one trial, and how far the methods disagree."""
    runs = {name: partial(in_process, own, ours, K, l_max) for name, own in processes.items()}
    runs["lapx"] = partial(timed, peer, K, l_max)
    trials = {name: trials_for(run, ROUND_SECONDS) for name, run in runs.items()}
    best, results = dict.fromkeys(runs, np.inf), {name: [] for name in runs}
    for seed in range(ROUNDS):
        for name, run in runs.items():
            seconds, result = run(trials[name], seed)
            results[name].append(result)
            best[name] = min(best[name], 1e9 * seconds / trials[name] / l_max)
    return best, max(largest_z((trials[own], results[own]), results["lapx"]) for own in INSTALLS)


def draw(times):
    """times[K][method], for l_max = L_MAX."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(times))
    for install, colour, marker in zip(INSTALLS, ("#0072B2", "#D55E00"), "os", strict=True):
        ratios = [own["lapx"] / own[install] for own in times.values()]
        axes.plot(places, ratios, marker=marker, color=colour, label=install)
    axes.axhline(1, color="0.3", linestyle="--", linewidth=1, label="NumPy and lapx")
    axes.set(xlabel="classes, K", ylabel="times as fast as NumPy and lapx", yscale="log")
    axes.set_title(f"Default settings, δ = 1, every l up to {L_MAX}, one core")
    axes.set_xticks(places, list(times))
    ticks = [tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100, 200) if tick < axes.get_ylim()[1]]
    axes.set_yticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FIGURE, dpi=130, metadata={"Software": None})


def main(chosen):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    spawn, times, worst = get_context("spawn"), {}, 0
    with ProcessPoolExecutor(1, spawn) as fast, ProcessPoolExecutor(1, spawn, hide_numba) as plain:
        processes, spent = dict(zip(INSTALLS, (fast, plain), strict=True)), 0
        while spent < WARM_UP_SECONDS:
            spent += in_process(fast, ours, 6, L_MAX, 50_000, 0)[0]
        print("| K | l_max | lapx, ns | `[fast]`, ns | ratio | default install, ns | ratio | z |")
        print("|---" * 8 + "|")
        for K, l_max in (case for case in CASES if not chosen or case[0] in chosen):
            best, z = measure(K, l_max, processes)
            cells = [f"{best[own]:,.0f} | **{best['lapx'] / best[own]:.1f}×**" for own in INSTALLS]
            row = [str(K), str(l_max), f"{best['lapx']:,.0f}", *cells, f"{z:.1f}"]
            print(f"| {' | '.join(row)} |", flush=True)
            worst = max(worst, z)
            if l_max == L_MAX:
                times[K] = best
    if worst > MOST_Z:
        sys.exit(f"the methods disagree by more than {MOST_Z} standard errors")
    if not chosen:
        draw(times)


if __name__ == "__main__":
    main([int(K) for K in sys.argv[1:]])
