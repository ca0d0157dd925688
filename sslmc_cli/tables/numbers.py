"""Cells as numbers, with a decimal point or a decimal comma, and the form that each is in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from math import nan
from typing import NamedTuple

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.column import SEPARATOR, Column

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


@dataclass(frozen=True)
class Numbers:
    values: Array
    forms: list[Form]
    form_of: Array  # [row]: a place in forms
    mark: str | None  # the decimal mark, or None if nothing in the file shows it

    def where(self, test: Callable[[Form], object]) -> Array:
        """[row]: whether its form passes the test."""
        return np.array([bool(test(form)) for form in self.forms])[self.form_of]

    def is_text(self) -> Array:
        return self.where(lambda form: form.is_text)


def any_number(columns: Iterable[Numbers], rows: int) -> Array:
    return reduce(np.logical_or, (~np.isnan(own.values) for own in columns), np.zeros(rows, bool))


def any_text(columns: Iterable[Numbers], rows: int) -> Array:
    return reduce(np.logical_or, (own.is_text() for own in columns), np.zeros(rows, bool))


def _plain_values(block: str, mark: str | None) -> list[float] | None:
    """The fast way, for a block of bare numbers and empty cells."""
    if mark and _PLAIN_BLOCK[mark].fullmatch(block):
        with suppress(ValueError):
            return [float(cell or nan) for cell in block.replace(",", ".").split(SEPARATOR)]
    return None


def read_numbers(column: Column, mark: str | None, values: Array) -> Numbers:
    """Fills values."""
    forms, form_of, start = {PLAIN: 0}, np.zeros(len(values), np.int32), 0
    for block in column.blocks:
        rows = slice(start, start := start + block.count(SEPARATOR) + 1)
        if plain := _plain_values(block, mark):
            values[rows] = plain
            continue
        cells = block.split(SEPARATOR)
        read = {cell: read_cell(cell, mark or ".") for cell in dict.fromkeys(cells)}
        values[rows] = [read[cell][0] for cell in cells]
        form_of[rows] = [forms.setdefault(read[cell][1], len(forms)) for cell in cells]
    return Numbers(values, list(forms), form_of.astype(np.min_scalar_type(len(forms))), mark)


def _shown_mark(column: Column) -> str | None:
    """By the first cells that can be read in one way only."""
    votes: Counter[str] = Counter()
    for block in column.blocks:
        if "." not in block and "," not in block:
            continue
        for cell in dict.fromkeys(block.split(SEPARATOR)):
            if ("." in cell or "," in cell) and not _EITHER_WAY.fullmatch(cell):
                readable = [mark for mark in OTHER_MARK if not read_cell(cell, mark)[1].is_text]
                votes.update(readable if len(readable) == 1 else [])
                if votes.total() == MARK_VOTES:
                    break
        if votes:
            return votes.most_common(1)[0][0]
    return None


def decimal_marks(
    columns: Sequence[Column], delimiter: str, given: str | None = None
) -> tuple[list[str | None], str]:
    """Each column's own mark, or else the file's, or else None; and the mark to write with."""
    shown = [given or _shown_mark(column) for column in columns]
    common = Counter(filter(None, shown)).most_common(1)
    usual = common[0][0] if common else "." if delimiter == "," else None
    return [mark or usual for mark in shown], usual or ("," if delimiter == ";" else ".")
