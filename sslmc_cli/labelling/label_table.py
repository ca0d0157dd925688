"""Give every row of a table a class."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.figures import style
from sslmc_cli.figures.scatter import draw_rows, rows_to_draw
from sslmc_cli.files import refuse_inputs
from sslmc_cli.labelling import report
from sslmc_cli.labelling.commands import Printout, Progress, check_outputs, read_table
from sslmc_cli.labelling.label_files import refuse_table_of_label
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.labelling.replacing import check_replaceable, write_outputs
from sslmc_cli.labelling.user_clusters import UserClusters
from sslmc_cli.tables.dataset import NEW_COLUMNS
from sslmc_cli.tables.options import ReadOptions

if TYPE_CHECKING:
    from sslmc_cli.learn.transduction import Transduction


def _fit(dataset: LabelledSheet, rule: str, seed: int, progress: Progress) -> "Transduction":
    """Fit the model to the table's features and labels, and predict every row."""
    # Imported here, since naming the user's own clusters needs no scikit-learn.
    from sslmc_cli.learn.targets import read_target
    from sslmc_cli.learn.transduction import RULES, Transduction

    if rule not in RULES:
        raise InputError(f"--rule must be one of {listed(RULES)}, not {quoted(rule)}")
    if len(dataset.classes) < 2:
        raise InputError("there is only one class; list them all, as --classes a,b,c")
    try:
        classes, target = read_target(
            dataset.labels, np.array(dataset.classes, object), dataset.at_random
        )
        return Transduction(
            dataset.features.X,
            classes,
            target,
            rule=rule,
            random_state=seed,
            embeddings=dataset.features.shares_scale or None,
            column_of_axis=dataset.features.column_of_axis,
            blanks=dataset.blanks,
            report=progress("labelling"),
        )
    except ValueError as error:
        raise InputError(str(error)) from None


def _predict_by_cluster(
    dataset: LabelledSheet, clusters: UserClusters
) -> tuple[Array, Array, Array]:
    """Return each cluster's class, and each row's class and probability.

    A labelled row keeps its label. A row in no cluster, or in one without a label, gets "" and NaN.
    """
    cluster_classes, share = clusters.naming()
    # A row in no cluster has the index −1, which takes the appended value.
    row_classes = np.append(cluster_classes, "")[clusters.of_row]
    row_shares = np.append(share, np.nan)[clusters.of_row]
    predicted = np.where(dataset.is_labelled, dataset.labels, row_classes)
    return cluster_classes, predicted, np.where(dataset.is_labelled, 1, row_shares)


def _copy_with_predictions(dataset: LabelledSheet, predicted: Array, probability: Array) -> bytes:
    """Return the user's file with the columns predicted, probability and predicted_from added."""
    decimal = dataset.features.decimal
    probabilities = (
        "" if np.isnan(value) else f"{value:.3f}".replace(".", decimal) for value in probability
    )
    sources = (
        "label" if is_labelled else "model" if name else ""
        for is_labelled, name in zip(dataset.is_labelled, predicted, strict=True)
    )
    cells = zip(predicted, probabilities, sources, strict=True)
    additions = zip(map(int, dataset.lines), cells, strict=True)
    return dataset.sheet.with_columns(NEW_COLUMNS, additions)


def _plot(dataset: LabelledSheet, fitted: "Transduction", predicted: Array, path: Path) -> bytes:
    """Draw the rows in two dimensions by predicted class, and return the image in path's format."""
    rows, suffix = rows_to_draw(dataset.is_labelled), path.suffix[1:].lower()
    Z = fitted.model.scaling(dataset.features.X, rows)
    figure = draw_rows(Z, predicted[rows], dataset.is_labelled[rows], fitted.classes.tolist())
    return style.render(figure, [suffix])[suffix]


def _preamble(dataset: LabelledSheet) -> Iterator[str]:
    """Yield the lines above the table: how the file was read, and what the user should check."""
    yield from dataset.account()
    if dataset.clusters:
        return
    from sslmc_cli.kernels.views import are_embeddings

    if not dataset.features.shares_scale and are_embeddings(dataset.features.X):
        yield "every row has length 1, so the columns are taken as embeddings on one scale"
    if not dataset.read_options.classes:
        yield "only classes with a label are predicted; if there are more, list all in --classes"


def label_table(
    data: Path,
    read_options: ReadOptions,
    *,
    out: Path,
    plot: Path | None,
    abstain: float,
    rule: str,
    seed: int,
    force: bool,
    progress: Progress,
) -> Printout:
    """Run `sslmc label`: write a copy of the table with predictions, and return what to print."""
    if plot and plot.suffix[1:].lower() not in style.FORMATS:
        suffixes = [f".{name}" for name in style.FORMATS]
        raise InputError(f"--plot must end in one of {listed(suffixes)}")
    check_outputs(data, read_options, {"--out": out, "--plot": plot})
    check_replaceable(out, plot, force=force)
    dataset = read_table(data, read_options, progress)
    fitted = None
    with about("--out"):
        refuse_inputs([out], dataset.label_files)
    with about(data):
        refuse_table_of_label(dataset.sheet, read_options.target or "")
        if clash := [name for name in NEW_COLUMNS if name in dataset.sheet.names]:
            raise InputError(
                f"it has a column {quoted(clash[0])} already, which label would add; rename it"
            )
        if not dataset.is_labelled.any():
            raise InputError(
                "no row has a label yet; `sslmc suggest` lists the best rows to start with"
            )
        if dataset.clusters:
            clusters = UserClusters(dataset, seed)
            cluster_classes, predicted, probability = _predict_by_cluster(dataset, clusters)
            header, table = report.CLUSTER_HEADER, report.cluster_table(clusters, cluster_classes)
            below, groups = list(report.clusters_report(dataset, clusters)), clusters.of_row
        else:
            fitted = _fit(dataset, rule, seed, progress)
            predicted, probability = fitted.predicted, fitted.probabilities.max(axis=1)
            below, groups = list(report.model_report(dataset, fitted)), dataset.rows
    rounded = probability.round(3)
    predicted = np.where(rounded < abstain, "", predicted)
    if fitted:
        header, table = report.class_table(dataset, fitted, predicted)
    progress(f"writing {out.name}")
    copy = _copy_with_predictions(dataset, predicted, rounded)
    figure = _plot(dataset, fitted, predicted, plot) if fitted and plot else b""
    kept = write_outputs(out, copy, plot, figure, force=force)

    if dataset.is_labelled.all():
        commonest, _ = Counter(dataset.labels).most_common(1)[0]
        below.append(
            "every row has a label already, so nothing was predicted; "
            f"if {quoted(commonest)} stands for no label, empty those cells"
        )
    if abstain:
        below.append(
            f"rows left without a prediction, as their probability is below {abstain:g}: "
            f"{np.sum(rounded < abstain):,}; the accuracy above is that without --abstain"
        )
    below += [f"moved the earlier {path.name} to {folder}" for path, folder in kept.items()]
    below.append(f"wrote {out}, {plot}" if plot else f"wrote {out}")
    below += report.rows_to_check(dataset, probability, groups)
    return Printout(list(_preamble(dataset)), header, table, below)
