"""sslmc plot."""

from pathlib import Path
from typing import Annotated

import typer

from sslmc_cli.cli.console import say
from sslmc_cli.errors import about


def plot(
    table: Annotated[
        Path, typer.Argument(metavar="RESULT.csv", help="A table, beside its manifest.")
    ],
    formats: Annotated[
        str, typer.Option("--format", metavar="LIST", help="Of png, pdf and svg.")
    ] = "png,pdf",
) -> None:
    """Redraw a result's figure, without simulating."""
    from sslmc_cli.config.fields import chosen
    from sslmc_cli.output.style import FORMATS
    from sslmc_cli.redrawing import redraw

    with about("--format"):
        suffixes = [chosen(suffix.strip(". "), FORMATS) for suffix in formats.split(",")]
    say(f"wrote {', '.join(map(str, redraw(table, suffixes)))}")
