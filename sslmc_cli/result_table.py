"""Result tables: columns of equal length, and their CSV."""

import csv
import re
from collections.abc import Sequence
from html import escape
from io import StringIO
from math import isnan
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import printable


def guarded(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula.

    A signed number, or a lone sign, needs none.
    """
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        return text if re.fullmatch(r"[-+]([\d.,]+([eE][-+]?\d+)?)?", text) else "'" + text
    return text


Table = dict[str, Array]
# Some rows of a table: an array for each column that varies, and a single value for each other.
Rows = dict[str, Any]


def plain(value: object) -> str:
    """Format a value as a table shows it. NaN and None are blank, and a float has 12 digits.

    Twelve digits are more than any estimate has, and fewer than rounding can disturb.
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if isnan(value):
            return ""
        digits = 16 if value.is_integer() else 12  # a count stays whole in a column with blanks
        return f"{value + 0.0:.{digits}g}"  # adding 0.0 turns -0.0 into 0.0
    if isinstance(value, tuple):
        return " ".join(map(plain, value))
    return "" if value is None else str(value)


def cell(value: object) -> str:
    """Format a value for a CSV cell, so that a spreadsheet never runs a text as a formula."""
    return plain(value) if isinstance(value, int | float) else guarded(plain(value))


def _column(name: str, values: list[Any]) -> Array:
    """Turn a column's values into an array of integers, of floats (NaN for blanks) or of texts."""
    types = set(map(type, values))
    if types == {int}:
        return np.array(values, object if name == "seed" else int)  # a seed has up to 128 bits
    if name == "seed" or not types <= {int, float, type(None)}:
        return np.array([plain(value) for value in values], object)
    return np.array([float(plain(value) or "nan") for value in values])


def join(parts: Sequence[Rows]) -> Table:
    """Stack groups of rows into one table. A column that a group lacks is blank in its rows.

    Numbers are rounded as in the CSV, so that the table and its CSV give the same figure.
    """
    columns: dict[str, list[Any]] = {name: [] for part in parts for name in part}
    for part in parts:
        lengths = [len(value) for value in part.values() if isinstance(value, np.ndarray)]
        row_count = max(lengths, default=1)
        for name, column in columns.items():
            value = part.get(name)
            if isinstance(value, np.ndarray | np.generic):
                column += np.broadcast_to(np.asarray(value), row_count).tolist()
            else:
                column += [value] * row_count
    return {name: _column(name, values) for name, values in columns.items()}


def to_csv(table: Table) -> str:
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(table)
    cells_by_column = [map(cell, column.tolist()) for column in table.values()]
    writer.writerows(zip(*cells_by_column, strict=True))
    return text.getvalue()


def aligned(lines: Sequence[Sequence[str]]) -> list[str]:
    """Pad rows of cells into aligned lines. No cell is wrapped or cut, so a log reads the same."""
    cells = [[printable(text).replace("\n", " ") for text in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def to_html(lines: Sequence[Sequence[str]], caption: str) -> str:
    """Render rows of cells as an HTML table, with the first row as its header.

    A tag around each $ keeps a notebook from reading the text as a formula.
    """
    rows = []
    for position, line in enumerate(lines):
        tag = "th" if position == 0 else "td"
        rows.append("".join(f"<{tag}>{escape(text)}</{tag}>" for text in line))
    body = "".join(f"<tr>{row}</tr>" for row in rows).replace("$", "<span>$</span>")
    return f"<table><caption>{escape(caption)}</caption>{body}</table>" if rows else ""


def select(table: Table, rows: Array) -> Table:
    """Return the table's rows at these indices, or where this mask is true."""
    return {name: column[rows] for name, column in table.items()}


def where(table: Table, **values: Any) -> Table:
    """Return the rows in which each named column has the given value."""
    matches = [table[name] == value for name, value in values.items()]
    return select(table, np.logical_and.reduce(matches))
