"""What a labelling found, and how far it can be trusted, in words."""

from collections import Counter
from collections.abc import Iterator
from math import ceil, floor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import listed, quoted
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.labelling.user_clusters import UserClusters
from sslmc_cli.learn.accuracy import MISFIT, NOT_RANDOM, UNVERIFIED, Validation, labels_for_a_check

if TYPE_CHECKING:
    from sslmc_cli.learn.transduction import Transduction

CLUSTER_HEADER = ["cluster", "rows", "labels", "class", "labels of that class"]
ACCURACY_UNKNOWN = (
    f"accuracy: unknown, since {NOT_RANDOM}. To measure it, fill in the file of "
    "`sslmc suggest --random -n 30 --out FILE`, and add --labels FILE"
)
MOST_ALONE = 0.2  # the share of held-out labels that may be their class's only one, for an estimate
LONGEST_NAME, LONGEST_LISTED_NAME = 60, 50  # characters shown in a table, and in a sentence
MOST_CLUSTERS_SHOWN, ROWS_TO_CHECK = 50, 10


def class_table(
    dataset: LabelledSheet, fitted: "Transduction", predicted: Array
) -> tuple[list[str], list[list[str]]]:
    """Return the header, and a row for each class. Only the paper's rules give it a cluster."""
    classes = fitted.classes.tolist()
    labels, predictions = Counter(dataset.labels), Counter(predicted)
    columns = {
        "class": [name[:LONGEST_NAME] for name in classes],
        "labels": [labels[name] for name in classes],
    }
    if fitted.rule != "robust":
        sizes = np.bincount(fitted.clusters, minlength=len(classes))
        columns["cluster"] = list(fitted.model.match + 1)
        columns["rows in it"] = list(sizes[fitted.model.match])
    columns["rows predicted"] = [predictions[name] for name in classes]
    return list(columns), [list(map(str, row)) for row in zip(*columns.values(), strict=True)]


def cluster_table(clusters: UserClusters, cluster_classes: Array) -> list[list[str]]:
    """Return a row under CLUSTER_HEADER for each of the largest clusters, largest first."""
    largest = np.argsort(-clusters.sizes, kind="stable")[:MOST_CLUSTERS_SHOWN]
    label_counts, winning_votes = clusters.votes.sum(axis=0), clusters.votes.max(axis=0)
    names, sizes = clusters.names, clusters.sizes
    return [
        [
            names[cluster][:LONGEST_NAME],
            str(sizes[cluster]),
            str(label_counts[cluster]),
            cluster_classes[cluster][:LONGEST_NAME],
            str(winning_votes[cluster]),
        ]
        for cluster in largest
    ]


def _accuracy_lines(
    dataset: LabelledSheet, check: Validation, interval: tuple[float, float]
) -> Iterator[str]:
    """Yield the lines that give the estimated accuracy, its interval and what it assumes."""
    right, checks = check.right.sum(), len(check.right)
    low, high = interval
    if dataset.at_random is not None and not (dataset.at_random & dataset.is_labelled).any():
        yield "accuracy: unknown, since no label is on a row that `sslmc suggest --random` drew"
        return
    # Holding out a class's only label tests another model, whose score is no estimate for this one.
    is_fair = checks > 0 and check.alone.mean() <= MOST_ALONE
    estimate = f"about {right / checks:.0%}" if is_fair else "unknown"
    yield (
        f"accuracy: {estimate}, 95% interval {floor(100 * low)}% to {ceil(100 * high)}% "
        f"({right:,} of {checks:,} labels are predicted correctly when held out)"
    )
    if checks:
        counts = np.bincount(check.labels)
        name, share = quoted(sorted(dataset.classes)[counts.argmax()]), counts.max() / checks
        yield f"always predicting the commonest class, {name}, gets {share:.0%} of them right"
    if dataset.at_random is not None:
        yield "the accuracy counts only the labels on rows that `sslmc suggest --random` drew"
        if dataset.blanks:
            yield (
                f"random rows left blank: {dataset.blanks:,}; "
                "the interval's lower end counts them as wrong"
            )
    else:
        yield "the accuracy assumes randomly picked labelled rows, and yours passed a test of that"
    if checks < labels_for_a_check(len(dataset.classes)):
        yield "to narrow the interval, label more rows; `sslmc suggest --random` draws them"


