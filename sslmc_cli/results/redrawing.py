"""`sslmc plot`: draw a stored result again, without simulating."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sslmc_cli.errors import about
from sslmc_cli.figures.style import read_styles
from sslmc_cli.files import keep_earlier, prepare_folder, refuse_inputs, replace_files
from sslmc_cli.results.loading import blaming, load_result, manifest_beside
from sslmc_cli.results.result import figure_files
from sslmc_cli.results.writing import other_figures, refuse_other_figures


def redraw(
    table: Path,
    formats: Sequence[str],
    overrides: Mapping[str, Any],
    styles: Sequence[str],
    *,
    force: bool = False,
) -> tuple[list[Path], list[str]]:
    """Write a stored table's figure beside it. Return the files, and the notes on them."""
    with about("--style"):
        sheet = read_styles(styles)
    paths = [table.parent / f"{table.stem}.{suffix}" for suffix in formats]
    refuse_inputs(paths, [table, manifest_beside(table), *map(Path, styles)])
    stored = load_result(table, overrides, sheet)
    with blaming(table):
        figures = figure_files(stored.result, table.stem, formats)
    if not force:
        refuse_other_figures(paths, stored.manifest)
    prepare_folder(table.parent)
    notes = stored.notes + stored.result.figure_notes
    for figure in other_figures(paths, stored.manifest):
        notes.append(f"moved the earlier {figure.name} to {keep_earlier([figure])}")
    replace_files({table.parent / file: data for file, data in figures.items()})
    return [table.parent / file for file in figures], notes
