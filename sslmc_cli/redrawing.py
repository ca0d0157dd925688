"""Draw a stored result again, without simulating."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sslmc_cli.cases.methods import RuleBook
from sslmc_cli.errors import InputError
from sslmc_cli.files import prepare_folder, replace_files
from sslmc_cli.output.table import from_csv
from sslmc_cli.pipeline import load
from sslmc_cli.result import Result, figure_files

if TYPE_CHECKING:
    pass


def redraw(table: Path, formats: Sequence[str]) -> list[Path]:
    if table.suffix.lower() != ".csv":
        raise InputError(f"{table}: give the result's table, {table.stem}.csv")
    try:
        text = table.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{table}: {getattr(error, 'strerror', 'not UTF-8 text')}") from None
    if not (manifest := table.with_suffix(".json")).exists():
        raise InputError(f"{table}: its manifest, {manifest}, must lie beside it")
    config = load(manifest, rules=RuleBook(only_names=True))
    prepare_folder(table.parent)
    try:
        figures = figure_files(Result(config, from_csv(text)), table.stem, formats)
    except KeyError as error:
        raise InputError(
            f"{table}: no column or method {error}; is it separated by commas?"
        ) from None
    except (ValueError, TypeError, IndexError, csv.Error) as error:
        raise InputError(f"{table}: cannot be drawn: {error}") from None
    replace_files(table.parent, figures)
    return [table.parent / file for file in figures]