def _training_label_lines(fitted: "Transduction") -> Iterator[str]:
    """Say which labels the model learnt from, unless it took them all."""
    target, used = fitted.target, fitted.model.used
    labels, learnt = target.classes, target.classes[used]
    if len(learnt) == len(labels):
        return
    counts = np.bincount(labels, minlength=target.K)
    is_whole = (counts > 0) & (np.bincount(learnt, minlength=target.K) == counts)
    parts = []
    if is_whole.any():
        parts.append(f"all labels of {listed(fitted.classes[is_whole].tolist(), 10)}")
    if not target.is_assumed_random and (drawn := target.at_random.sum()):
        parts.append(f"{target.at_random[used].sum():,} of the {drawn:,} on random rows")
    parts.append("a random sample of the others" if parts else "a random sample of each class")
    yield f"the model learns from {len(learnt):,} of the {len(labels):,} labels: {'; '.join(parts)}"


def model_report(dataset: LabelledSheet, fitted: "Transduction") -> Iterator[str]:
    """Yield the lines below the table of classes: warnings, the accuracy and the verdict."""
    classes, seen = fitted.classes.tolist(), set(dataset.labels)
    if unseen := [name for name in classes if name not in seen]:
        guess = "; which of them is which is a guess" if len(unseen) > 1 else ""
        yield f"classes with no label, which get the clusters left over: {listed(unseen)}{guess}"
    if len(far := fitted.far_rows):
        yield (
            f"{len(far):,} rows lie far from every label, so a class may be missing; whatever "
            f"their probability, label some of them: {dataset.sheet.places(dataset.lines[far], 5)}"
        )
    yield from _training_label_lines(fitted)
    if fitted.reason.startswith(NOT_RANDOM):
        yield ACCURACY_UNKNOWN
    else:
        yield from _accuracy_lines(dataset, fitted.model.check, fitted.interval)
    yield f"verdict: {fitted.verdict} ({fitted.reason})"
    if fitted.verdict == MISFIT and Path(dataset.read_options.embeddings or "").is_file():
        yield f"check that {dataset.read_options.embeddings} has its rows in the table's order"
    if fitted.rule != "robust":
        if fitted.verdict == MISFIT:
            yield f"--rule {fitted.rule} needs one cluster for each class; try it without --rule"
        yield f"with --rule {fitted.rule}, probability is the model's belief, and not an accuracy"


def clusters_report(dataset: LabelledSheet, clusters: UserClusters) -> Iterator[str]:
    """Yield the lines below the table of the user's clusters: gaps, accuracy and verdict."""
    names, has_votes = np.array(clusters.names, object), clusters.votes.any(axis=0)
    counts = Counter(dataset.labels)
    classes = [f"{name[:LONGEST_LISTED_NAME]} ({counts[name]:,})" for name in clusters.classes]
    yield f"labels for each class: {listed(classes, len(classes))}"
    if (hidden := len(names) - MOST_CLUSTERS_SHOWN) > 0:
        yield f"smaller clusters not shown: {hidden:,}"
    if not has_votes.all():
        rows, unnamed = clusters.sizes[~has_votes].sum(), listed(names[~has_votes].tolist())
        yield f"clusters with no label, whose {rows:,} rows are left blank: {unnamed}"
    if outside := np.sum((clusters.of_row < 0) & ~dataset.is_labelled):
        yield f"rows in no cluster (a negative number or none), which are left blank: {outside:,}"
    if (tied := clusters.tied()).any():
        yield f"clusters whose vote is tied, and settled by lot: {listed(names[tied].tolist())}"
    at_random = dataset.is_labelled if dataset.at_random is None else dataset.at_random
    check, interval, (verdict, reason) = clusters.validate(
        at_random[dataset.is_labelled], dataset.blanks
    )
    if dataset.at_random is None and not clusters.look_random():
        verdict, reason = UNVERIFIED, NOT_RANDOM
        yield ACCURACY_UNKNOWN
    else:
        yield from _accuracy_lines(dataset, check, interval)
    yield f"verdict: {verdict} ({reason})"
    yield "probability is the class's share of its cluster's labels, lowered where they are few"


def rows_to_check(dataset: LabelledSheet, probability: Array, groups: Indices) -> Iterator[str]:
    """Yield a line that lists the least sure predictions, with one row at most from each group."""
    rows = np.flatnonzero(~dataset.is_labelled & ~np.isnan(probability))
    rows = rows[np.unique(groups[rows], return_index=True)[1]]
    rows = rows[np.argsort(probability[rows], kind="stable")[:ROWS_TO_CHECK]]
    if len(rows):
        yield f"least sure, so check these first: {dataset.sheet.places(dataset.lines[rows])}"
