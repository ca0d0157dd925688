"""Which rows to label: random, typical, or TypiClust's. The model is `sslmc label`'s.

Each way leaves other rows unlabelled, so all are judged on the same held-out 30%.
It takes the groups of `tables.py`, by default those that were held out.
"""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from labelling import HELD_OUT, fit
from skactiveml.pool import TypiClust
from sklearn.preprocessing import minmax_scale
from tables import GROUPS, load
from timing import header, row

from sslmc_cli.labelling.suggest import suggest_rows

WAYS = ("typical", "TypiClust", "random")
ROUNDS = (2, 3, 5, 7, 10, 15, 20)  # the labels for each class after each round
REPORTED = (2, 5, 10, 20)
DRAWS = 4


def next_rows(way, X, known, count, seed):
    if way == "random":
        return np.random.default_rng(seed).permutation(len(X))[known.sum() :][:count]
    if way == "TypiClust":
        # It fails once every distinct row has a label, so equal rows are moved apart.
        Z = minmax_scale(X) + np.random.default_rng(seed).normal(0, 1e-4, X.shape)
        return TypiClust(random_state=seed).query(Z, np.where(known, 0, np.nan), batch_size=count)
    return suggest_rows(X, known, count, seed)[0]


def one_draw(table, seed):
    """[way, budget]: the accuracy in %."""
    warnings.simplefilter("ignore")
    X, truth = load(table)
    is_test = np.random.default_rng([seed, 1]).random(len(X)) < 0.3
    pool, classes, accuracy = X[~is_test], truth[~is_test], []
    for way in WAYS:
        known = np.zeros(len(pool), bool)
        for budget in ROUNDS:
            count = int(min(budget * (truth.max() + 1), len(pool) - 1) - known.sum())
            known[next_rows(way, pool, known, count, seed)] = True
            if budget in REPORTED:
                model, _ = fit(pool, classes, np.flatnonzero(known), seed, np.zeros_like(known))
                accuracy.append(100 * np.mean(model.predict(X[is_test]) == truth[is_test]))
    return np.reshape(accuracy, (len(WAYS), -1))


def main():
    tables = [name for group in sys.argv[1:] for name in GROUPS[group]] or HELD_OUT
    runs = Parallel(-1)(delayed(one_draw)(table, n) for table in tables for n in range(DRAWS))
    by_table = np.reshape(runs, (len(tables), DRAWS, len(WAYS), -1)).mean(axis=1)
    header("rows", *(f"{budget}K" for budget in REPORTED))
    row(WAYS[0], *(f"{mean:.1f}" for mean in by_table[:, 0].mean(axis=0)))
    for place, way in enumerate(WAYS[1:], 1):
        gains = by_table[:, place] - by_table[:, 0]
        stderr = gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
        row(way, *map("{:+.1f} ± {:.1f}".format, gains.mean(axis=0), stderr))
    for name, (typical, *_) in zip(tables, by_table, strict=True):
        row(f"{name}: typical", *map("{:.1f}".format, typical))


if __name__ == "__main__":
    main()
