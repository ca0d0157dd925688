"""Which columns of a sheet are features, and which rows are data."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, quoted
from sslmc_cli.sheets.numbers import (
    UNREADABLE,
    ambiguous_cell,
    read_numbers,
    shown_mark,
    without_unit,
)
from sslmc_cli.sheets.sheet import Sheet, column

_IDENTIFIER = re.compile(r"(?i:(.*[ _.\-])?(id|uid|uuid)|id[ _.\-].*|#|unnamed: \d+)|.*[a-z]I[Dd]")
# These names mark an identifier only if no two rows share a value.
_PERHAPS_IDENTIFIER = re.compile(
    r"(?i).*(id|no\.?|nr\.?|num|number|index|idx|key|code)|row.*|column 1"
)
_DATES = {"year", "month", "day", "date", "timestamp"}
_SUMMARY = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|mean|average):?")


@dataclass(frozen=True)
class Features:
    X: Array  # [data row, feature], NaN where empty
    is_data: Array  # [row of the sheet]
    used: list[str]
    left_out: dict[str, list[str]]  # column names, by the reason
    decimal: str


def _identifies_rows(name: str, values: Array) -> bool:
    """By its name, or because it counts: whole numbers, all different, mostly one step apart."""
    if np.any(values % 1):
        return False
    if _IDENTIFIER.fullmatch(name):
        return True
    steps = np.diff(np.sort(values))
    if len(values) < 10 or not steps.all():
        return False
    in_order = np.all(np.diff(values) > 0) and np.mean(steps == steps.min()) > 0.5
    return bool(_PERHAPS_IDENTIFIER.fullmatch(name) or in_order or np.all(steps == steps[0]))


def _is_sum_of_the_rest(X: Array) -> bool:
    """Whether the last row is one of totals, whatever it is called."""
    above = np.where(np.isfinite(X[:-1]), X[:-1], 0).sum(axis=0)
    return len(X) > 10 and bool(np.mean(np.isclose(X[-1], above, 1e-3, 0) & (above != 0)) >= 0.5)


def _reason_to_leave_out(name: str, values: Array, *, chosen: bool) -> str | None:
    numbers = values[np.isfinite(values)]
    if np.sum(values == UNREADABLE) > len(numbers):
        return "text"
    if not len(numbers) or np.ptp(numbers) == 0:
        return "constant" if len(numbers) else "empty"
    if not chosen and len(numbers) < len(values) / 4:  # perhaps labels, and in any case little help
        return "mostly empty"
    if not chosen and _identifies_rows(name, numbers):
        return "identifier"
    if not chosen and name.lower() in _DATES:
        return "date"
    return None


def _decimal_marks(
    sheet: Sheet, columns: dict[int, list[str]], given: str | None
) -> tuple[dict[int, str | None], str | None]:
    """What each column shows, or else what the file shows; None where nothing does."""
    shown = {place: given or shown_mark(cells) for place, cells in columns.items()}
    common = Counter(filter(None, shown.values())).most_common(1)
    usual = common[0][0] if common else "." if sheet.delimiter == "," else None
    return {place: mark or usual for place, mark in shown.items()}, usual


def read_features(
    sheet: Sheet, *, skip: Collection[int | None], only: Collection[int], decimal: str | None
) -> Features:
    """Of the columns in only, if any are given; never of those in skip."""
    names = [name or f"column {place + 1}" for place, name in enumerate(sheet.names)]
    columns = {
        place: without_unit(column(sheet.rows, place))
        for place in only or range(len(names))
        if place not in skip
    }
    marks, usual = _decimal_marks(sheet, columns, decimal)
    is_data = np.ones(len(sheet.rows), bool)
    for row in range(len(sheet.rows))[-3:]:  # totals stand at the end
        first = next(filter(None, (cells[row] for cells in columns.values())), "")
        is_data[row] = not _SUMMARY.fullmatch(first)

    kept: dict[int, Array] = {}
    left_out: dict[str, list[str]] = {}
    for place, cells in columns.items():
        values = read_numbers(cells, marks[place] or ".")
        if reason := _reason_to_leave_out(names[place], values[is_data], chosen=bool(only)):
            if only:
                raise InputError(f"--features: column {quoted(names[place])} is {reason}")
            left_out.setdefault(reason, []).append(names[place])
        else:
            kept[place] = values
    if not kept:
        raise InputError("no column of numbers is left to use as a feature")
    X = np.column_stack(list(kept.values()))
    is_data &= np.isfinite(X).any(axis=1)  # not a row of units, or a note
    if _is_sum_of_the_rest(X[is_data]):
        is_data[np.flatnonzero(is_data)[-1]] = False

    for place, values in kept.items():
        cells, mark = columns[place], marks[place]
        at: int | None
        if len(unreadable := np.flatnonzero(is_data & (values == UNREADABLE))):
            at, problem = unreadable[0], "is no number; mend it, empty it, or --ignore the column"
        elif not mark and (at := ambiguous_cell(cells)) is not None:
            problem = "may hold a decimal or thousands; give --decimal . or --decimal ,"
        else:
            continue
        where = f"line {sheet.rows[at].line}: {quoted(cells[at])} in {names[place]}"
        raise InputError(f"{where} {problem}")
    decimal = usual or ("," if sheet.delimiter == ";" else ".")
    return Features(X[is_data], is_data, [names[place] for place in kept], left_out, decimal)
