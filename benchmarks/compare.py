"""`experiment: compare`: its speed beside a loop, at real sizes, and on held-out tables.

`compare.py speed`, `sizes`, `held_out` or `settings` runs one part.
"""

import os
import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from tables import GROUPS, load
from timing import ROUNDS, cost_of, header, row, simulated, timed

import sslmc_cli

LS = [10, 20, 50, 100]
SPLITS = 20
SPREADING = LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=100)
# A method, its trials, its peer, and the peer's trials.
CASES = [
    ("label_spreading", 10_000, SPREADING, 20),
    ("nearest_neighbour", 10_000, KNeighborsClassifier(1), 400),
    ("logistic", 400, LogisticRegression(C=100, max_iter=500), 400),
    (SVC(), 400, SVC(), 400),
    (KNeighborsClassifier(1), 400, KNeighborsClassifier(1), 400),
]
BLOBS = """
import sklearn.datasets
X, y = sklearn.datasets.make_blobs({rows}, {columns}, centers=10, cluster_std=8, random_state=0)
"""
OURS = """
import sslmc_cli
sslmc_cli.run(dict(experiment="compare", data=(X, y), fits={fits}, nRep=20 * {fits}), jobs={jobs})
"""
# Far less than our split does: one mixture, and one spreading for each budget in place of twenty.
PEER = """
import numpy as np
from sklearn import mixture, model_selection, preprocessing, semi_supervised
X = preprocessing.minmax_scale(X)
pool, test, classes, _ = model_selection.train_test_split(X, y, test_size=0.3, random_state=0)
mixture.GaussianMixture(10, n_init=3, random_state=0).fit(pool).predict_proba(X)
for l in (10, 20, 50, 100):
    spreading = semi_supervised.LabelSpreading("knn", n_neighbors=10, alpha=0.9)
    spreading.fit(pool, np.where(np.arange(len(pool)) < l, classes, -1)).predict(test)
"""
CLASSIFIERS = ["supervised", "nearest_neighbour", "logistic", "label_spreading", "em"]


def loop(estimator, trials, seed):
    """The errors [trial, l], as one would get them with scikit-learn alone."""
    (X, y), rng, errors = load_digits(return_X_y=True), np.random.default_rng(seed), []
    for split in range(SPLITS):
        pool, test, classes, truth = train_test_split(
            X, y, test_size=0.3, stratify=y, random_state=SPLITS * seed + split
        )
        scaler = MinMaxScaler().fit(pool)
        pool, test = scaler.transform(pool), scaler.transform(test)
        for _ in range(trials // SPLITS):
            order = rng.permutation(len(pool))
            for rows in (order[:l] for l in LS):
                if estimator is SPREADING:
                    estimator.fit(pool, np.where(np.isin(np.arange(len(pool)), rows), classes, -1))
                else:
                    estimator.fit(pool[rows], classes[rows])
                errors.append(np.mean(estimator.predict(test) != truth))
    return np.reshape(errors, (-1, len(LS)))


def speed():
    header("method", "trials", "scikit-learn, µs", "sslmc, µs", "ratio", "their error", "ours")
    for method, trials, peer, peers_trials in CASES:
        config = {"experiment": "compare", "data": "sklearn:digits", "methods": [method], "l": LS}
        rounds = [
            (timed(simulated, config, trials, n), timed(loop, peer, peers_trials, n))
            for n in range(ROUNDS)
        ]
        ours, theirs = zip(*rounds, strict=True)
        our_microseconds = 1e6 * min(seconds for seconds, _ in ours) / (trials * len(LS))
        other = 1e6 * min(seconds for seconds, _ in theirs) / (peers_trials * len(LS))
        errors = (
            np.mean([found for _, found in theirs]),
            np.mean([found["error"] for _, found in ours]),
        )
        cells = (
            f"{other:,.0f}",
            f"{our_microseconds:,.0f}",
            f"**{other / our_microseconds:.3g}×**",
            *(f"{e:.3f}" for e in errors),
        )
        row(f"`{method}`", f"{trials:,}", *cells)


def sizes():
    """The default comparison. A single split has one core."""
    header("table", "work", "seconds", "MB")
    one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for rows, columns, work, code in (
        (70_000, 50, "scikit-learn, one split", PEER),
        (70_000, 50, "sslmc, one split", OURS.format(fits=1, jobs=1)),
        (2000, 2000, "sslmc, 20 splits on two cores", OURS.format(fits=20, jobs=2)),
    ):
        script = BLOBS.format(rows=rows, columns=columns) + code
        cost = cost_of([sys.executable, "-c", script], env=one_core)
        row(f"{rows:,} × {columns:,}", work, f"{cost.seconds:.0f}", f"{cost.megabytes:,.0f}")


def held_out():
    """With labels on random rows, and with the same number in each class. It writes results/."""
    names = [*GROUPS["held out"], *GROUPS["ten more"]]
    config = {
        "experiment": "compare",
        "cases": [{"data": load(name), "name": name} for name in names],
        "methods": ["pcssl", "voting", *CLASSIFIERS, "cluster_kernel"],
    }
    for sampling in ("random", "per_class"):
        result = sslmc_cli.run(config | {"sampling": sampling}, out=f"results/{sampling}")
        print(f"\n{sampling}:")
        print_by_budget(pd.DataFrame(result.summary))
        at_K = pd.DataFrame(result.table).query("l == K")
        errors = at_K.pivot(index="name", columns="method", values="error")
        lead = errors[CLASSIFIERS].min(axis=1) - errors["pcssl"]
        print("PC_SSL's lead on each table's best baseline, at K labels:", lead.round(2).to_dict())


def settings():
    """Other settings beside the built-in classifiers, to check those that they have."""
    others = {
        "logistic, C = 1": LogisticRegression(),
        "logistic, C = 10": LogisticRegression(C=10),
        "scikit-learn's LabelSpreading, 10 neighbours": SPREADING,
        "scikit-learn's LabelSpreading": LabelSpreading(),
    }
    config = {
        "experiment": "compare",
        "data": [load(name) for name in (*GROUPS["held out"], *GROUPS["ten more"])],
        "methods": [
            *CLASSIFIERS,
            *(sslmc_cli.Classifier(estimator, n) for n, estimator in others.items()),
        ],
        "nRep": 20,
    }
    print_by_budget(pd.DataFrame(sslmc_cli.run(config).summary))


def print_by_budget(summary):
    header("method", *(f"{multiple}K" for multiple in summary["l_per_K"].unique()))
    for method, rows in summary.groupby("method", sort=False):
        row(f"`{method}`", *rows["error"].map("{:.3f}".format))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ("speed", "sizes", "held_out", "settings"):
        {"speed": speed, "sizes": sizes, "held_out": held_out, "settings": settings}[part]()
