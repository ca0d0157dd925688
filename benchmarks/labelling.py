"""Accuracy on the unlabelled rows, for PCSSLClassifier and its peers, on the same random labels.

Usage: python benchmarks/labelling.py [--draws N] [GROUP...]
By default it runs the two groups that were held out. `tables.py` lists the others.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from tables import GROUPS, load

from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.accuracy import CONSISTENT, MISFIT, UNVERIFIED
from sslmc_cli.learn.suggest import suggest_rows

BUDGETS = (1, 2, 5, 10)  # labels for each class, on average
DRAWS = {"ten more": 20}  # and 10 for the others
MIXED_DRAWS = 5


class Claim(NamedTuple):
    """What one fit of the default said of itself, and the truth."""

    verdict: str
    low: float
    high: float
    belief: float  # the mean probability of its predictions
    accuracy: float


def shrinkage_lda(Z, y):
    known = y >= 0
    if np.bincount(y[known]).max() < 3:  # too few to estimate a covariance
        return KNeighborsClassifier(1).fit(Z[known], y[known]).predict(Z)
    return (
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5).fit(Z[known], y[known]).predict(Z)
    )


def cluster_then_vote(Z, y, K, seed):
    """Each k-means cluster takes its labels' majority, or else the label nearest to its centre."""
    means, known = KMeans(K, n_init=4, random_state=seed).fit(Z), y >= 0
    votes = np.zeros((K, K))
    np.add.at(votes, (means.labels_[known], y[known]), 1)
    nearest = KNeighborsClassifier(1).fit(Z[known], y[known]).predict(means.cluster_centers_)
    return np.where(votes.any(axis=1), votes.argmax(axis=1), nearest)[means.labels_]


def peers(X, y, K, seed):
    Z, seen = scale(X), np.unique(y[y >= 0])
    methods = {
        "LabelSpreading, RBF": lambda: (
            LabelSpreading(gamma=10 / Z.shape[1], alpha=0.5).fit(Z, y).transduction_
        ),
        "LabelSpreading, 10 neighbours": lambda: (
            LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=100).fit(Z, y).transduction_
        ),
        "self-training": lambda: SelfTrainingClassifier(LogisticRegression()).fit(Z, y).predict(Z),
        "shrinkage LDA": lambda: shrinkage_lda(Z, y),
        "cluster, then vote": lambda: cluster_then_vote(Z, y, K, seed),
    }
    return {
        name: run() if len(seen) > 1 else np.full(len(y), seen[0]) for name, run in methods.items()
    }


def fit(X, truth, rows, seed, at_random=None, **options):
    y = np.where(np.isin(np.arange(len(truth)), rows), truth, -1)
    return PCSSLClassifier(range(truth.max() + 1), seed, **options).fit(X, y, at_random), y


def claim_of(model, y, truth):
    belief = model.label_distributions_[y < 0].max(axis=1).mean()
    accuracy = np.mean((model.transduction_ == truth)[y < 0])
    return Claim(model.verdict_, *model.accuracy_interval_, belief, accuracy)


def mixed_loop(table, draw):
    """The Claim after 2K suggested rows, 5K random ones, and 3K more that are suggested."""
    X, truth = load(table)
    K, rng = truth.max() + 1, np.random.default_rng(draw)
    known, at_random = np.zeros((2, len(X)), bool)
    known[suggest_rows(X, known, 2 * K, draw)[0]] = True
    at_random[rng.choice(np.flatnonzero(~known), 5 * K, replace=False)] = True
    known |= at_random
    known[suggest_rows(X, known, 3 * K, draw)[0]] = True
    return claim_of(*fit(X, truth, np.flatnonzero(known), draw, at_random), truth)


def one_draw(table, draw):
    """{method: accuracy at each budget}, and the default's Claim at each."""
    warnings.simplefilter("ignore")
    X, truth = load(table)
    K, order = truth.max() + 1, np.random.default_rng(draw).permutation(len(truth))
    accuracy, claims = {}, []

    def record(method, predicted, y):
        accuracy.setdefault(method, []).append(100 * np.mean((predicted == truth)[y < 0]))

    for budget in BUDGETS:
        rows = order[: budget * K]
        model, y = fit(X, truth, rows, draw)
        record("sslmc", model.transduction_, y)
        claims.append(claim_of(model, y, truth))
        record("sslmc, literal PC_SSL", fit(X, truth, rows, draw, rule="pcssl")[0].transduction_, y)
        for method, predicted in peers(X, y, K, draw).items():
            record(method, predicted, y)
    model, y = fit(X, truth, suggest_rows(X, np.zeros(len(X), bool), K, draw)[0], draw)
    record("sslmc, suggested rows", model.transduction_, y)
    return accuracy, claims


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def report(group, results):
    """results[table][draw] comes from one_draw."""
    header = [f"{budget}K" for budget in BUDGETS]
    methods = next(iter(results.values()))[0][0]
    scores = {
        m: np.array([[a[m] for a, _ in draws] for draws in results.values()]) for m in methods
    }
    print()
    print_row(group, *header)
    print_row(*["---"] * 5)
    for method, score in scores.items():
        stderr = np.sqrt(score.var(axis=1, ddof=1).sum(axis=0) / score.shape[1]) / len(score)
        print_row(
            method,
            *(f"{m:.1f} ± {s:.1f}" for m, s in zip(score.mean(axis=(0, 1)), stderr, strict=True)),
        )
    others = [method for method in scores if not method.startswith("sslmc")]
    for place, table in enumerate(results):
        best = np.max([scores[method][place].mean(axis=0) for method in others], axis=0)
        ours = scores["sslmc"][place].mean(axis=0)
        print_row(
            f"{table}: sslmc (best peer)",
            *(f"{a:.0f} ({b:.0f})" for a, b in zip(ours, best, strict=True)),
        )
        claims = np.array([[c.belief - c.accuracy for c in own] for _, own in results[table]])
        print_row(
            f"{table}: belief less accuracy", *(f"{100 * c:+.0f}" for c in claims.mean(axis=0))
        )


def report_claims(title, claims):
    covered = np.mean([claim.low <= claim.accuracy <= claim.high for claim in claims])
    width = np.mean([claim.high - claim.low for claim in claims])
    print(f"{title}: {covered:.0%} of {len(claims)} intervals cover, {100 * width:.0f} points wide")
    for verdict in (CONSISTENT, UNVERIFIED, MISFIT):
        poor = [claim.accuracy < 0.8 for claim in claims if claim.verdict == verdict]
        print(f"  {verdict}: {len(poor)}, of which {sum(poor)} are under 80% right")


def run_table(job, table, draws):
    return Parallel(-1)(delayed(job)(table, draw) for draw in range(draws))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["held out", "ten more"])
    parser.add_argument("--draws", type=int)
    arguments = parser.parse_args()
    for group in arguments.groups:
        draws = arguments.draws or DRAWS.get(group, 10)
        results = {table: run_table(one_draw, table, draws) for table in GROUPS[group]}
        report(group, results)
        for place, budget in enumerate(BUDGETS):
            claims = [own[place] for runs in results.values() for _, own in runs]
            report_claims(f"{budget}K random labels", claims)
        mixed = [run_table(mixed_loop, table, MIXED_DRAWS) for table in GROUPS[group]]
        report_claims("suggested and random labels", [claim for own in mixed for claim in own])


if __name__ == "__main__":
    main()
