"""Give every row of a table a class."""

from collections import Counter
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, about, quoted
from sslmc_cli.figures import style
from sslmc_cli.figures.scatter import draw_rows, rows_to_draw
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.learn.findings import TABLE_HEADER, class_table, findings
from sslmc_cli.learn.job import (
    SECONDS_TO_READ_A_BYTE,
    Printout,
    Progress,
    Source,
    announce,
    check_outputs,
)
from sslmc_cli.learn.workload import SECONDS_TO_SCALE_A_CELL, Workload
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.dataset import NEW_COLUMNS, Dataset
from sslmc_cli.tables.files import replace_files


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
    model = PCSSLClassifier(np.array(given.classes, object), seed, rule=rule)
    try:
        with progress("labelling") as report:
            announce(report, SECONDS_TO_SCALE_A_CELL * given.features.X.size)
            return model._fit(given.features.X, given.labels, Workload(report))
    except ValueError as error:
        raise InputError(str(error)) from None


def _copy_with_predictions(given: Dataset, predicted: Array, probability: Array) -> bytes:
    decimal = given.features.decimal
    additions = (
        (line, (name, f"{belief:.3f}".replace(".", decimal)))
        for line, name, belief in zip(map(int, given.lines), predicted, probability, strict=True)
    )
    return given.sheet.with_columns(NEW_COLUMNS, additions)


def _plot(given: Dataset, model: PCSSLClassifier, predicted: Array, path: Path) -> None:
    rows, suffix = rows_to_draw(given.is_labelled), path.suffix[1:].lower()
    Z = model._model.scaling(given.features.X, rows)
    figure = draw_rows(Z, predicted[rows], given.is_labelled[rows], model.classes_.tolist())
    replace_files(path.parent, {path.name: style.render(figure, [suffix])[suffix]})


def label_table(
    source: Source,
    *,
    out: Path,
    plot: Path | None,
    abstain: float,
    rule: str,
    seed: int,
    progress: Progress,
) -> Printout:
    if plot and plot.suffix[1:].lower() not in style.FORMATS:
        raise InputError("--plot must end in .png, .pdf or .svg")
    check_outputs(source.path, {"--out": out, "--plot": plot})
    given = source.read(progress)
    with about(source.path):
        model = _fit(given, rule, seed, progress)
    probability = model.label_distributions_.max(axis=1).round(3)
    predicted = np.where(probability < abstain, "", model.transduction_)
    with progress(f"writing {out.name}") as report:
        announce(report, SECONDS_TO_READ_A_BYTE * len(given.sheet.text.data) / 2)
        replace_files(out.parent, {out.name: _copy_with_predictions(given, predicted, probability)})
        if plot:
            _plot(given, model, predicted, plot)

    above, below = list(given.account()), list(findings(given, model))
    if source.reading.classes:
        above.append(
            "a class that is missing from --classes is absorbed by the others, with confidence"
        )
    else:
        above.append(
            "the classes are those with a label; any other is absorbed with confidence, "
            "so list all in --classes"
        )
    if given.is_labelled.all():
        commonest, _ = Counter(given.labels).most_common(1)[0]
        below.append(
            "every row has a label already, so nothing was predicted; "
            f"if {quoted(commonest)} stands for no label, empty those cells"
        )
    if abstain:
        left = np.sum(probability < abstain)
        below.append(
            f"rows left without a prediction, as below {abstain:g}: {left:,}; "
            "the accuracy above is that without --abstain"
        )
    below.append(f"wrote {out}, {plot}" if plot else f"wrote {out}")
    return Printout(above, TABLE_HEADER, class_table(given, model, predicted), below)
