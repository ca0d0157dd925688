"""sslmc beside the best that other packages offer: one core, both rules, every l, δ = 1.

The peer draws with vectorised NumPy, and solves every trial at every l with lapx's batch solver.
sslmc runs with its default settings, and for K = 6 to 8 also with `ties: random`. The methods take
turns, in rounds, and each is given the CPU time of its best round.

With no arguments it runs every case, and draws docs/findings/performance.png.
`speed.py 4 8` runs those K.
"""

import sys
from functools import partial
from pathlib import Path

import lap
import numpy as np
from scipy.special import ndtr
from timing import ROUNDS, header, in_turns, row, simulated, timed

L_MAX = 50
CASES = [(K, L_MAX, None) for K in (*range(2, 13), 20, 100)] + [(20, 200, None), (100, 1000, None)]
CASES += [(K, L_MAX, "random") for K in (6, 7, 8)]
MOST_Z = 4.5  # over 600 comparisons of skewed errors
RECHECK = 10  # times the trials, on fresh seeds, for a case that passes MOST_Z
PEERS_BIAS = np.array([[0.0015], [0]])  # shuffling breaks Voting's ties unevenly
FIGURE = Path(__file__).parent.parent / "docs/findings/performance.png"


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


def largest_z(sslmc_timing, theirs):
    """Over both rules and ten values of l. The peer has too few trials to show its own spread."""
    errors, stderrs = (
        np.array([table[column].reshape(2, -1)[:, 1:] for table in sslmc_timing.results])
        for column in ("error", "stderr")
    )
    our_variance, theirs = (stderrs**2).mean(axis=0), np.concatenate(theirs.results, axis=-1)
    spread = np.maximum(theirs.var(axis=-1, ddof=1), our_variance * sslmc_timing.trials)
    variance = our_variance / len(errors) + spread / theirs.shape[-1]
    z = (np.abs(errors.mean(axis=0) - theirs.mean(axis=-1)) - PEERS_BIAS) / np.sqrt(variance)
    return z[:, z.shape[1] // 10 - 1 :: z.shape[1] // 10].max()


def disagreement(timings):
    return largest_z(timings["sslmc"], timings["lapx"])


def again(run, timing):
    seeds = range(ROUNDS, ROUNDS + RECHECK * ROUNDS)
    return timing._replace(results=[run(timing.trials, seed)[1] for seed in seeds])


def measure(K, l_max, ties):
    """Each method's nanoseconds for one label of one trial, and how far the methods disagree."""
    config = {"K": K, "delta": 1, "l_max": l_max, "ties": ties}
    runs = {"sslmc": partial(timed, simulated, config), "lapx": partial(timed, peer, K, l_max)}
    timings = in_turns(runs)
    nanoseconds = {name: 1e9 * timing.seconds / l_max for name, timing in timings.items()}
    if disagreement(timings) > MOST_Z:  # an unlucky sample does not return, and a fault grows
        timings = {name: again(run, timings[name]) for name, run in runs.items()}
    return nanoseconds, disagreement(timings)


def draw(ratios):
    """ratios[ties][K], for l_max = L_MAX."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes, places = figure.subplots(), {K: place for place, K in enumerate(ratios[None])}
    for (ties, ratio_by_K), colour, marker in zip(
        ratios.items(), ("#0072B2", "#D55E00"), "os", strict=True
    ):
        label = f"ties: {ties}" if ties else "default"
        axes.plot(
            [places[K] for K in ratio_by_K],
            list(ratio_by_K.values()),
            marker=marker,
            color=colour,
            label=label,
        )
    axes.axhline(1, color="0.3", linestyle="--", linewidth=1, label="NumPy and lapx")
    axes.set(xlabel="classes, K", ylabel="times as fast as NumPy and lapx", yscale="log")
    axes.set_title(f"δ = 1, every l up to {L_MAX}, one core")
    axes.set_xticks(list(places.values()), list(places))
    ticks = [tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100, 200) if tick < axes.get_ylim()[1]]
    axes.set_yticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FIGURE, dpi=130, metadata={"Software": None})


def main(chosen):
    ratios, worst = {None: {}, "random": {}}, 0
    header("K", "l_max", "ties", "lapx, ns", "sslmc, ns", "ratio", "z")
    for K, l_max, ties in (case for case in CASES if not chosen or case[0] in chosen):
        best, z = measure(K, l_max, ties)
        ratio, worst = best["lapx"] / best["sslmc"], max(worst, z)
        times = (f"{best[name]:,.0f}" for name in ("lapx", "sslmc"))
        row(K, l_max, ties or "default", *times, f"**{ratio:.1f}×**", f"{z:.1f}")
        if l_max == L_MAX:
            ratios[ties][K] = ratio
    if worst > MOST_Z:
        sys.exit(f"the methods disagree by more than {MOST_Z} standard errors")
    if not chosen:
        draw(ratios)


if __name__ == "__main__":
    main([int(K) for K in sys.argv[1:]])
