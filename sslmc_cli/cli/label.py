"""sslmc label and suggest."""

import csv
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sslmc_cli.cli.console import begin_step, complain, say, say_table
from sslmc_cli.cli.experiments import Force
from sslmc_cli.errors import InputError

if TYPE_CHECKING:
    from sslmc_cli.tables.options import ReadOptions

MOST_SUGGESTIONS = 1000

TableData = Annotated[Path, typer.Argument(metavar="DATA.csv", help="The table, with a header.")]
Names = list[str] | None  # typed with commas between them; the option may be repeated
Classes = Annotated[
    Names,
    typer.Option(
        metavar="A,B,C",
        help="All the classes, including those with no label yet. May be repeated. "
        """Quote a name that holds a comma: '"A, B"'.""",
    ),
]
LabelFiles = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH",
        help="A file from `suggest --out` with your labels typed in, or a folder of such files. "
        "May be repeated.",
    ),
]
Clusters = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Use the clusters in this column. Each gets the commonest class among its labels.",
    ),
]
Embeddings = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.npy|COLUMN",
        help="Use embeddings as the features: a NumPy file, or a column of lists of numbers.",
    ),
]
Only = Annotated[
    Names,
    typer.Option(
        "--features",
        metavar="COLUMNS",
        help="The columns to learn from, or the word all. "
        "By default: columns of numbers, and text columns with up to 10 values.",
    ),
]
Ignore = Annotated[Names, typer.Option(metavar="COLUMNS", help="Do not learn from these columns.")]
Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="The table's text encoding, such as cp1252.")
]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, if it is unclear.")
]
Missing = Annotated[
    Names,
    typer.Option(
        metavar="VALUES",
        help="Values that mark a missing cell, such as -999 or lost. "
        "'not 999' or 'not NA' says that this is a real value of a feature.",
    ),
]
Seed = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Seeds every random choice.")
]


def _names(typed: Names) -> list[str]:
    """Split the values of a repeatable option at commas, except those within quotation marks."""
    lines = (text.replace("\n", " ").replace("\r", " ") for text in typed or ())
    rows = (next(csv.reader([line], skipinitialspace=True), []) for line in lines)
    return [name.strip() for names in rows for name in names if name.strip()]


def _read_options(
    target: str | None,
    classes: Names,
    labels: list[Path] | None,
    clusters: str | None,
    embeddings: str | None,
    only: Names,
    ignore: Names,
    encoding: str,
    decimal: str | None,
    missing: Names,
) -> "ReadOptions":
    """Gather the options that say how to read the table, and refuse those that conflict."""
    sources = {"--clusters": clusters is not None, "--embeddings": embeddings, "--features": only}
    given = [option for option, value in sources.items() if value]
    if len(given) > 1:
        raise InputError(f"{given[0]} takes the place of {given[1]}; give only one of them")
    if labels and target is None:
        raise InputError("--labels: name the column that you typed them into, with --target")
    from sslmc_cli.tables.options import ReadOptions

    return ReadOptions(
        target,
        _names(classes),
        features=_names(only) if clusters is None and not embeddings else None,
        ignore=_names(ignore),
        clusters=[] if clusters is None else [clusters],
        encoding=encoding,
        decimal=decimal,
        missing=_names(missing),
        embeddings=embeddings,
        labels=labels or (),
        target_may_be_new=bool(labels),
    )


def label(
    data: TableData,
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of labels, blank in unlabelled rows.")
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="Where to write a copy of the table, with the predictions.",
        ),
    ],
    classes: Classes = None,
    labels: LabelFiles = None,
    clusters: Clusters = None,
    embeddings: Embeddings = None,
    abstain: Annotated[
        float,
        typer.Option(
            metavar="P",
            min=0,
            max=1,
            help="Leave a row blank if its prediction's probability is below P.",
        ),
    ] = 0,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.png", help="Draw the rows in two dimensions, by predicted class."
        ),
    ] = None,
    rule: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="robust, the cluster kernel, follows the clusters only where the labels agree. "
            "The paper's pcssl and voting, and its variant centroid, give each class one cluster.",
        ),
    ] = "robust",
    only: Only = None,
    ignore: Ignore = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    missing: Missing = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Label every row of a table, from a handful of labels."""
    if clusters is not None and (plot or rule != "robust"):
        option = "--plot" if plot else "--rule"
        raise InputError(f"{option} needs features, and --clusters uses none")
    read_options = _read_options(
        target, classes, labels, clusters, embeddings, only, ignore, encoding, decimal, missing
    )
    from sslmc_cli.labelling.label_table import label_table

    printout = label_table(
        data,
        read_options,
        out=out,
        plot=plot,
        abstain=abstain,
        rule=rule,
        force=force,
        seed=seed,
        progress=begin_step,
    )
    say("\n".join(printout.above))
    say_table(printout.header, printout.rows)
    say("\n".join(printout.below))


def suggest(
    data: TableData,
    count: Annotated[
        int,
        typer.Option("-n", metavar="N", min=1, max=MOST_SUGGESTIONS, help="How many rows to list."),
    ] = 10,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of labels, even if it has none yet."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Write the rows to this file, for you to type labels into. "
            "Given a folder, write a new numbered file in it.",
        ),
    ] = None,
    at_random: Annotated[
        bool,
        typer.Option(
            "--random",
            help="Pick rows at random. Only their labels can measure the accuracy.",
        ),
    ] = False,
    show: Annotated[
        Names,
        typer.Option(metavar="COLUMNS", help="The columns to show, and to put first in --out."),
    ] = None,
    classes: Classes = None,
    labels: LabelFiles = None,
    clusters: Clusters = None,
    embeddings: Embeddings = None,
    only: Only = None,
    ignore: Ignore = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    missing: Missing = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """List the rows most worth labelling next. "stands for" counts the rows like each."""
    if force and not out:
        raise InputError("--force has no effect without --out")
    read_options = _read_options(
        target, classes, labels, clusters, embeddings, only, ignore, encoding, decimal, missing
    )
    if out:
        read_options = replace(read_options, target_may_be_new=True)
    from sslmc_cli.labelling.suggest_table import suggest_table

    printout = suggest_table(
        data,
        read_options,
        count=count,
        at_random=at_random,
        show=_names(show),
        out=out,
        seed=seed,
        force=force,
        progress=begin_step,
    )
    complain("\n".join(printout.above))
    say_table(printout.header, printout.rows)
    for line in printout.below:
        complain(line)
