"""Read cells as numbers, with a decimal point or comma, and record how each is written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from math import nan
from statistics import mode
from typing import NamedTuple

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.tables.columns import SEPARATOR, Column, NumberColumn

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "–", "—", "."}
ERROR_VALUE = re.compile(r"#[A-Z][A-Z/0]+[!?]")  # a spreadsheet's, as #NULL! or #DIV/0!
OTHER_MARK = {".": ",", ",": "."}
LARGEST = 1e100  # of a feature: its square, summed over the rows, must be finite
MARK_VOTES = 200  # cells that decide a column's decimal mark

_SIGN = re.compile(r" *([$¢-¥\u20a0-\u20bf%]) *")  # of a currency, or percent
_UNIT = re.compile(r"(?<=\d) *((?:[^\W\d_]|[°/])[^\d\s]{0,7})$")
_SPACED_GROUP = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{mark}\d*)?|\{mark}\d+)"
        r"([eE][-+]?\d+)?"
    )
    for mark, group in OTHER_MARK.items()
}
_INFINITY = re.compile(r"(?i)[-+]?inf(inity)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_BLOCK = {mark: re.compile(rf"[-+0-9eE\0{mark}]*") for mark in OTHER_MARK}
_PLAIN_CELL = {
    mark: re.compile(rf"-?[0-9]+(\{mark}([0-9]{{1,2}}|[0-9]{{4,}}))?") for mark in OTHER_MARK
}
_LONGEST_NUMBER = 400  # characters
_LARGEST_FINITE = 1e300


class Form(NamedTuple):
    """How a cell is written."""

    is_text: bool = False
    unit: str = ""  # "mm", "%" or "$"
    grouped: bool = False  # it has a thousands mark
    either_way: bool = False  # as 1,250, whose mark could be of either kind
    accounting: bool = False  # (5) for −5, or "$ -" for 0


PLAIN, TEXT = Form(), Form(is_text=True)


def is_missing(cell: str) -> bool:
    """Tell whether a cell is empty, a word for a gap such as NA, or a spreadsheet's error."""
    return cell.lower() in MISSING or bool(ERROR_VALUE.fullmatch(cell))


def read_cell(cell: str, mark: str) -> tuple[float, Form]:
    """Return a cell's number and how it is written, given the decimal mark.

    The number is NaN for a gap and for text. 20% is 0.2, and (5) is −5.
    """
    if cell.lower() in MISSING:
        return nan, PLAIN
    if _PLAIN_CELL[mark].fullmatch(cell):
        return float(cell.replace(",", ".")), PLAIN
    if len(cell) > _LONGEST_NUMBER or cell.startswith("1/"):  # 1/s is a unit
        return nan, TEXT
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    if _INFINITY.fullmatch(text):
        return float(text), PLAIN
    unit = ""
    if match := _SIGN.search(text) or _UNIT.search(text):
        unit, text = match[1], text[: match.start()] + text[match.end() :]
    if text == "-":
        return 0.0, Form(unit=unit, accounting=True)
    if bracketed := text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    text, spaces = _SPACED_GROUP.subn("", re.sub(r"^([-+]) +", r"\1", text))
    if not _NUMBER[mark].fullmatch(text):
        return nan, TEXT
    value = float(text.replace(OTHER_MARK[mark], "").replace(mark, "."))
    grouped = bool(spaces) or OTHER_MARK[mark] in text
    either_way = bool(_EITHER_WAY.fullmatch(text))
    form = Form(unit=unit, grouped=grouped, either_way=either_way, accounting=bracketed)
    return value / 100 if unit == "%" else value, form


