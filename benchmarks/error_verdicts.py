"""How often `sslmc summary` parts two equally good rules of `experiment: error`.

Each rule is PC_SSL on some of the labels. The labels are exchangeable, so two such rules with as
many labels are equally good, and every verdict is false. Beside each share stands the one that
± 1.96 standard errors would give.
"""

import sys
import warnings
from itertools import permutations

import numpy as np
import pandas as pd

import sslmc_cli

SEEDS = 200
MOST_FALSE = 0.05 + 2 * np.sqrt(0.05 * 0.95 / SEEDS)


def pcssl_on(name, kept_labels):
    """Make a rule that is PC_SSL on the slice kept_labels(l) of its l labels."""

    def rule(sets):
        kept, K = kept_labels(sets.labels.shape[1]), sets.log_joint.shape[-1]
        scores = sets.log_joint[:, kept].swapaxes(1, 2) @ np.eye(K)[sets.labels[:, kept]]
        namings = np.array(list(permutations(range(K))))
        return namings[scores[:, np.arange(K), namings].sum(axis=-1).argmax(axis=-1)]

    rule.__name__ = name
    return rule


HALVES = pcssl_on("a", lambda l: slice(l // 2)), pcssl_on("b", lambda l: slice(l // 2, l))
ALL_BUT_ONE = pcssl_on("a", lambda l: slice(l - 1)), pcssl_on("b", lambda l: slice(1, l))
FITTED = {"learner": "kmeans", "u": 60, "fits": 5}
SETTINGS = {
    "halves, 50 trials": (HALVES, {"nRep": 50}),
    "halves, 2,000 trials": (HALVES, {"nRep": 2000}),
    "all but one label, 50 trials": (ALL_BUT_ONE, {"nRep": 50}),
    "all but one label, 2,000 trials": (ALL_BUT_ONE, {"nRep": 2000}),
    "halves, 5 fits of 100 trials": (HALVES, FITTED | {"nRep": 500}),
    # With one label, Voting and PC_SSL are the same rule, on trials of their own.
    "importance sampling": (("pcssl", "voting"), {"estimator": "importance", "nRep": 1000, "l": 1}),
}


def false_shares(methods, settings):
    """Return the shares of seeds with a verdict, and with a naive one, by δ and l."""
    config = {"K": 3, "delta": [1, 3], "l": [4, 16, 60], "seed": list(range(SEEDS))}
    config |= {"methods": list(methods), "reference": methods[0]} | settings
    result = sslmc_cli.run(config, jobs=1)
    summary, table = pd.DataFrame(result.summary), pd.DataFrame(result.table)
    gaps = table[table["method"] == table["method"].iloc[-1]]
    summary["false"] = summary.filter(like="_verdict").iloc[:, 0].isin(["better", "worse"])
    summary["naive"] = (gaps["gap"].abs() > 1.96 * gaps["gap_stderr"]).to_numpy()
    return summary.groupby(["delta", "l"])[["false", "naive"]].mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    worst = 0.0
    for title, (methods, settings) in SETTINGS.items():
        shares = false_shares(methods, settings)
        worst = max(worst, shares["false"].max())
        cells = (
            f"δ = {delta:g}, l = {l}: {false:.1%} ({naive:.1%})"
            for (delta, l), (false, naive) in shares.iterrows()
        )
        print(f"{title}; {'; '.join(cells)}", flush=True)
    sys.exit(0 if worst <= MOST_FALSE else 1)
