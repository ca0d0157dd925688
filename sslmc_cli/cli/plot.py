"""sslmc plot."""

from pathlib import Path
from typing import Annotated

import typer

from sslmc_cli.cli.console import progress, say, say_note
from sslmc_cli.errors import about


def plot(
    table: Annotated[
        Path, typer.Argument(metavar="RESULT.csv", help="A table, beside its manifest.")
    ],
    formats: Annotated[
        str, typer.Option("--format", metavar="LIST", help="Of png, pdf, svg, tiff and eps.")
    ] = "png,pdf",
    styles: Annotated[
        list[str] | None,
        typer.Option("--style", metavar="NAME_OR_FILE", help="A matplotlib style; it wins."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the figure."),
    ] = None,
) -> None:
    """Redraw a result's figure, without simulating."""
    from sslmc_cli.config.fields import chosen
    from sslmc_cli.config.sources import read_overrides
    from sslmc_cli.experiments.redrawing import redraw
    from sslmc_cli.figures.style import FORMATS
    from sslmc_cli.figures.stylesheet import read_styles

    with about("--format"):
        suffixes = [chosen(suffix.strip(". "), FORMATS) for suffix in formats.split(",")]
    with about("--style"):
        sheet = read_styles(styles or [])
    with progress(table.stem):
        files, notes = redraw(table, suffixes, read_overrides(overrides or []), sheet)
    for note in notes:
        say_note(note)
    say(f"wrote {', '.join(map(str, files))}")
