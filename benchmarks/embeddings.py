"""Accuracy on embedded texts, for PCSSLClassifier and two peers, and how far its seed moves it.

Usage: python benchmarks/embeddings.py [--draws N] [--seeds N] [GROUP...]
"""

import argparse
from collections import defaultdict

import numpy as np
from labelling import claim_of, fit, report_claims
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from texts import GROUPS, load
from timing import row

from sslmc_cli.labelling.suggest import suggest_rows

BUDGETS = (("suggested", 2), ("suggested", 5), ("random", 2), ("random", 5))  # labels a class
SPREAD = "sslmc, its best seed less its worst"


def nearest_class_mean(X, rows, labels):
    """By cosine."""
    classes = np.unique(labels)
    means = normalize([X[rows[labels == label]].mean(axis=0) for label in classes])
    return classes[(X @ means.T).argmax(axis=1)]


def logistic_regression(X, rows, labels):
    """With a light penalty: on rows of length 1, the default all but ignores the features."""
    if len(set(labels)) == 1:
        return np.full(len(X), labels[0])
    return LogisticRegression(C=100).fit(X[rows], labels).predict(X)


PEERS = {"nearest class mean": nearest_class_mean, "logistic regression": logistic_regression}


def one_draw(X, truth, picked, budget, draw, seeds):
    """Each figure of the table, in %, on the rows without a label; and one seed's Claim."""
    K = truth.max() + 1
    if picked == "random":
        rows = np.random.default_rng(draw).permutation(len(X))[: budget * K]
    else:
        rows = suggest_rows(X, np.zeros(len(X), bool), budget * K, draw)[0]
    at_random = np.full(len(X), picked == "random")
    claims = [claim_of(*fit(X, truth, rows, seed, at_random), truth) for seed in range(seeds)]
    ours = [100 * claim.accuracy for claim in claims]

    def accuracy(predicted):
        return 100 * np.mean(np.delete(predicted == truth, rows))

    figures = {name: accuracy(peer(X, rows, truth[rows])) for name, peer in PEERS.items()}
    leads = {f"sslmc less {name}": np.mean(ours) - figures[name] for name in PEERS}
    return {"sslmc": np.mean(ours), **figures, **leads, SPREAD: np.ptp(ours)}, claims[0]


def report(group, draws, seeds):
    figures = defaultdict(lambda: np.empty((len(BUDGETS), len(GROUPS[group]), draws)))
    claims = []
    for place, name in enumerate(GROUPS[group]):
        X, truth = load(name)
        for column, draw in np.ndindex(len(BUDGETS), draws):
            found, claim = one_draw(X, truth, *BUDGETS[column], draw, seeds)
            for figure, value in found.items():
                figures[figure][column, place, draw] = value
            if BUDGETS[column][0] == "random":
                claims.append(claim)
    print()
    row(group, *(f"{budget}K {picked}" for picked, budget in BUDGETS))
    row(*["---"] * (len(BUDGETS) + 1))
    for figure, values in figures.items():
        means = values.mean(axis=(1, 2))
        stderrs = np.sqrt(values.var(axis=2, ddof=1).sum(axis=1) / draws) / values.shape[1]
        row(figure, *(f"{m:.1f} ± {s:.1f}" for m, s in zip(means, stderrs, strict=True)))
    spread = figures[SPREAD]
    row("the median of that", *(f"{value:.1f}" for value in np.median(spread, axis=(1, 2))))
    row("the largest", *(f"{value:.1f}" for value in spread.max(axis=(1, 2))))
    ours, *peers = (figures[name].mean(axis=2).T for name in ["sslmc", *PEERS])
    for name, our_accuracies, best in zip(GROUPS[group], ours, np.max(peers, axis=0), strict=True):
        cells = (f"{a:.0f} ({b:.0f})" for a, b in zip(our_accuracies, best, strict=True))
        row(f"{name}: sslmc (best peer)", *cells)
    report_claims("random labels", claims)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["held out"])
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for group in arguments.groups:
        report(group, arguments.draws, arguments.seeds)


if __name__ == "__main__":
    main()
