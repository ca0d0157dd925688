"""What a labelling found, and how far it can be trusted, in words."""

from collections import Counter
from collections.abc import Iterator
from math import ceil, floor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.errors import listed, quoted
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.labelling.own_clusters import OwnClusters
from sslmc_cli.learn.accuracy import MISFIT, NOT_RANDOM, UNVERIFIED, Validation, labels_for_a_check
from sslmc_cli.models.arrays import Array, Indices

if TYPE_CHECKING:
    from sslmc_cli.learn.transduction import Transduction

CLUSTER_HEADER = ["cluster", "rows", "labels", "class", "its labels"]
UNKNOWN = (
    f"accuracy: unknown, since {NOT_RANDOM}. To measure it, fill in the file of "
    "`sslmc suggest --random -n 30 --out FILE`, and add --labels FILE"
)
MOST_ALONE = 0.2  # of the labels
MOST_CLUSTERS_SHOWN, ROWS_TO_CHECK = 50, 10


def class_table(
    given: LabelledSheet, fitted: "Transduction", predicted: Array
) -> tuple[list[str], list[list[str]]]:
    """Return the header, and a row for each class. Only the paper's rules give it a cluster."""
    classes, labels, predictions = (
        fitted.classes.tolist(),
        Counter(given.labels),
        Counter(predicted),
    )
    columns = {
        "class": [name[:60] for name in classes],
        "labels": [labels[name] for name in classes],
    }
    if fitted.rule != "robust":
        sizes = np.bincount(fitted.clusters, minlength=len(classes))
        columns["cluster"] = list(fitted.model.match + 1)
        columns["rows in it"] = list(sizes[fitted.model.match])
    columns["rows predicted"] = [predictions[name] for name in classes]
    return list(columns), [list(map(str, row)) for row in zip(*columns.values(), strict=True)]


def cluster_table(clusters: OwnClusters, named: Array) -> list[list[str]]:
    """The largest first."""
    largest = np.argsort(-clusters.sizes, kind="stable")[:MOST_CLUSTERS_SHOWN]
    labels, most = clusters.votes.sum(axis=0), clusters.votes.max(axis=0)
    names, sizes = clusters.names, clusters.sizes
    return [
        [names[n][:60], f"{sizes[n]}", f"{labels[n]}", named[n][:60], f"{most[n]}"] for n in largest
    ]


def _accuracy(
    given: LabelledSheet, check: Validation, interval: tuple[float, float]
) -> Iterator[str]:
    right, checks, (low, high) = check.right.sum(), len(check.right), interval
    if given.at_random is not None and not (given.at_random & given.is_labelled).any():
        yield "accuracy: unknown, since no label is on a row that `sslmc suggest --random` drew"
        return
    # Holding out a class's only label tests another model, whose score is no estimate for this one.
    is_fair = checks > 0 and check.alone.mean() <= MOST_ALONE
    estimate = f"about {right / checks:.0%}" if is_fair else "unknown"
    yield (
        f"accuracy: {estimate}, 95% interval {floor(100 * low)}% to {ceil(100 * high)}% "
        f"({right:,} of {checks:,} labels are predicted when held out)"
    )
    if checks:
        counts = np.bincount(check.labels)
        name, share = quoted(sorted(given.classes)[counts.argmax()]), counts.max() / checks
        yield f"always predicting the commonest class, {name}, gets {share:.0%} of them right"
    if given.at_random is not None:
        yield "only the labels on rows picked as random measure the accuracy"
        if given.blanks:
            yield f"random rows left blank: {given.blanks:,}; the lower end counts them as wrong"
    else:
        yield "the accuracy assumes random labelled rows, and a test found no sign against that"
    if checks < labels_for_a_check(len(given.classes)):
        yield "the labels are too few, so the interval is wide; `sslmc suggest --random` draws more"


def _training_labels(fitted: "Transduction") -> Iterator[str]:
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


def of_model(given: LabelledSheet, fitted: "Transduction") -> Iterator[str]:
    classes, seen = fitted.classes.tolist(), set(given.labels)
    if unseen := [name for name in classes if name not in seen]:
        guess = "; which of them is which is a guess" if len(unseen) > 1 else ""
        yield f"named only by elimination: {listed(unseen)}{guess}"
    if len(far := fitted.far_rows):
        yield (
            f"{len(far):,} rows lie far from every label, so a class may be missing; whatever "
            f"their probability, label some of them: {given.sheet.places(given.lines[far], 5)}"
        )
    yield from _training_labels(fitted)
    if fitted.reason.startswith(NOT_RANDOM):
        yield UNKNOWN
    else:
        yield from _accuracy(given, fitted.model.check, fitted.interval)
    yield f"verdict: {fitted.verdict} ({fitted.reason})"
    if fitted.verdict == MISFIT and Path(given.read_options.embeddings or "").is_file():
        yield f"check that {given.read_options.embeddings} has the table's order"
    if fitted.rule != "robust":
        yield f"with --rule {fitted.rule}, probability is the model's belief, and not an accuracy"


def of_clusters(given: LabelledSheet, clusters: OwnClusters) -> Iterator[str]:
    names, has_votes = np.array(clusters.names, object), clusters.votes.any(axis=0)
    counts = Counter(given.labels)
    classes = [f"{name[:50]} ({counts[name]:,})" for name in clusters.classes]
    yield f"classes, with their labels: {listed(classes, len(classes))}"
    if (hidden := len(names) - MOST_CLUSTERS_SHOWN) > 0:
        yield f"smaller clusters not shown: {hidden:,}"
    if not has_votes.all():
        rows, unnamed = clusters.sizes[~has_votes].sum(), listed(names[~has_votes].tolist())
        yield f"clusters with no label, whose {rows:,} rows are left blank: {unnamed}"
    if outside := np.sum((clusters.of_row < 0) & ~given.is_labelled):
        yield f"rows in no cluster, as a negative number says, which are left blank: {outside:,}"
    if (tied := clusters.tied()).any():
        yield f"clusters whose vote is tied, and settled by lot: {listed(names[tied].tolist())}"
    at_random = given.is_labelled if given.at_random is None else given.at_random
    check, interval, (verdict, reason) = clusters.validate(
        at_random[given.is_labelled], given.blanks
    )
    if given.at_random is None and not clusters.look_random():
        verdict, reason = UNVERIFIED, NOT_RANDOM
        yield UNKNOWN
    else:
        yield from _accuracy(given, check, interval)
    yield f"verdict: {verdict} ({reason})"
    yield "probability is the class's share of its cluster's labels, with one more shared by all"


def rows_to_check(given: LabelledSheet, probability: Array, groups: Indices) -> Iterator[str]:
    """The least sure predictions, of which one speaks for its whole group."""
    rows = np.flatnonzero(~given.is_labelled & ~np.isnan(probability))
    rows = rows[np.unique(groups[rows], return_index=True)[1]]
    if len(rows := rows[np.argsort(probability[rows], kind="stable")[:ROWS_TO_CHECK]]):
        yield f"least sure, so check these first: {given.sheet.places(given.lines[rows])}"
