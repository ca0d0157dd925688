"""The rows that hold no data: units, notes, and further headers."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from operator import countOf

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.categories import is_gap
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.numbers import TEXT, Numbers, any_number, read_cell
from sslmc_cli.tables.sheet import Sheet

MOST_HEADERS = 5


def rows_with_features(
    sheet: Sheet, numeric: Sequence[Numbers], kept: Sequence[Numbers], named: Sequence[Column]
) -> Array:
    """Those with a number in a kept column, or else with a name and no word in place of a number.

    A row with such words and no number is refused, unless it is a note or a line of units.
    """
    texts = {own.column: own.is_text() for own in kept if TEXT in own.forms}
    found, has_words = any_number(kept, len(sheet.lines)), np.any(list(texts.values()), axis=0)
    for column in named:
        found |= ~np.fromiter(map(is_gap, column), bool) & ~has_words
    if not (suspects := has_words & ~found).any():
        return found
    filled = sum(np.fromiter(map(bool, column), bool).astype(np.int16) for column in sheet.columns)
    is_comment = np.fromiter((cell.startswith("#") for cell in sheet.columns[0]), bool)
    has_id, (first, last) = any_number(numeric, len(found)), np.flatnonzero(found)[[0, -1]]
    for row in np.flatnonzero(suspects & (filled > 1) & ~is_comment).tolist():
        for column in (column for column, is_text in texts.items() if is_text[row]):
            # Units stand above the data, and footnotes below it.
            is_aside = row < first or (row > last and not column[row][0].isdigit())
            if has_id[row] or not is_aside:
                raise InputError(
                    f"{sheet.cell(column, row)} is no number, nor is any feature on that line; "
                    "mend the line, or delete it"
                )
    return found


def refuse_further_headers(sheet: Sheet, columns: Collection[Column], rows: Array) -> None:
    """Such as a survey's questions: first rows of words that no other row has in these columns."""

    def is_apart(row: int) -> bool:
        cells = {column: column[row] for column in columns}
        if not all(read_cell(cell, ".")[1].is_text for cell in cells.values()):
            return False
        return all(countOf(column, cell) == 1 for column, cell in cells.items())

    apart = list(takewhile(is_apart, rows[:MOST_HEADERS].tolist()))
    if len(columns) > 1 and 0 < len(apart) < min(len(rows), MOST_HEADERS):
        lines = " and ".join(f"line {line}" for line in sheet.lines[apart])
        raise InputError(
            f"{lines} may belong to the header, since no other row has the same words; "
            "delete what is no data, and move the rest further down"
        )
