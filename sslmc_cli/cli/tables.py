"""sslmc label and suggest."""

import csv
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sslmc_cli.cli.console import complain, say, say_table
from sslmc_cli.errors import InputError, about, listed, quoted, require_extra

if TYPE_CHECKING:
    from sslmc_cli.sheets.dataset import Dataset

MOST_SUGGESTIONS = 1000
MOST_SHOWN = 8  # columns of a suggested row

Data = Annotated[Path, typer.Argument(metavar="DATA.csv")]
Classes = Annotated[
    str, typer.Option(metavar="A,B,C", help="All the classes, labelled yet or not.")
]
Only = Annotated[str, typer.Option("--features", metavar="COLUMNS", help="Use these columns only.")]
Ignore = Annotated[str, typer.Option(metavar="COLUMNS", help="Do not use these columns.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="Of the file, such as cp1252.")]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, if it is unclear.")
]
Seed = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Seeds the clusterings.")
]


def _names(typed: str) -> list[str]:
    """Split at commas. A name that holds one goes in quotation marks."""
    names = next(
        csv.reader([typed.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), []
    )
    return [name.strip() for name in names if name.strip()]


def _read(
    data: Path,
    target: str | None,
    classes: str,
    only: str,
    ignore: str,
    encoding: str,
    decimal: str | None,
) -> "Dataset":
    require_extra("learn", "sklearn", "pandas")
    from sslmc_cli.sheets.dataset import Dataset

    with about(data):
        return Dataset(
            data,
            target,
            _names(classes),
            only=_names(only),
            ignore=_names(ignore),
            encoding=encoding,
            decimal=decimal,
        )


def _check_outputs(data: Path, outputs: dict[str, Path]) -> None:
    from sslmc_cli.files import prepare_folder

    for option, path in outputs.items():
        if path.exists() and data.exists() and path.samefile(data):
            raise InputError(f"{option}: {path} is the input, which is never overwritten")
        if path.exists() and not path.is_file():
            raise InputError(f"{option}: {path} is not a regular file")
        prepare_folder(path.parent)
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise InputError("--plot and --out name the same file")


def _fit(given: "Dataset", rule: str, seed: int) -> Any:
    from sslmc_cli.learn import PCSSLClassifier
    from sslmc_cli.sheets.dataset import NEW_COLUMNS

    if clash := [name for name in NEW_COLUMNS if name in given.sheet.names]:
        raise InputError(
            f"it has a column {quoted(clash[0])} already; rename it, or label the original file"
        )
    if not any(given.labels):
        raise InputError(
            "no row has a label yet; `sslmc suggest` lists the best rows to start with"
        )
    if len(given.classes) < 2:
        raise InputError("there is only one class; list them all, as --classes a,b,c")
    try:
        return PCSSLClassifier(given.classes, seed, rule=rule).fit(given.features.X, given.labels)
    except ValueError as error:
        raise InputError(str(error)) from None


def _report(given: "Dataset", model: Any, predicted: Any) -> None:
    labels, classes = Counter(given.labels), model.classes_.tolist()
    rows = [
        [
            name[:60],
            f"{labels[name]}",
            f"{cluster + 1}",
            f"{(model.clusters_ == cluster).sum()}",
            f"{(predicted == name).sum()}",
        ]
        for name, cluster in zip(classes, model.match_, strict=True)
    ]
    say_table(["class", "labels", "cluster", "rows in it", "rows predicted"], rows)
    if unseen := [name for name in classes if not labels[name]]:
        guess = "; which of them is which is a guess" * (len(unseen) > 1)
        say(f"named only by elimination: {listed(unseen)}{guess}")
    if model._model.cluster_weight < 0.5:
        say(
            "the predictions follow the labels' neighbours or a linear rule, more than the clusters"
        )
    say(f"verdict: {model.verdict_} ({model.verdict_reason_})")
    say("probability is the model's belief, not an accuracy")


def label(
    data: Data,
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="Holds the labels; blank elsewhere.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The copy with the new columns.")],
    classes: Classes = "",
    abstain: Annotated[
        float,
        typer.Option(metavar="P", min=0, max=1, help="Predict nothing below this probability."),
    ] = 0,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the rows in two dimensions.")
    ] = None,
    rule: Annotated[
        str, typer.Option(metavar="NAME", help="robust, pcssl, voting or centroid.")
    ] = "robust",
    only: Only = "",
    ignore: Ignore = "",
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    seed: Seed = 0,
) -> None:
    """Label every row of a table, from a handful of labels."""
    import numpy as np

    from sslmc_cli.files import replace_files
    from sslmc_cli.output import style
    from sslmc_cli.sheets.dataset import NEW_COLUMNS

    if out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"--out: the result is CSV text, so name it {out.stem}.csv")
    if plot and plot.suffix[1:].lower() not in style.FORMATS:
        raise InputError("--plot must end in .png, .pdf or .svg")
    _check_outputs(data, {"--out": out} | ({"--plot": plot} if plot else {}))
    given = _read(data, target, classes, only, ignore, encoding, decimal)
    with about(data):
        model = _fit(given, rule, seed)
    probability = model.label_distributions_.max(axis=1).round(3)
    predicted = np.where(probability < abstain, "", model.transduction_)
    cells = {
        row.line: (name, f"{belief:.3f}".replace(".", given.features.decimal))
        for row, name, belief in zip(given.rows, predicted.tolist(), probability, strict=True)
    }
    replace_files(out.parent, {out.name: given.sheet.with_columns(NEW_COLUMNS, cells)})

    say("\n".join(given.account()))
    if not classes:
        say("the classes are those with a label; if there are more, list all in --classes")
    _report(given, model, predicted)
    if abstain:
        say(f"rows left without a prediction, as below {abstain:g}: {(predicted == '').sum():,}")
    if plot:
        from sslmc_cli.learn.views import scalings
        from sslmc_cli.output.scatter import draw_rows

        X, suffix = given.features.X, plot.suffix[1:].lower()
        labelled = given.is_labelled
        figure = draw_rows(scalings(X)[0](X), predicted, labelled, model.classes_.tolist())
        replace_files(plot.parent, {plot.name: style.render(figure, [suffix])[suffix]})
    say(f"wrote {out}" + (f", {plot}" if plot else ""))


def suggest(
    data: Data,
    count: Annotated[
        int, typer.Option("-n", metavar="N", min=1, max=MOST_SUGGESTIONS, help="Rows to list.")
    ] = 10,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Holds the labels so far.")
    ] = None,
    classes: Classes = "",
    only: Only = "",
    ignore: Ignore = "",
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    seed: Seed = 0,
) -> None:
    """List the rows most worth labelling next."""
    given = _read(data, target, classes, only, ignore, encoding, decimal)
    from sslmc_cli.learn.suggest import suggest_rows

    complain("\n".join(given.account()))
    if target is None:
        complain("if some rows have labels already, name their column with --target")
    labelled = given.is_labelled
    if labelled.all():
        raise InputError(f"{data}: every row has a label already")
    chosen, sizes = suggest_rows(
        given.features.X, labelled, min(count, int((~labelled).sum())), seed
    )
    names = given.sheet.names[:MOST_SHOWN]
    rows = [
        [
            f"{given.rows[n].line}",
            f"{size}",
            *(cell[:24] for cell in [*given.rows[n].cells, *[""] * MOST_SHOWN][: len(names)]),
        ]
        for n, size in zip(chosen, sizes, strict=True)
    ]
    say_table(["line", "stands for", *(name[:24] for name in names)], rows)