def number_in(cell: str) -> float | None:
    """Return the finite number in a cell, by either decimal mark, or None if it holds none."""
    for mark in OTHER_MARK:
        value, _ = read_cell(cell, mark)
        if abs(value) < _LARGEST_FINITE:
            return value
    return None


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column read as numbers, with the form in which each cell is written."""

    column: Column
    mark: str | None  # the decimal mark, or None if nothing in the file shows it
    values: Array  # [row], NaN for a gap or text
    forms: list[Form]
    form_of: Array  # [row]: an index into forms

    def where(self, test: Callable[[Form], object]) -> Array:
        """Return a mask of the rows whose cell is written in a form that passes the test."""
        return np.array([bool(test(form)) for form in self.forms])[self.form_of]

    def is_text(self) -> Array:
        """Return a mask of the rows that hold text instead of a number or a gap."""
        return self.where(lambda form: form.is_text)

    def units(self, rows: Array) -> Counter[str]:
        """Count the rows of a mask by their unit, which is "" for a bare number."""
        units: Counter[str] = Counter()
        for form, count in zip(self.forms, np.bincount(self.form_of[rows]), strict=False):
            units[form.unit] += count
        return +units  # without the counts of zero


def any_number(columns: Iterable[Numbers], row_count: int) -> Array:
    """Return a mask of the rows that hold a number in any of the columns."""
    return reduce(
        np.logical_or, (~np.isnan(numbers.values) for numbers in columns), np.zeros(row_count, bool)
    )


def _plain_values(block: str, mark: str | None) -> list[float] | None:
    """Parse a block of bare numbers and empty cells quickly. Return None for any other block."""
    if mark and _PLAIN_BLOCK[mark].fullmatch(block):
        with suppress(ValueError):
            return [float(cell or nan) for cell in block.replace(",", ".").split(SEPARATOR)]
    return None


def read_numbers(column: Column, mark: str | None, values: Array) -> Numbers:
    """Parse a column's cells as numbers, into the given array of values.

    mark is the decimal mark; None is read as a point. Gaps and text become NaN.
    """
    forms, form_of, start = {PLAIN: 0}, np.zeros(len(values), np.int32), 0
    if isinstance(column, NumberColumn):
        values[:] = column.values
    for block in column.blocks:
        stop = start + block.count(SEPARATOR) + 1
        rows = slice(start, stop)
        start = stop
        if plain := _plain_values(block, mark):
            values[rows] = plain
            continue
        cells = block.split(SEPARATOR)
        parsed = {cell: read_cell(cell, mark or ".") for cell in dict.fromkeys(cells)}
        values[rows] = [parsed[cell][0] for cell in cells]
        form_of[rows] = [forms.setdefault(parsed[cell][1], len(forms)) for cell in cells]
    return Numbers(
        column, mark, values, list(forms), form_of.astype(np.min_scalar_type(len(forms)))
    )


def read_measurements(
    column: Column, mark: str | None, values: Array, missing: Sequence[str]
) -> Numbers:
    """Parse a feature's cells as numbers, into the given array of values.

    A spreadsheet's error values and the entries of missing are gaps. Infinite or huge numbers count
    as text.
    """
    words = {word for word in missing if number_in(word) is None}
    errors = {cell for _, cell in column.matches(ERROR_VALUE)}
    numbers = read_numbers(column.without(words | errors), mark, values)
    gap_codes = [code for code in map(number_in, missing) if code is not None]
    values[np.isin(values, gap_codes)] = nan
    if (huge := np.abs(values) >= LARGEST).any():
        values[huge], numbers.form_of[huge] = nan, len(numbers.forms)
        numbers.forms.append(TEXT)
    return numbers


def _shown_mark(column: Column) -> str | None:
    """Infer a column's decimal mark from its first unambiguous cells. Return None if none is."""
    for block in (block for block in column.blocks if "." in block or "," in block):
        cells = (
            cell for cell in dict.fromkeys(block.split(SEPARATOR)) if "." in cell or "," in cell
        )
        possible_marks = (
            [mark for mark in OTHER_MARK if not read_cell(cell, mark)[1].is_text]
            for cell in cells
            if not _EITHER_WAY.fullmatch(cell)
        )
        if votes := list(
            islice((marks[0] for marks in possible_marks if len(marks) == 1), MARK_VOTES)
        ):
            return mode(votes)
    return None


def decimal_marks(
    columns: Sequence[Column], delimiter: str, given: str | None = None
) -> tuple[list[str | None], str]:
    """Return the decimal mark for reading each column, and the mark for writing the file.

    A column has the given mark, or the one that its cells show, or the file's usual one, or else
    None.
    """
    shown = [given or _shown_mark(column) for column in columns]
    usual: str | None = None
    if any(shown):
        usual = mode(filter(None, shown))
    elif delimiter == ",":
        usual = "."
    for_writing = usual or ("," if delimiter == ";" else ".")
    return [mark or usual for mark in shown], for_writing
