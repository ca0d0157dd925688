"""Result tables: columns of equal length, and their CSV."""

import csv
import re
from collections.abc import Sequence
from html import escape
from io import StringIO
from typing import Any

import numpy as np

from sslmc_cli.errors import printable
from sslmc_cli.models.arrays import Array


def guarded(text: str) -> str:
    """A leading apostrophe marks text. A signed number, or a lone sign, needs none."""
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        return text if re.fullmatch(r"[-+]([\d.,]+([eE][-+]?\d+)?)?", text) else "'" + text
    return text


Table = dict[str, Array]
Rows = dict[str, Any]  # part of one: an array for a column that varies, and one value for the rest


def plain(value: object) -> str:
    """Twelve digits: more than any estimate has, and fewer than rounding can disturb."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        digits = 16 if value.is_integer() else 12  # a count stays whole in a column with blanks
        return "" if value != value else f"{value + 0.0:.{digits}g}"
    if isinstance(value, tuple):
        return " ".join(map(plain, value))
    return "" if value is None else str(value)


def cell(value: object) -> str:
    return plain(value) if isinstance(value, int | float) else guarded(plain(value))


def _column(name: str, values: list[Any]) -> Array:
    kinds = set(map(type, values))
    if kinds == {int}:
        return np.array(values, object if name == "seed" else int)  # a seed has up to 128 bits
    if name == "seed" or not kinds <= {int, float, type(None)}:
        return np.array([plain(value) for value in values], object)
    return np.array([float(plain(value) or "nan") for value in values])


def join(parts: Sequence[Rows]) -> Table:
    """Numbers keep the digits that the CSV will, so that both give the same figure."""
    columns: dict[str, list[Any]] = {name: [] for part in parts for name in part}
    for part in parts:
        rows = max((len(v) for v in part.values() if isinstance(v, np.ndarray)), default=1)
        for name, column in columns.items():
            value = part.get(name)
            is_numpy = isinstance(value, np.ndarray | np.generic)
            column += (
                np.broadcast_to(np.asarray(value), rows).tolist() if is_numpy else [value] * rows
            )
    return {name: _column(name, values) for name, values in columns.items()}


def to_csv(table: Table) -> str:
    writer = csv.writer(text := StringIO(), lineterminator="\n")
    writer.writerow(table)
    writer.writerows(zip(*(map(cell, column.tolist()) for column in table.values()), strict=True))
    return text.getvalue()


def aligned(lines: Sequence[Sequence[str]]) -> list[str]:
    """Plain columns that are never wrapped or cut, so they read the same in a log."""
    cells = [[printable(text).replace("\n", " ") for text in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def to_html(lines: Sequence[Sequence[str]], caption: str) -> str:
    """The first line is the header. A tag around each $ keeps a notebook from seeing a formula."""
    rows = []
    for place, line in enumerate(lines):
        tag = "td" if place else "th"
        rows.append("".join(f"<{tag}>{escape(text)}</{tag}>" for text in line))
    body = "".join(f"<tr>{row}</tr>" for row in rows).replace("$", "<span>$</span>")
    return f"<table><caption>{escape(caption)}</caption>{body}</table>" if rows else ""


def select(table: Table, rows: Array) -> Table:
    return {name: column[rows] for name, column in table.items()}


def where(table: Table, **values: Any) -> Table:
    return select(table, np.logical_and.reduce([table[k] == v for k, v in values.items()]))
