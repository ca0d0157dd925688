"""What a fit found, and how far it can be trusted, in words."""

from collections import Counter
from collections.abc import Iterator
from math import ceil, floor

import numpy as np

from sslmc_cli.errors import listed
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.verdict import labels_for_a_check
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.dataset import Dataset

TABLE_HEADER = ["class", "labels", "cluster", "rows in it", "rows predicted"]
MANY_CLASSES = 6
MOST_ALONE = 0.2  # of the labels


def class_table(given: Dataset, model: PCSSLClassifier, predicted: Array) -> list[list[str]]:
    labels, predictions = Counter(given.labels), Counter(predicted)
    sizes = np.bincount(model.clusters_, minlength=len(model.classes_))
    return [
        [name[:60], f"{labels[name]}", f"{own + 1}", f"{sizes[own]}", f"{predictions[name]}"]
        for name, own in zip(model.classes_.tolist(), model.match_, strict=True)
    ]


def _accuracy(given: Dataset, model: PCSSLClassifier) -> Iterator[str]:
    check, (low, high) = model._model.check, model.accuracy_interval_
    right, checks = check.right.sum(), len(check.right)
    # Holding out a class's only label tests another model, whose score is no estimate for this one.
    is_fair = checks > 0 and check.alone.mean() <= MOST_ALONE
    estimate = f"about {right / checks:.0%}" if is_fair else "unknown"
    yield (
        f"accuracy: {estimate}, 95% interval {floor(100 * low)}% to {ceil(100 * high)}% "
        f"({right:,} of {checks:,} labels are predicted when held out)"
    )
    if given.is_labelled.sum() < labels_for_a_check(len(model.classes_)):
        yield "the labels are too few, so the interval is wide; `sslmc suggest --random` draws more"
    else:
        yield "that holds for labels on random rows, such as `sslmc suggest --random` draws"


def findings(given: Dataset, model: PCSSLClassifier) -> Iterator[str]:
    classes, seen = model.classes_.tolist(), set(given.labels)
    if unseen := [name for name in classes if name not in seen]:
        guess = "; which of them is which is a guess" if len(unseen) > 1 else ""
        yield f"named only by elimination: {listed(unseen)}{guess}"
    if model._model.cluster_weight < 0.5:
        yield "the predictions follow near labels or a linear rule, more than the clusters"
    if len(far := model._far_rows):
        lines = listed(given.lines[far].tolist(), 5)
        yield (
            f"{len(far):,} rows lie far from every label, so a class may be missing; whatever "
            f"their probability, label some of them: lines {lines}"
        )
    yield from _accuracy(given, model)
    yield f"verdict: {model.verdict_} ({model.verdict_reason_})"
    if len(classes) < MANY_CLASSES:
        yield "probability is the model's belief, not an accuracy"
    else:
        yield (
            "probability is the model's belief, not an accuracy: with many classes it can be far "
            "too low as well as too high, so --abstain may blank rows that are right"
        )
