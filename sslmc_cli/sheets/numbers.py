"""Cells as numbers, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Sequence
from math import inf, nan

import numpy as np

from sslmc_cli.arrays import Array

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "–", "—", "."}
UNREADABLE = inf

# Currency and percent signs, and spaces or apostrophes between groups of three digits.
_DRESSING = re.compile(r" *[$¢-¥\u20a0-\u20bf%] *|(?<=\d)[ '’](?=\d{3}(?!\d))|(?<=[-+(]) +")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def _bare(cell: str) -> str:
    """Without currency, percent and spaces. Accountants bracket a negative number."""
    text = _DRESSING.sub(
        "", unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    )
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text


def _value(cell: str, mark: str) -> float:
    if cell.lower() in MISSING:
        return nan
    if not _NUMBER[mark].fullmatch(text := _bare(cell)):
        return 0.0 if text == "-" else UNREADABLE  # "$ -" is an accountant's zero
    value = float(text.replace("," if mark == "." else ".", "").replace(mark, "."))
    return value if abs(value) < 1e100 else UNREADABLE


def without_unit(cells: list[str]) -> list[str]:
    """Drop a unit, as in "39.1 mm", if it is the only one in the column."""
    first = next((cell for cell in cells if cell.lower() not in MISSING), "")
    if not (unit := re.fullmatch(r"[-+]?[\d.,\s]*\d\s*((?:[^\W\d_]|[°/])[^\d\s]{0,7})", first)):
        return cells
    bare = [cell.removesuffix(unit[1]).strip() for cell in cells]
    others = sum(cell[:1].isdigit() and cell[-1].isalpha() for cell in bare)
    return cells if others > len(cells) / 10 else bare  # codes, such as 6A and 8B


def read_numbers(cells: Sequence[str], mark: str) -> Array:
    """NaN for a cell that is empty or says so, and UNREADABLE for other text."""
    values = {cell: _value(cell, mark) for cell in set(cells)}
    return np.array([values[cell] for cell in cells])


def shown_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark, by the first cell that can be read in one way only."""
    for cell in cells:
        if "." in cell or "," in cell:
            readable = [mark for mark, number in _NUMBER.items() if number.fullmatch(_bare(cell))]
            if len(readable) == 1:
                return readable[0]
    return None


def ambiguous_cell(cells: Sequence[str]) -> int | None:
    """The first cell like 1,250, if its reading changes more than the column's unit."""
    either = [
        bool(_EITHER_WAY.fullmatch(_bare(cell))) for cell in cells if cell.lower() not in MISSING
    ]
    if any(either) and not all(either):
        return next(n for n, cell in enumerate(cells) if _EITHER_WAY.fullmatch(_bare(cell)))
    return None
