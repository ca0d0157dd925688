"""Cells as numbers, with a decimal point or a decimal comma, and the form that each is in."""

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

from sslmc_cli.models.arrays import Array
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
_LONGEST_NUMBER = 400


class Form(NamedTuple):
    """How a cell is written."""

    is_text: bool = False
    unit: str = ""  # "mm", "%" or "$"
    grouped: bool = False  # it has a thousands mark
    either_way: bool = False  # as 1,250, whose mark could be of either kind
    accounting: bool = False  # (5) for −5, or "$ -" for 0


PLAIN, TEXT = Form(), Form(is_text=True)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or bool(ERROR_VALUE.fullmatch(cell))


def read_cell(cell: str, mark: str) -> tuple[float, Form]:
    """NaN for a cell that is empty or says so, and for text."""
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
    if found := _SIGN.search(text) or _UNIT.search(text):
        unit, text = found[1], text[: found.start()] + text[found.end() :]
    if text == "-":
        return 0.0, Form(unit=unit, accounting=True)
    if bracketed := text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    text, spaces = _SPACED_GROUP.subn("", re.sub(r"^([-+]) +", r"\1", text))
    if not _NUMBER[mark].fullmatch(text):
        return nan, TEXT
    value = float(text.replace(OTHER_MARK[mark], "").replace(mark, "."))
    grouped = bool(spaces) or OTHER_MARK[mark] in text
    form = Form(False, unit, grouped, bool(_EITHER_WAY.fullmatch(text)), bracketed)
    return value / 100 if unit == "%" else value, form


def number_in(cell: str) -> float | None:
    """A finite number, by either decimal mark."""
    for mark in OTHER_MARK:
        if abs(value := read_cell(cell, mark)[0]) < 1e300:
            return value
    return None


@dataclass(frozen=True, eq=False)
class Numbers:
    column: Column
    mark: str | None  # the decimal mark, or None if nothing in the file shows it
    values: Array
    forms: list[Form]
    form_of: Array  # [row]: a place in forms

    def where(self, test: Callable[[Form], object]) -> Array:
        """[row]: whether its form passes the test."""
        return np.array([bool(test(form)) for form in self.forms])[self.form_of]

    def is_text(self) -> Array:
        return self.where(lambda form: form.is_text)

    def units(self, rows: Array) -> Counter[str]:
        """How many of the rows in this mask have each."""
        units: Counter[str] = Counter()
        for form, count in zip(self.forms, np.bincount(self.form_of[rows]), strict=False):
            units[form.unit] += count
        return +units


def any_number(columns: Iterable[Numbers], rows: int) -> Array:
    return reduce(np.logical_or, (~np.isnan(own.values) for own in columns), np.zeros(rows, bool))


def _plain_values(block: str, mark: str | None) -> list[float] | None:
    """The fast way, for a block of bare numbers and empty cells."""
    if mark and _PLAIN_BLOCK[mark].fullmatch(block):
        with suppress(ValueError):
            return [float(cell or nan) for cell in block.replace(",", ".").split(SEPARATOR)]
    return None


def read_numbers(column: Column, mark: str | None, values: Array) -> Numbers:
    """Fills values."""
    forms, form_of, start = {PLAIN: 0}, np.zeros(len(values), np.int32), 0
    if isinstance(column, NumberColumn):
        values[:] = column.values
    for block in column.blocks:
        rows = slice(start, start := start + block.count(SEPARATOR) + 1)
        if plain := _plain_values(block, mark):
            values[rows] = plain
            continue
        cells = block.split(SEPARATOR)
        read = {cell: read_cell(cell, mark or ".") for cell in dict.fromkeys(cells)}
        values[rows] = [read[cell][0] for cell in cells]
        form_of[rows] = [forms.setdefault(read[cell][1], len(forms)) for cell in cells]
    return Numbers(
        column, mark, values, list(forms), form_of.astype(np.min_scalar_type(len(forms)))
    )


def read_measurements(
    column: Column, mark: str | None, values: Array, missing: Sequence[str]
) -> Numbers:
    """As read_numbers, but error values and those in missing are gaps, and infinity is text."""
    words = {word for word in missing if number_in(word) is None}
    errors = {cell for _, cell in column.matches(ERROR_VALUE)}
    numbers = read_numbers(column.without(words | errors), mark, values)
    values[np.isin(values, [code for code in map(number_in, missing) if code is not None])] = nan
    if (huge := np.abs(values) >= LARGEST).any():
        values[huge], numbers.form_of[huge] = nan, len(numbers.forms)
        numbers.forms.append(TEXT)
    return numbers


def _shown_mark(column: Column) -> str | None:
    """By the first cells that can be read in one way only."""
    for block in (block for block in column.blocks if "." in block or "," in block):
        cells = (
            cell for cell in dict.fromkeys(block.split(SEPARATOR)) if "." in cell or "," in cell
        )
        readable = (
            [mark for mark in OTHER_MARK if not read_cell(cell, mark)[1].is_text]
            for cell in cells
            if not _EITHER_WAY.fullmatch(cell)
        )
        if votes := list(islice((marks[0] for marks in readable if len(marks) == 1), MARK_VOTES)):
            return mode(votes)
    return None


def decimal_marks(
    columns: Sequence[Column], delimiter: str, given: str | None = None
) -> tuple[list[str | None], str]:
    """Each column's own mark, or else the file's, or else None; and the mark to write with."""
    shown = [given or _shown_mark(column) for column in columns]
    usual = mode(filter(None, shown)) if any(shown) else "." if delimiter == "," else None
    return [mark or usual for mark in shown], usual or ("," if delimiter == ";" else ".")
