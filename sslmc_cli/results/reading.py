"""Read a stored table back, as R or a spreadsheet may have saved it."""

import re
import sys
from collections.abc import Collection
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.cell_numbers import decimal_marks, read_numbers
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import Text, file_bytes

MAX_BYTES = 2000 * 2**20  # 5,000,000 rows of 400 characters
TEXT_COLUMNS = ("name", "method")
_RESPELT = {"NA": "", "#N/A": "", "TRUE": "True", "FALSE": "False"}

# Any other column may be a setting, and hold a number for one case and a list for another.
_ALWAYS_NUMBERS = re.compile(
    r"K(_max)?|l|nRep|x|component|count|density|variance|estimate|predicted|exponent|capped|split"
    r"|(l_K|error|bayes_error|floor|stderr|excess|gap|mismatch|labels)(_low|_high)?"
    r"|log10_.*|.*_stderr|(label_)?overlap|effective_groups|half_difference|pool_rows|case"
)


def line_of_row(path: Path, row: int) -> int:
    """Find a row's line in the file, which read_result does not keep."""
    return int(Sheet(Text(file_bytes(path, MAX_BYTES)), None).lines[row])


def _names(column: Column, known: Collection[str]) -> Array:
    """R's readr writes a blank as NA; where blanks are left, NA is a name."""
    meant = {} if "" in set(column) else {"NA": ""}
    meant |= {name.strip(): name for name in known} | {name: name for name in known}
    return np.fromiter((sys.intern(meant.get(cell, cell)) for cell in column), object)


def _settings(column: Column, mark: str | None) -> Array:
    def original(cell: str) -> str:
        if mark == "," and re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", cell):
            return cell.replace(",", ".")
        return _RESPELT.get(cell, cell)

    meant = {cell: original(cell) for cell in set(column)}
    return np.fromiter(map(meant.__getitem__, column), object)


def _seeds(column: Column, values: Array) -> Array:
    """Whole at any size, where a float would round them."""
    return np.fromiter(
        (
            int(cell) if cell.isdecimal() else int(value) if np.isfinite(value) else value
            for cell, value in zip(column, values.tolist(), strict=True)
        ),
        object,
    )


def _typed(sheet: Sheet, column: Column, mark: str | None) -> Array:
    numbers = read_numbers(column, mark or ".", np.empty(len(sheet.lines)))
    is_text = numbers.where(lambda form: form.is_text or form.unit not in ("", "%"))
    if _ALWAYS_NUMBERS.fullmatch(column.name):
        if is_text.any():
            raise InputError(f"{sheet.cell(column, int(is_text.argmax()))} is no number")
    elif is_text.any() or any(" " in block or "none" in block for block in column.blocks):
        return _settings(column, mark)  # "1 100" is a list here, and "none" a word
    values = numbers.values
    if column.name == "seed":
        return _seeds(column, values)
    is_whole = np.all(np.abs(values) < 2**53) and np.all(values == values.round())
    return values.astype(int) if is_whole else values


def read_result(path: Path, *, names: Collection[str] = ()) -> dict[str, Array]:
    """Its columns, but for one of row numbers without a name. No row is taken for a total.

    names, the cases' names, are kept as they are, even "NA" or one that starts with a space.
    """
    sheet = Sheet(Text(file_bytes(path, MAX_BYTES)), None)
    columns = [column for column, name in zip(sheet.columns, sheet.names, strict=True) if name]
    numeric = [column for column in columns if column.name not in TEXT_COLUMNS]
    marks = dict(zip(numeric, decimal_marks(numeric, sheet.delimiter)[0], strict=True))
    table: dict[str, Array] = {}
    for column in columns:
        if column.name in table:
            raise InputError(f"two columns are named {quoted(column.name)}")
        is_text = column.name in TEXT_COLUMNS
        table[column.name] = (
            _names(column, names) if is_text else _typed(sheet, column, marks[column])
        )
    return table
