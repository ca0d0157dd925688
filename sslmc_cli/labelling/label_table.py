"""Give every row of a table a class."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.figures import style
from sslmc_cli.figures.scatter import draw_rows, rows_to_draw
from sslmc_cli.files import refuse_inputs
from sslmc_cli.labelling import report
from sslmc_cli.labelling.commands import Printout, Progress, check_outputs, read_table
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.labelling.own_clusters import OwnClusters
from sslmc_cli.labelling.replacing import check_replaceable, write_outputs
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.dataset import NEW_COLUMNS
from sslmc_cli.tables.options import ReadOptions

if TYPE_CHECKING:
    from sslmc_cli.learn.transduction import Transduction


def _fit(given: LabelledSheet, rule: str, seed: int, progress: Progress) -> "Transduction":
    # Imported here, since naming the user's own clusters needs no scikit-learn.
    from sslmc_cli.learn.targets import read_target
    from sslmc_cli.learn.transduction import RULES, Transduction

    if rule not in RULES:
        raise InputError(f"--rule must be one of {listed(RULES)}, not {quoted(rule)}")
    if len(given.classes) < 2:
        raise InputError("there is only one class; list them all, as --classes a,b,c")
    try:
        classes, target = read_target(
            given.labels, np.array(given.classes, object), given.at_random
        )
        return Transduction(
            given.features.X,
            classes,
            target,
            rule=rule,
            random_state=seed,
            embeddings=given.features.shares_scale or None,
            column_of_axis=given.features.column_of_axis,
            blanks=given.blanks,
            report=progress("labelling"),
        )
    except ValueError as error:
        raise InputError(str(error)) from None


def _by_cluster(given: LabelledSheet, clusters: OwnClusters) -> tuple[Array, Array, Array]:
    """Each cluster's class, and each row's class and probability. A labelled row keeps its own."""
    named, share = clusters.naming()
    of_row = clusters.of_row  # whose −1 takes the last place
    predicted = np.where(given.is_labelled, given.labels, np.append(named, "")[of_row])
    return named, predicted, np.where(given.is_labelled, 1, np.append(share, np.nan)[of_row])


def _copy_with_predictions(given: LabelledSheet, predicted: Array, probability: Array) -> bytes:
    decimal = given.features.decimal
    beliefs = ("" if np.isnan(own) else f"{own:.3f}".replace(".", decimal) for own in probability)
    sources = (
        "label" if is_labelled else "model" if name else ""
        for is_labelled, name in zip(given.is_labelled, predicted, strict=True)
    )
    cells = zip(predicted, beliefs, sources, strict=True)
    additions = zip(map(int, given.lines), cells, strict=True)
    return given.sheet.with_columns(NEW_COLUMNS, additions)


def _plot(given: LabelledSheet, fitted: "Transduction", predicted: Array, path: Path) -> bytes:
    rows, suffix = rows_to_draw(given.is_labelled), path.suffix[1:].lower()
    Z = fitted.model.scaling(given.features.X, rows)
    figure = draw_rows(Z, predicted[rows], given.is_labelled[rows], fitted.classes.tolist())
    return style.render(figure, [suffix])[suffix]


def _account(given: LabelledSheet) -> Iterator[str]:
    yield from given.account()
    if given.clusters:
        return
    from sslmc_cli.stage1.views import are_embeddings

    if not given.features.shares_scale and are_embeddings(given.features.X):
        yield "every row has length 1, so the columns are taken as embeddings on one scale"
    if not given.read_options.classes:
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
    if plot and plot.suffix[1:].lower() not in style.FORMATS:
        raise InputError(f"--plot must end in one of {listed([f'.{n}' for n in style.FORMATS])}")
    check_outputs(data, read_options, {"--out": out, "--plot": plot})
    check_replaceable(out, plot, force=force)
    given, fitted = read_table(data, read_options, progress), None
    with about("--out"):
        refuse_inputs([out], given.label_files)
    with about(data):
        if clash := [name for name in NEW_COLUMNS if name in given.sheet.names]:
            raise InputError(
                f"it has a column {quoted(clash[0])} already; rename it, or label the original file"
            )
        if not given.is_labelled.any():
            raise InputError(
                "no row has a label yet; `sslmc suggest` lists the best rows to start with"
            )
        if given.clusters:
            clusters = OwnClusters(given, seed)
            named, predicted, probability = _by_cluster(given, clusters)
            header, table = report.CLUSTER_HEADER, report.cluster_table(clusters, named)
            below, groups = list(report.of_clusters(given, clusters)), clusters.of_row
        else:
            fitted = _fit(given, rule, seed, progress)
            predicted, probability = fitted.predicted, fitted.probabilities.max(axis=1)
            below, groups = list(report.of_model(given, fitted)), given.rows
    rounded = probability.round(3)
    predicted = np.where(rounded < abstain, "", predicted)
    if fitted:
        header, table = report.class_table(given, fitted, predicted)
    progress(f"writing {out.name}")
    copy = _copy_with_predictions(given, predicted, rounded)
    figure = _plot(given, fitted, predicted, plot) if fitted and plot else b""
    kept = write_outputs(out, copy, plot, figure, force=force)

    if given.is_labelled.all():
        commonest, _ = Counter(given.labels).most_common(1)[0]
        below.append(
            "every row has a label already, so nothing was predicted; "
            f"if {quoted(commonest)} stands for no label, empty those cells"
        )
    if abstain:
        below.append(
            f"rows left without a prediction, as below {abstain:g}: {np.sum(rounded < abstain):,}; "
            "the accuracy above is that without --abstain"
        )
    if kept:
        below.append(f"moved the earlier {out.name} to {kept}")
    below.append(f"wrote {out}, {plot}" if plot else f"wrote {out}")
    below += report.rows_to_check(given, probability, groups)
    return Printout(list(_account(given)), header, table, below)
