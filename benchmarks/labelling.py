"""PCSSLClassifier beside its peers, and whether its probabilities, interval and verdict hold.

Usage: python benchmarks/labelling.py [--draws N] [GROUP...]
By default it runs the tables that were held out. `tables.py` lists the other groups.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from tables import GROUPS, load
from timing import header, row

import sslmc_cli
from sslmc_cli.labelling.suggest import suggest_rows
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.accuracy import CONSISTENT, MISFIT, NOT_RANDOM

HELD_OUT = (*GROUPS["held out"], *GROUPS["ten more"])
BUDGETS = (1, 2, 5, 10)  # labels for each class, on average
BANDS = {"under 65%": (0, 0.65), "under 80%": (0, 0.8), "85% or more": (0.85, 2)}


class ShrinkageLDA(LinearDiscriminantAnalysis):
    def fit(self, X, y):
        """Jittered copies give a covariance even to labels that are alone in their class."""
        jitter = 1e-3 * np.random.default_rng(0).normal(size=X.shape)
        return super().fit(np.vstack([X + jitter, X - jitter]), np.tile(y, 2))


PEERS = [
    *("voting", "supervised", "nearest_neighbour", "logistic", "label_spreading", "em"),
    LabelSpreading(),
    SelfTrainingClassifier(LogisticRegression(C=100)),
    ShrinkageLDA("lsqr", shrinkage=0.5),
]


def compare(tables, draws):
    ours = {"sslmc": PCSSLClassifier(), "literal PC_SSL": PCSSLClassifier(rule="pcssl")}
    config = {
        "experiment": "compare",
        "cases": [{"data": load(name), "name": name} for name in tables],
        "methods": [
            *(sslmc_cli.Classifier(estimator, name) for name, estimator in ours.items()),
            *PEERS,
        ],
        "l_per_K": list(BUDGETS),
        "fits": draws,
        "nRep": draws,
    }
    found = pd.DataFrame(sslmc_cli.run(config).table).eval("budget = l // K")
    error, stderr = (
        100 * found.pivot(index=["method", "name"], columns="budget", values=key)
        for key in ("error", "stderr")
    )
    header("method", *(f"{budget}K" for budget in BUDGETS))
    for method in found["method"].unique():
        spread = np.sqrt((stderr.loc[method] ** 2).sum()) / len(tables)
        row(method, *map("{:.1f} ± {:.1f}".format, 100 - error.loc[method].mean(), spread))
    best = error.drop(list(ours)).groupby("name").min()
    for name in tables:
        cells = map("{:.0f} ({:.0f})".format, 100 - error.loc["sslmc", name], 100 - best.loc[name])
        row(f"{name}: sslmc (best peer)", *cells)


class Claim(NamedTuple):
    """What one fit of the default said of itself, and the truth."""

    verdict: str
    is_not_random: bool
    low: float
    high: float
    accuracy: float
    probability: float  # the mean of those stated
    sure: int  # the rows stated at 0.9 or more
    sure_and_right: int


def fit(X, truth, rows, seed, at_random=None, **options):
    y = np.where(np.isin(np.arange(len(truth)), rows), truth, -1)
    with warnings.catch_warnings(action="ignore"):
        return PCSSLClassifier(range(truth.max() + 1), seed, **options).fit(X, y, at_random), y


def claim_of(model, y, truth):
    right, stated = (
        (model.transduction_ == truth)[y < 0],
        model.label_distributions_[y < 0].max(axis=1),
    )
    sure = right[stated >= 0.9]
    return Claim(
        model.verdict_,
        model.verdict_reason_.startswith(NOT_RANDOM),
        *model.accuracy_interval_,
        right.mean(),
        stated.mean(),
        len(sure),
        sure.sum(),
    )


def random_labels(table, draw, budget):
    X, truth = load(table)
    rows = np.random.default_rng(draw).permutation(len(truth))[: budget * (truth.max() + 1)]
    return claim_of(*fit(X, truth, rows, draw), truth)


def mixed_loop(table, draw):
    """The Claim after 2K typical rows, 5K random ones, and 3K more typical ones."""
    X, truth = load(table)
    K, rng = truth.max() + 1, np.random.default_rng(draw)
    known, at_random = np.zeros((2, len(X)), bool)
    known[suggest_rows(X, known, 2 * K, draw)[0]] = True
    at_random[rng.choice(np.flatnonzero(~known), 5 * K, replace=False)] = True
    known |= at_random
    known[suggest_rows(X, known, 3 * K, draw)[0]] = True
    return claim_of(*fit(X, truth, np.flatnonzero(known), draw, at_random), truth)


def report_claims(title, claims):
    covered = np.mean([claim.low <= claim.accuracy <= claim.high for claim in claims])
    width = np.mean([claim.high - claim.low for claim in claims])
    print(f"{title}: {covered:.0%} of {len(claims)} intervals cover, {100 * width:.0f} points wide")
    for band, (low, high) in BANDS.items():
        verdicts = [claim.verdict for claim in claims if low <= claim.accuracy < high]
        warned, vouched = verdicts.count(MISFIT), verdicts.count(CONSISTENT)
        print(f"  {band} right: {len(verdicts)} runs, {warned} warned of, {vouched} consistent")
    print(f"  consistent in all: {sum(claim.verdict == CONSISTENT for claim in claims)}")


def report_probabilities(by_budget, tables):
    """Each budget has its claims, table after table."""
    header("random labels", *(f"{budget}K" for budget in by_budget))
    frames = [pd.DataFrame(claims) for claims in by_budget.values()]
    gaps = [
        (frame["probability"] - frame["accuracy"]).to_numpy().reshape(tables, -1)
        for frame in frames
    ]
    for title, shares in {
        "accuracy": [frame["accuracy"].mean() for frame in frames],
        "mean stated probability": [frame["probability"].mean() for frame in frames],
        "one table's distance between them": [np.abs(gap.mean(axis=1)).mean() for gap in gaps],
        "right, of rows stated at 0.9 or more": [
            frame["sure_and_right"].sum() / frame["sure"].sum() for frame in frames
        ],
        "runs that fail the test of randomness": [
            frame["is_not_random"].mean() for frame in frames
        ],
    }.items():
        row(title, *(f"{100 * share:.1f}" for share in shares))
    sure = pd.concat(frames)[["sure_and_right", "sure"]].sum()
    print(f"at all budgets, {sure.iloc[0] / sure.iloc[1]:.1%} of those stated at 0.9 are right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    tables = [name for group in arguments.groups for name in GROUPS[group]] or HELD_OUT
    warnings.simplefilter("ignore")
    if not arguments.no_peers:
        compare(tables, arguments.draws)
    runs = [(table, draw) for table in tables for draw in range(arguments.draws)]
    by_budget = {
        budget: Parallel(-1)(delayed(random_labels)(*run, budget) for run in runs)
        for budget in BUDGETS
    }
    report_probabilities(by_budget, len(tables))
    for budget in BUDGETS[1:]:
        report_claims(f"{budget}K random labels", by_budget[budget])
    report_claims("a mixed loop", Parallel(-1)(delayed(mixed_loop)(*run) for run in runs[::2]))


if __name__ == "__main__":
    main()
