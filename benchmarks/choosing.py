"""What choosing a label costs: one core, PC_SSL, every l, δ = 1.

`informative` stands beside a plain NumPy loop that lists all K! matches, and `least_sure` beside
`per_region`. The methods take turns, and each is given the CPU time of its best round.
"""

import sys
from functools import partial
from itertools import permutations

import numpy as np
from scipy.special import entr, ndtr, softmax
from timing import header, in_turns, row, simulated, timed

L_MAX = 20
POOL = 100
PEERS_VALUES = 1 << 16  # that it holds at once; all trials together would be slower
LEAST_TILE = 64  # trials, which share one pass over the list
MOST_Z = 4.5


def peer(K, trials, seed):
    """PC_SSL's error [l − 1, trial] with informative labels."""
    rng, matches = np.random.default_rng(seed), np.array(list(permutations(range(K))))
    size = max(LEAST_TILE, PEERS_VALUES // max(len(matches), K * POOL))
    sizes = [min(size, trials - start) for start in range(0, trials, size)]
    is_paired = np.eye(K)[matches].reshape(len(matches), K * K)
    return np.hstack([listing_all_matches(K, is_paired, size, rng) for size in sizes])


def listing_all_matches(K, is_paired, trials, rng):
    """is_paired is [match, class × component]."""
    means, each = np.arange(K), np.arange(trials)
    edges = np.concatenate([[-np.inf], means[1:] - 0.5, [np.inf]])
    error_of = 1 - is_paired @ np.diff(ndtr(edges - means[:, None])).ravel() / K
    scores, totals = np.zeros((trials, K, K)), np.zeros((trials, len(is_paired)))
    errors = np.empty((L_MAX, trials))
    for n in range(L_MAX):
        pairs = (softmax(totals, axis=1) @ is_paired).reshape(trials, K, K)
        classes = rng.integers(K, size=(trials, POOL))
        x = classes + rng.standard_normal((trials, POOL))
        log_joint = -((x[:, None] - means[:, None]) ** 2) / 2  # [trial, component, pool]
        q = softmax(log_joint, axis=1)
        chosen = (entr(pairs @ q) - entr(q)).sum(axis=1).argmax(axis=1)
        scores[each, classes[each, chosen]] += log_joint[each, :, chosen]
        totals = scores.reshape(trials, K * K) @ is_paired.T
        is_best = totals >= totals.max(axis=1, keepdims=True) - 1e-9
        errors[n] = is_best @ error_of / is_best.sum(axis=1)
    return errors


def config(K, sampling, l_max=L_MAX):
    return {"K": K, "delta": 1, "l_max": l_max, "methods": "pcssl", "sampling": sampling}


def largest_z(sslmc_timing, theirs):
    """Over all l. The peer may have too few trials to show its own spread."""
    errors, theirs = (
        [table["error"][1:] for table in sslmc_timing.results],
        np.hstack(theirs.results),
    )
    variance = np.mean([table["stderr"][1:] ** 2 for table in sslmc_timing.results], axis=0)
    spread = np.maximum(theirs.var(axis=1, ddof=1), variance * sslmc_timing.trials)
    stderr = np.sqrt(variance / len(errors) + spread / theirs.shape[1])
    return (np.abs(np.mean(errors, axis=0) - theirs.mean(axis=1)) / stderr).max()


def informative():
    header("K", "NumPy loop, µs", "sslmc, µs", "ratio", "z")
    for K in (4, 8):
        ours = partial(timed, simulated, config(K, "informative") | {"pool": POOL})
        sslmc_timing, theirs = in_turns({"sslmc": ours, "peer": partial(timed, peer, K)}).values()
        times, z = (
            (f"{1e6 * each.seconds / L_MAX:.1f}" for each in (theirs, sslmc_timing)),
            largest_z(sslmc_timing, theirs),
        )
        row(K, *times, f"**{theirs.seconds / sslmc_timing.seconds:.1f}×**", f"{z:.1f}")
        if z > MOST_Z:
            sys.exit(f"the methods disagree by more than {MOST_Z} standard errors")


def least_sure():
    header("K", "l_max", "`per_region`, ns", "`least_sure`, ns", "relative")
    for K, l_max in ((4, 50), (30, 150)):
        samplings = ("per_region", "least_sure")
        runs = {
            sampling: partial(timed, simulated, config(K, sampling, l_max))
            for sampling in samplings
        }
        fixed, chosen = (1e9 * timing.seconds / l_max for timing in in_turns(runs).values())
        row(K, l_max, f"{fixed:,.0f}", f"{chosen:,.0f}", f"**{chosen / fixed:.2f}**")


if __name__ == "__main__":
    informative()
    least_sure()
