"""Give every row of a table a class."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.files import replace_files
from sslmc_cli.labelling.job import SECONDS_TO_READ_A_BYTE, Progress, Report, Source, check_outputs
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.views import scalings
from sslmc_cli.output import style
from sslmc_cli.output.scatter import draw_rows
from sslmc_cli.sheets.dataset import NEW_COLUMNS, Dataset


def _fit(given: Dataset, rule: str, seed: int, progress: Progress) -> PCSSLClassifier:
    if clash := [name for name in NEW_COLUMNS if name in given.sheet.names]:
        raise InputError(
            f"it has a column {quoted(clash[0])} already; rename it, or label the original file"
        )
    if not given.is_labelled.any():
        raise InputError(
            "no row has a label yet; `sslmc suggest` lists the best rows to start with"
        )
    if len(given.classes) < 2:
        raise InputError("there is only one class; list them all, as --classes a,b,c")
    model = PCSSLClassifier(given.classes, seed, rule=rule)
    try:
        return model.fit(given.features.X, given.labels)
    except ValueError as error:
        raise InputError(str(error)) from None


def _copy_with_predictions(given: Dataset, predicted: Array, probability: Array) -> bytes:
    decimal = given.features.decimal
    additions = (
        (line, (name, f"{belief:.3f}".replace(".", decimal)))
        for line, name, belief in zip(map(int, given.lines), predicted, probability, strict=True)
    )
    return given.sheet.with_columns(NEW_COLUMNS, additions)


def _plot(given: Dataset, predicted: Array, classes: list[str], path: Path) -> None:
    X, suffix = given.features.X, path.suffix[1:].lower()
    figure = draw_rows(scalings(X)[0](X), predicted, given.is_labelled, classes)
    replace_files(path.parent, {path.name: style.render(figure, [suffix])[suffix]})


def _class_table(given: Dataset, model: PCSSLClassifier, predicted: Array) -> list[list[str]]:
    labels, predictions = Counter(given.labels), Counter(predicted)
    sizes = np.bincount(model.clusters_, minlength=len(model.classes_))
    return [
        [name[:60], f"{labels[name]}", f"{own + 1}", f"{sizes[own]}", f"{predictions[name]}"]
        for name, own in zip(model.classes_.tolist(), model.match_, strict=True)
    ]


def _findings(given: Dataset, model: PCSSLClassifier) -> Iterator[str]:
    seen = set(given.labels)
    if unseen := [name for name in model.classes_.tolist() if name not in seen]:
        guess = "; which of them is which is a guess" if len(unseen) > 1 else ""
        yield f"named only by elimination: {listed(unseen)}{guess}"
    if model._model.cluster_weight < 0.5:
        yield "the predictions follow near labels or a linear rule, more than the clusters"
    yield f"verdict: {model.verdict_} ({model.verdict_reason_})"
    yield "probability is the model's belief, not an accuracy"


def label_table(
    source: Source,
    *,
    out: Path,
    plot: Path | None,
    abstain: float,
    rule: str,
    seed: int,
    progress: Progress,
) -> Report:
    if plot and plot.suffix[1:].lower() not in style.FORMATS:
        raise InputError("--plot must end in .png, .pdf or .svg")
    check_outputs(source.path, {"--out": out, "--plot": plot})
    given = source.read(progress)
    with about(source.path):
        model = _fit(given, rule, seed, progress)
    probability = model.label_distributions_.max(axis=1).round(3)
    predicted = np.where(probability < abstain, "", model.transduction_)
    with progress(f"writing {out.name}") as report:
        report(0, SECONDS_TO_READ_A_BYTE * len(given.sheet.text.data) / 2)
        replace_files(out.parent, {out.name: _copy_with_predictions(given, predicted, probability)})
        if plot:
            _plot(given, predicted, model.classes_.tolist(), plot)

    above, below = list(given.account()), list(_findings(given, model))
    if not source.classes:
        above.append("the classes are those with a label; if there are more, list all in --classes")
    if abstain:
        left = np.sum(probability < abstain)
        below.append(f"rows left without a prediction, as below {abstain:g}: {left:,}")
    below.append(f"wrote {out}, {plot}" if plot else f"wrote {out}")
    header = ["class", "labels", "cluster", "rows in it", "rows predicted"]
    return Report(above, header, _class_table(given, model, predicted), below)
