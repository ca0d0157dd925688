"""The file of suggested rows, which a user fills in with labels and hands back."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from io import StringIO
from itertools import product
from pathlib import Path
from typing import NamedTuple

from sslmc_cli.errors import InputError, about, quoted
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.labels import spelling
from sslmc_cli.tables.numbers import LARGEST, OTHER_MARK, is_missing, read_cell
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.spreadsheet import guarded

RANDOM = "random"
_DATE_OR_TIME = re.compile(
    r"(?i)(\d+([-/.]\w+[-/.]\d+|[-. ]+[a-z]{3}|:\d\d)|[a-z]{3}[- ]\d+)[\d :.apm]*"
)
_CHANGED = "give the table as it was when suggest wrote this file"


class Answer(NamedTuple):
    row: int  # of the table's sheet
    label: str  # as typed, perhaps empty
    picked: str | None  # None if the file does not say
    where: str


def _added(name: str, table: Sheet) -> str:
    """The name of a column that suggest adds, which must not be one of the table's."""
    while name in map(str.casefold, table.names):
        name = f"source {name}"
    return name


def write_suggestions(table: Sheet, names: Sequence[str], picked: Mapping[int, str]) -> bytes:
    """The rows in picked, whole, with the named columns first. A new name is an empty column."""
    by_name = {column.name: column for column in reversed(table.columns)}
    columns = [by_name.get(name) or Column(name) for name in dict.fromkeys(names)]
    columns += [column for column in table.columns if column not in columns[: len(names)]]
    rows = [[*(own.name for own in columns), _added("line", table), _added("picked", table)]]
    for row, how in sorted(picked.items()):
        cells = [column[row] if column.blocks else "" for column in columns]
        rows.append([*cells, str(table.lines[row]), how])
    delimiter = table.delimiter.replace(" ", ",")  # which a spreadsheet opens
    writer = csv.writer(text := StringIO(), delimiter=delimiter)
    writer.writerows(map(guarded, cells) for cells in rows)
    try:
        return (table.text.mark + text.getvalue()).encode(table.text.encoding)
    except UnicodeError:
        raise InputError(f"--target: the name cannot be written in {table.text.encoding}") from None


def _readings(cell: str) -> list[float]:
    return [value for mark in OTHER_MARK if abs(value := read_cell(cell, mark)[0]) < LARGEST]


def _rounding(cell: str, value: float) -> float:
    """How far the number may have been moved: half of its last digit, or of Excel's fifteenth."""
    last = int(Decimal(f"{value:.15g}").normalize().as_tuple().exponent)
    if not re.search(r"\d[eE][-+]?\d", cell):
        last = min(last, 0)  # the zeros of 1500 are digits
    return 0.5 * 10.0**last + 1e-14 * abs(value)


def _is_same(original: str, saved: str) -> bool:
    """Whether a spreadsheet may have made one cell of the other."""
    if original == saved:
        return True
    original, saved = (spelling(cell.lstrip("'")).casefold() for cell in (original, saved))
    if original == saved or (is_missing(original) and is_missing(saved)):
        return True
    if _DATE_OR_TIME.fullmatch(saved):  # its parts may be in another order, or fewer, or more
        a, b = (
            Counter(int(n[-2:]) for n in re.findall(r"\d+", cell)) for cell in (original, saved)
        )
        if a and (a <= b or b <= a):
            return True
    return any(
        abs(a - b) <= max(_rounding(original, a), _rounding(saved, b))
        for a, b in product(_readings(original), _readings(saved))
    )


def _by_name(sheet: Sheet) -> dict[str, Column]:
    """The columns whose name no other has."""
    names = [column.name.lstrip("'").casefold() for column in sheet.columns]
    uses = Counter(names)
    return {name: own for name, own in zip(names, sheet.columns, strict=True) if uses[name] == 1}


def _rows_in_table(saved: Sheet, table: Sheet) -> list[int | None]:
    """By their column of lines, in which a spreadsheet may have put a thousands mark."""
    if (name := _added("line", table)) not in map(str.casefold, saved.names):
        raise InputError(f"it has no column {quoted(name)}, as the file of suggest --out has")
    rows: dict[float, int] = {line: row for row, line in enumerate(table.lines.tolist())}
    found = ([rows[n] for n in _readings(cell) if n in rows] for cell in saved.find(name, name))
    return [own[0] if own else None for own in found]


def read_answers(path: Path, table: Sheet, target: str) -> Iterator[Answer]:
    """Each row must still be that of its line in the table, or the whole file is refused."""
    with about(f"--labels {path}"):
        saved = Sheet(path, table.text.encoding, target)
        rows, labels = _rows_in_table(saved, table), saved.find(target, "--target")
        lines = saved.find(_added("line", table), "line")
        columns, originals = _by_name(saved), _by_name(table)
        picked = columns.get(_added("picked", table))
        shared = [
            (originals[name], column)
            for name, column in columns.items()
            if name in originals and column is not labels
        ]
        if not shared:
            raise InputError("it has none of the table's columns, by which its rows are known")
        for place, (row, label, line) in enumerate(zip(rows, labels, lines, strict=True)):
            if not (line or label):
                continue
            if row is None:
                raise InputError(f"{saved.cell(lines, place)} is no row of the table; {_CHANGED}")
            for original, column in shared:
                if not _is_same(original[row], column[place]):
                    raise InputError(
                        f"{saved.cell(column, place)} is {quoted(original[row])} on line "
                        f"{table.lines[row]} of the table, so rows moved or changed; {_CHANGED}"
                    )
            where = f"on line {saved.lines[place]} of {path}"
            yield Answer(row, label, picked[place].lower() if picked else None, where)


def holds_suggestions(path: Path) -> bool:
    """By the words at its start, however it was saved."""
    with path.open("rb") as file:
        start = b"\n".join(file.read(2**20).replace(b"\0", b"").lower().splitlines()[:5])
    is_result = re.search(rb'(?m)predicted\W+probability"?$', start)
    return not is_result and {b"line", b"picked"} <= set(re.findall(rb"\w+", start))


def is_untouched(path: Path, table: Sheet) -> bool:
    """Whether the file is just as suggest wrote it for this table."""
    try:
        saved = Sheet(path, table.text.encoding, _added("line", table))
        rows = zip(_rows_in_table(saved, table), saved.columns[-1], strict=True)
        picked = {row: how for row, how in rows if row is not None}
        names = [name.lstrip("'") for name in saved.names[:-2]]
        return saved.text.data == write_suggestions(table, names, picked)
    except InputError:
        return False
