"""Read a stored table back, as R or a spreadsheet may have saved it."""

import re
import sys
from collections.abc import Collection
from pathlib import Path

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, quoted
from sslmc_cli.tables.cell_numbers import decimal_marks, read_numbers
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import Text, file_bytes

MAX_BYTES = 2000 * 2**20  # 5,000,000 rows of 400 characters
MAX_EXACT_INTEGER = 2**53  # in a float
TEXT_COLUMNS = ("name", "method")
# How R and spreadsheets rewrite a cell, and what sslmc had written there.
_RESPELT = {"NA": "", "#N/A": "", "TRUE": "True", "FALSE": "False"}

# Any other column may be a setting, and hold a number for one case and a list for another.
_ALWAYS_NUMBERS = re.compile(
    r"K(_max)?|l|nRep|x|component|count|density|variance|estimate|predicted|exponent|capped|split"
    r"|(l_K|error|bayes_error|floor|stderr|excess|gap|mismatch|exceeds|labels)(_low|_high)?"
    r"|log10_.*|.*_stderr|(label_)?overlap|effective_groups|half_difference|pool_rows|case"
)


def line_of_row(path: Path, row: int) -> int:
    """Find a row's line in the file, which read_result does not keep."""
    return int(Sheet(Text(file_bytes(path, MAX_BYTES)), None).lines[row])


def _read_names(column: Column, known: Collection[str]) -> Array:
    """Read a column of names, and restore any spaces that were stripped from a known name.

    R's readr writes a blank as NA. If the column still has blanks, NA is a name.
    """
    original_by_cell = {} if "" in set(column) else {"NA": ""}
    original_by_cell |= {name.strip(): name for name in known} | {name: name for name in known}
    return np.fromiter((sys.intern(original_by_cell.get(cell, cell)) for cell in column), object)


def _read_settings(column: Column, mark: str | None) -> Array:
    """Read a column of settings as text, spelt as sslmc wrote it. mark is the decimal mark."""

    def original(cell: str) -> str:
        if mark == "," and re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", cell):
            return cell.replace(",", ".")
        return _RESPELT.get(cell, cell)

    original_by_cell = {cell: original(cell) for cell in set(column)}
    return np.fromiter(map(original_by_cell.__getitem__, column), object)


def _read_seeds(column: Column, values: Array) -> Array:
    """Read seeds as Python integers, since their values as floats may have been rounded."""

    def seed(cell: str, value: float) -> float:
        if cell.isdecimal():
            return int(cell)
        return int(value) if np.isfinite(value) else value

    pairs = zip(column, values.tolist(), strict=True)
    return np.fromiter((seed(cell, value) for cell, value in pairs), object)


def _read_column(sheet: Sheet, column: Column, mark: str | None) -> Array:
    """Read a column as integers, floats or settings' text. mark is its decimal mark."""
    numbers = read_numbers(column, mark or ".", np.empty(len(sheet.lines)))
    is_text = numbers.where(lambda form: form.is_text or form.unit not in ("", "%"))
    if _ALWAYS_NUMBERS.fullmatch(column.name):
        if is_text.any():
            raise InputError(f"{sheet.cell(column, int(is_text.argmax()))} is no number")
    elif is_text.any() or any(" " in block or "none" in block for block in column.blocks):
        return _read_settings(column, mark)  # "1 100" is a list here, and "none" a word
    values = numbers.values
    if column.name == "seed":
        return _read_seeds(column, values)
    is_whole = np.all(np.abs(values) < MAX_EXACT_INTEGER) and np.all(values == values.round())
    return values.astype(int) if is_whole else values


def read_result(path: Path, *, names: Collection[str] = ()) -> dict[str, Array]:
    """Read a stored table's columns, except one without a name, such as R's row numbers.

    No row is taken for a total. The cases' names, given in names, are kept as they are, even "NA"
    or one that starts with a space.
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
            _read_names(column, names) if is_text else _read_column(sheet, column, marks[column])
        )
    return table
