"""sslmc label and suggest."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sslmc_cli.cli.console import complain, progress, say, say_table
from sslmc_cli.errors import require_extra

if TYPE_CHECKING:
    from sslmc_cli.learn.job import Source

MOST_SUGGESTIONS = 1000

Data = Annotated[Path, typer.Argument(metavar="DATA.csv")]
Classes = Annotated[
    str, typer.Option(metavar="A,B,C", help="All the classes, labelled yet or not.")
]
Only = Annotated[
    str,
    typer.Option(
        "--features", metavar="COLUMNS", help="Use these columns only; text is a category."
    ),
]
Ignore = Annotated[str, typer.Option(metavar="COLUMNS", help="Do not use these columns.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="Of the file, such as cp1252.")]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, if it is unclear.")
]
Missing = Annotated[
    str, typer.Option(metavar="VALUES", help="What marks a gap, such as -999 or lost.")
]
Seed = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Seeds every random choice.")
]


def _names(typed: str) -> list[str]:
    """Split at commas. A name that holds one goes in quotation marks."""
    names = next(
        csv.reader([typed.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), []
    )
    return [name.strip() for name in names if name.strip()]


def _source(
    data: Path,
    target: str | None,
    classes: str,
    only: str,
    ignore: str,
    encoding: str,
    decimal: str | None,
    missing: str,
) -> "Source":
    require_extra("learn", "sklearn", "pandas")
    from sslmc_cli.learn.job import Source
    from sslmc_cli.tables.reading import Reading

    reading = Reading(
        target,
        _names(classes),
        _names(only),
        _names(ignore),
        encoding=encoding,
        decimal=decimal,
        missing=_names(missing),
    )
    return Source(data, reading)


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
    missing: Missing = "",
    seed: Seed = 0,
) -> None:
    """Label every row of a table, from a handful of labels."""
    source = _source(data, target, classes, only, ignore, encoding, decimal, missing)
    with progress("label"):  # one clock for all its steps
        from sslmc_cli.learn.label_table import label_table

        report = label_table(
            source, out=out, plot=plot, abstain=abstain, rule=rule, seed=seed, progress=progress
        )
    say("\n".join(report.above))
    say_table(report.header, report.rows)
    say("\n".join(report.below))


def suggest(
    data: Data,
    count: Annotated[
        int, typer.Option("-n", metavar="N", min=1, max=MOST_SUGGESTIONS, help="Rows to list.")
    ] = 10,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Holds the labels so far.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the chosen rows, whole.")
    ] = None,
    at_random: Annotated[
        bool, typer.Option("--random", help="Draw random rows, which a check of accuracy needs.")
    ] = False,
    classes: Classes = "",
    only: Only = "",
    ignore: Ignore = "",
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    missing: Missing = "",
    seed: Seed = 0,
) -> None:
    """List the rows most worth labelling next."""
    source = _source(data, target, classes, only, ignore, encoding, decimal, missing)
    with progress("suggest"):  # one clock for all its steps
        from sslmc_cli.learn.suggest_table import suggest_table

        report = suggest_table(
            source, count=count, at_random=at_random, out=out, seed=seed, progress=progress
        )
    complain("\n".join(report.above))
    say_table(report.header, report.rows)
    for line in report.below:
        complain(line)
