"""What a table costs as the truth: each label once its clusters are known, and fitting them.

`real_data.py labels` or `real_data.py fits` runs one of the two.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import softmax
from sklearn.datasets import make_blobs
from timing import ROUNDS, SSLMC, cost_of, header, row, simulated, timed

L_MAX = 50
ROWS = 1000  # with memberships
TRIALS = {3: 100_000, 4: 60_000, 8: 15_000, 10: 15_000}  # for each K
FEW_TRIALS = 4
RULES = {"l_max": L_MAX, "methods": ["voting", "pcssl"]}
ONE_THREAD = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
FITTED = "data: {}\ntarget: kind\nlearner: kmeans\nclusters: 30\nl: [30, 60, 100, 200]\n"
# The calls that `learner: kmeans` makes, as often as it does by default.
SCIKIT_LEARN = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import MinMaxScaler
X = pd.read_csv(sys.argv[1]).drop(columns="kind").to_numpy()
for seed in range(20):
    KMeans(30, n_init=1, random_state=seed).fit(MinMaxScaler().fit_transform(X))
"""


def write_table(file, values, classes):
    """Returns the names of the columns of values."""
    names = [f"x{n}" for n in range(values.shape[1])]
    cells = np.column_stack([values, classes])
    np.savetxt(file, cells, "%.6g", ",", header=",".join([*names, "kind"]), comments="")
    return names


def sampled_gaussians(K, folder):
    """A config of rows from the paper's model, so that the solvers have the same work."""
    rng, file = np.random.default_rng(K), folder / f"memberships_{K}.csv"
    classes = np.arange(ROWS) % K
    x = classes + rng.standard_normal(ROWS)
    names = write_table(file, softmax(-((x[:, None] - np.arange(K)) ** 2) / 2, axis=1), classes)
    return {"data": str(file), "target": "kind", "memberships": names}


def label_nanoseconds(configs, trials):
    """For each config, less a run of a few trials, whose time is that of reading the table."""
    runs = [(config | RULES, n) for config in configs for n in (trials + FEW_TRIALS, FEW_TRIALS)]
    rounds = [[timed(simulated, *run, seed)[0] for run in runs] for seed in range(ROUNDS)]
    whole, reading = np.min(rounds, axis=0).reshape(-1, 2).T
    return 1e9 * (whole - reading) / (trials * L_MAX)


def labels(folder):
    header("K", "Gaussians, ns", "table, ns", "relative")
    for K, trials in TRIALS.items():
        paper, table = label_nanoseconds(
            [{"K": K, "delta": 1}, sampled_gaussians(K, folder)], trials
        )
        row(K, f"{paper:,.0f}", f"{table:,.0f}", f"**{table / paper:.2f}**")


def fits(folder):
    header("rows", "scikit-learn, s", "MB", "sslmc, s", "MB", "relative", "growth")
    before = None
    for rows in (10_000, 100_000):
        X, blob = make_blobs(rows, 50, centers=30, cluster_std=3, random_state=0)
        table, config = folder / f"{rows}.csv", folder / f"{rows}.yaml"
        write_table(table, X, blob % 10)
        config.write_text(FITTED.format(table.name))
        theirs = cost_of([sys.executable, "-c", SCIKIT_LEARN, table], env=ONE_THREAD)
        ours = cost_of([*SSLMC, "run", config, "--jobs", "1"], cwd=folder, env=ONE_THREAD)
        cells = [f"{cost.cpu_seconds:.1f} | {cost.megabytes:.0f}" for cost in (theirs, ours)]
        growth = f"{ours.cpu_seconds / before.cpu_seconds:.1f}×" if before else ""
        row(f"{rows:,}", *cells, f"**{ours.cpu_seconds / theirs.cpu_seconds:.2f}**", growth)
        before = ours


if __name__ == "__main__":
    parts = {"labels": labels, "fits": fits}
    with TemporaryDirectory() as temporary:
        for name in sys.argv[1:] or parts:
            parts[name](Path(temporary))
