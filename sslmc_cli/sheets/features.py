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

_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.\-])?(id|uid|uuid)|id[ _.\-].*|index|idx|no\.?|nr\.?|#|unnamed: \d+"
    r"|row([ _]?(id|names?|num(ber)?))?)|.*[a-z]I[Dd]"
)
_SUMMARY = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|mean|average):?")


@dataclass(frozen=True)
class Features:
    X: Array  # [data row, feature], NaN where empty
    is_data: Array  # [row of the sheet]
    used: list[str]
    left_out: dict[str, list[str]]  # column names, by the reason
    decimal: str


def _counts_rows(values: Array) -> bool:
    """Whole numbers that rise with the row, or number the rows in some order."""
    if len(values) < 10 or np.any(values % 1):
        return False
    return bool(np.all(np.diff(values) > 0) or np.all(np.diff(np.sort(values)) == 1))


def _reason_to_leave_out(name: str, values: Array, *, chosen: bool) -> str | None:
    numbers = values[np.isfinite(values)]
    if np.sum(values == UNREADABLE) > len(numbers):
        return "text"
    if not len(numbers) or np.ptp(numbers) == 0:
        return "constant" if len(numbers) else "empty"
    if not chosen and len(numbers) < len(values) / 4:  # perhaps labels, and in any case little help
        return "mostly empty"
    if not chosen and (_IDENTIFIER.fullmatch(name) or _counts_rows(numbers)):
        return "identifier"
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
    is_data = np.array(
        [not _SUMMARY.fullmatch(next(filter(None, row.cells))) for row in sheet.rows], bool
    )
    is_data[:-3] = True  # a row of totals stands at the end; elsewhere "mean" may be a label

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

    for place, values in kept.items():
        cells, mark = columns[place], marks[place]
        row: int | None
        if len(unreadable := np.flatnonzero(is_data & (values == UNREADABLE))):
            row, problem = unreadable[0], "is no number; mend it, empty it, or --ignore the column"
        elif not mark and (row := ambiguous_cell(cells)) is not None:
            problem = "may hold a decimal or thousands; give --decimal . or --decimal ,"
        else:
            continue
        where = f"line {sheet.rows[row].line}: {quoted(cells[row])} in {names[place]}"
        raise InputError(f"{where} {problem}")
    decimal = usual or ("," if sheet.delimiter == ";" else ".")
    return Features(X[is_data], is_data, [names[place] for place in kept], left_out, decimal)
