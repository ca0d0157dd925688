"""Hold the labels needed, as `plan` states them, to the curves of a much longer `run`.

`run` measures each model's curves at every l up to 100, and in steps of 2% beyond. The true
crossing is read from those curves, with none of the search's code. The exit status is 1 if more
than a tenth of the intervals miss it.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

import sslmc_cli

RUN_SEED = 1000
FAR_L = 1500
LEAST_COVERAGE = 0.9

CLUSTERED = {"data": str(Path(__file__).parents[1] / "tests/data/clustered.csv"), "target": "kind"}
FOUR_CLUSTERS = CLUSTERED | {"memberships": ["p1", "p2", "p3", "p4"]}
EIGHT_CLUSTERS = CLUSTERED | {"memberships": [f"q{number}" for number in range(1, 9)]}
PLURALITIES = {"methods": ["plurality", "soft_plurality"]}
KMEANS = {"learner": "kmeans", "methods": ["voting", "plurality"]}
UNEQUAL = [0.6, 0.3, 0.1]

# For each kind of case: the trials of `run`, and the models. Each model has two methods.
KINDS = {
    "finite u": (
        20_000,
        [
            {"K": 3, "delta": 3, "u": 300},
            {"K": 3, "delta": 2, "u": 1000},
            {"K": 2, "delta": 2, "u": 100},
            {"K": 4, "delta": 4, "u": 200},
            {"priors": UNEQUAL, "delta": 3, "u": 200},
            {"K": 3, "delta": 3, "u": 100, "label_noise": 0.1},
            {"K": 3, "delta": 3, "u": 500, "sampling": "per_region"},
        ],
    ),
    "learners": (
        30_000,
        [
            {"K": 3, "delta": 3, "u": 300, "learner": "gaussian"},
            {"K": 2, "delta": 2, "u": 100} | KMEANS,
            {"K": 3, "delta": 3, "u": 500, "learner": "kmeans", "clusters": 6}
            | {"methods": ["plurality"]},
            {"data": "sklearn:wine", "learner": "gaussian"},
            {"data": "sklearn:iris", "u": 60} | KMEANS,
            {"data": "sklearn:breast_cancer", "learner": "gaussian", "clusters": 4} | PLURALITIES,
        ],
    ),
    "tables": (
        300_000,
        [
            FOUR_CLUSTERS,
            EIGHT_CLUSTERS | PLURALITIES,
            FOUR_CLUSTERS | PLURALITIES | {"label_noise": 0.2},
            EIGHT_CLUSTERS | PLURALITIES | {"sampling": "per_region"},
        ],
    ),
    "wrong models": (
        600_000,
        [
            {"K": 3, "delta": 2.5, "bias": 0.5},
            {"K": 2, "delta": 1, "bias": 0.4},
            {"K": 4, "delta": 2, "bias": 0.5, "bias_in": "classification"},
            {"priors": UNEQUAL, "delta": 2, "learnt_priors": [0.3, 0.3, 0.4]},
            {"K": 3, "delta": 2.5, "bias": 1},
        ],
    ),
    "wrong labels": (
        400_000,
        [
            {"K": 4, "delta": 5, "label_noise": 0.1},
            {"K": 3, "delta": 2, "label_noise": 0.3, "methods": ["voting", "noise_aware"]},
            {"K": 2, "delta": 1, "label_noise": 0.2},
            {"priors": UNEQUAL, "delta": 3, "label_noise": 0.05},
            {"K": 3, "delta": 3, "label_noise": 0.2, "methods": ["centroid", "plurality"]},
        ],
    ),
    "chosen labels": (
        200_000,
        [
            {"K": 4, "delta": 1.5, "sampling": "per_region"},
            {"priors": UNEQUAL, "delta": 1.5, "sampling": "per_class"},
            {"K": 3, "delta": 1.5, "sampling": "least_sure", "methods": ["plurality", "pcssl"]},
            {"K": 3, "delta": 1, "sampling": "informative", "pool": 5},
            {"K": 3, "delta": 2, "sampling": "per_class", "methods": ["supervised", "centroid"]},
        ],
    ),
}
RUN_FITS = 150  # `plan` keeps its default of 20


def table(**config):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pd.DataFrame(sslmc_cli.run(config, jobs=1).table)


def run_curves(model, trials):
    """Return each method's excess against l, and the highest excess of its far end.

    A short run to a large l finds the far ends, and how many labels the long run needs.
    """
    has_fits = "learner" in model
    ls = np.unique(np.geomspace(1, FAR_L, 30).astype(int)).tolist()
    fits = {"fits": RUN_FITS // 3} if has_fits else {}
    pilot = table(**model, **fits, l=ls, nRep=max(trials // 200, 2000), seed=RUN_SEED + 1)
    far_ends = pilot[pilot["l"] > FAR_L / 3].groupby("method")["excess"].max()
    is_unsettled = pilot["excess"] > pilot["method"].map(far_ends) + 0.005
    last_l = 1.5 * pilot["l"][is_unsettled].max() + 10
    ls = np.unique(np.append(np.arange(100), 100 * 1.02 ** np.arange(200)).astype(int))
    fits = {"fits": RUN_FITS} if has_fits else {}
    curves = table(**model, **fits, l=ls[ls <= last_l].tolist(), nRep=trials, seed=RUN_SEED)
    return {
        method: (curve.set_index("l")["excess"], far_ends[method])
        for method, curve in curves.groupby("method")
    }


def true_crossing(curve, target):
    """Return the first l from which the curve stays within the target, or NaN if it ends above."""
    every_l = np.arange(curve.index[-1] + 1)
    is_above = np.interp(every_l, curve.index, curve) > target
    return np.nan if is_above[-1] else every_l[is_above].max(initial=-1) + 1


def plan_cases(kinds, margins, seed, curves_of):
    """Yield the answer of `plan` and the true crossing, for each method and margin."""
    for kind in kinds:
        trials, models = KINDS[kind]
        for number, model in enumerate(models):
            for method, (curve, far_end) in curves_of(model, trials).items():
                for margin in margins:
                    if (target := float(f"{far_end + margin:.3g}")) <= 0:
                        continue
                    config = model | {"methods": method, "target_excess": target, "seed": seed}
                    start = time.process_time()
                    answer = table(experiment="labels_needed", **config).iloc[0]
                    yield {
                        "kind": kind,
                        "model": number,
                        "method": method,
                        "target": target,
                        "truth": true_crossing(curve, target),
                        "run_l": curve.index[-1],
                        **answer[["labels", "labels_low", "labels_high", "basis", "trials"]],
                        "seconds": time.process_time() - start,
                    }


def summarise(cases):
    """Count the intervals that hold the truth. One with no high end is a lower bound."""
    is_closed = cases["labels_high"].notna()
    is_too_high = ~(cases["labels_low"] <= cases["truth"])  # as "cannot be reached" is
    is_missed = is_too_high | (cases["labels_high"] < cases["truth"])
    widths = (cases["labels_high"] - cases["labels_low"]) / cases["truth"]
    return {
        "cases": len(cases),
        "covered": (~is_missed).sum(),
        "with both ends": is_closed.sum(),
        "of them covered": (is_closed & ~is_missed).sum(),
        "low end too high": is_too_high.sum(),
        "no estimate": cases["labels"].isna().sum(),
        "median width": widths.dropna().median(),
        "worst estimate": (cases["labels"] / cases["truth"] - 1).abs().max(),
        "median seconds": cases["seconds"].median(),
        "most seconds": cases["seconds"].max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument(
        "--margins",
        nargs="+",
        type=float,
        default=[0.03, 0.007, -0.004],
        help="how far each target lies above the far end of its curve, or if negative, below",
    )
    parser.add_argument("--seed", type=int, default=2, help="the seed of plan")
    parser.add_argument("--cache", help="a folder that keeps the curves of run")
    options = parser.parse_args()
    curves_of = Memory(options.cache, verbose=0).cache(run_curves)

    rows = []
    for row in plan_cases(options.kinds, options.margins, options.seed, curves_of):
        if not rows:
            print(*row, sep="\t")
        cells = (f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row.values())
        print(*cells, sep="\t", flush=True)
        rows.append(row)
    cases = pd.DataFrame(rows)
    crossed, uncrossed = cases[cases["truth"].notna()], cases[cases["truth"].isna()]
    summary = {kind: summarise(group) for kind, group in crossed.groupby("kind", sort=False)}
    summary["all"] = summarise(crossed)
    print(f"\n{pd.DataFrame.from_dict(summary, orient='index').round(2).to_string()}\n")
    promised = (uncrossed["labels_high"] <= uncrossed["run_l"]).sum()
    print(
        f"In {len(uncrossed)} more cases run's curve ends above the target. plan promises it by "
        f"then in {promised}, and takes at most {max(uncrossed['seconds'], default=0):.1f} s."
    )
    misses = len(crossed) - summary["all"]["covered"] + promised
    return int(misses > (1 - LEAST_COVERAGE) * len(cases))


if __name__ == "__main__":
    sys.exit(main())
