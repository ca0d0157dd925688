"""The file of suggested rows, which a user fills in with labels and hands back."""

import csv
import re
from codecs import BOM_UTF8, BOM_UTF16_LE, lookup
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sslmc_cli.errors import InputError, about, quoted
from sslmc_cli.files import content_digest, contents
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.result_table import guarded
from sslmc_cli.tables.cell_numbers import LARGEST, OTHER_MARK, is_missing, read_cell
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.labels import folded, spelling
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import BYTE_ORDER_MARK, Text

RANDOM = "random"
DOUBTFUL = "doubtful"  # in files that sslmc 0.4 wrote
PICKED = (RANDOM, DOUBTFUL, "typical", "least_sure")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_CHANGED = "give the table as it was when suggest wrote this file, or undo the edit"

_DATE_OR_TIME = re.compile(
    r"(?i)(\d+([-/.]\w+[-/.]\d+|[-. ]+[a-z]{3}|:\d\d)|[a-z]{3}[- ]\d+)[\d :.apm]*"
)


def possible_numbers(cell: str) -> list[float]:
    """By either decimal mark."""
    return [value for mark in OTHER_MARK if abs(value := read_cell(cell, mark)[0]) < LARGEST]


def _rounding(cell: str, value: float) -> float:
    """How far the number may have been moved: half of its last digit, or of Excel's fifteenth."""
    last = int(Decimal(f"{value:.15g}").normalize().as_tuple().exponent)
    if not re.search(r"\d[eE][-+]?\d", cell):
        decimals = re.search(r"[.,](\d\d?)$", cell)
        last = min(last, -len(decimals[1]) if decimals else 0)  # the zeros of 1500 and 5.0 count
    return 0.5 * 10.0**last + 1e-14 * abs(value)


def _date_parts(cell: str) -> Counter[int]:
    """Without the century, which a spreadsheet may drop."""
    return Counter(int(number[-2:]) for number in re.findall(r"\d+", cell))


def is_same(original: str, saved: str) -> bool:
    """But for case, spacing, punctuation, the form of a date or a gap, and rounding."""
    if original == saved:
        return True
    original, saved = (spelling(cell.lstrip("'")) for cell in (original, saved))
    if folded(original) == folded(saved) or (is_missing(original) and is_missing(saved)):
        return True
    if _DATE_OR_TIME.fullmatch(saved):  # its parts may be in another order, or fewer, or more
        before, after = _date_parts(original), _date_parts(saved)
        if before and (before <= after or after <= before):
            return True
    return any(
        abs(before - after) <= _rounding(saved, after)
        for before in possible_numbers(original)
        for after in possible_numbers(saved)
    )


_MARKED = {BOM_UTF8: "utf-8", BOM_UTF16_LE: "utf-16"}  # as Excel saves, whatever it opened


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


def write_suggestions(
    table: Sheet, names: Sequence[str], chosen: Iterable[int], picked: str
) -> bytes:
    """The chosen rows, whole, with the named columns first. A new name is an empty column."""
    by_name = {column.name: column for column in reversed(table.columns)}
    columns = [by_name.get(name) or Column(name) for name in dict.fromkeys(names)]
    columns += [column for column in table.columns if column not in columns[: len(names)]]
    rows = [[*(own.name for own in columns), _added("line", table), _added("picked", table)]]
    for row in sorted(chosen):
        cells = [column[row] if column.blocks else "" for column in columns]
        rows.append([*cells, str(table.lines[row]), picked])
    delimiter = table.delimiter.replace(" ", ",")  # which a spreadsheet opens
    writer = csv.writer(text := StringIO(), delimiter=delimiter)
    writer.writerows(map(guarded, cells) for cells in rows)
    mark = table.text.mark
    if lookup(table.text.encoding).name == "utf-8" and not text.getvalue().isascii():
        mark = BYTE_ORDER_MARK  # or Excel takes it for another encoding
    try:
        return (mark + text.getvalue()).encode(table.text.encoding)
    except UnicodeError:
        raise InputError(f"--target: the name cannot be written in {table.text.encoding}") from None


def _by_name(sheet: Sheet) -> dict[str, Column]:
    """The columns whose name no other has."""
    names = [column.name.lstrip("'").casefold() for column in sheet.columns]
    uses = Counter(names)
    return {name: own for name, own in zip(names, sheet.columns, strict=True) if uses[name] == 1}


def _shared(saved: Sheet, table: Sheet, target: str) -> list[tuple[Column, Column]]:
    """The columns by which a row is known: each as the table has it, and as it was saved."""
    originals, labels = _by_name(table), target.strip().casefold()
    names = _by_name(saved).items()
    return [(originals[name], own) for name, own in names if name in originals and name != labels]


def _rows_in_table(saved: Sheet, table: Sheet) -> list[int | None]:
    """By their column of lines, in which a spreadsheet may have put a thousands mark."""
    if (name := _added("line", table)) not in map(str.casefold, saved.names):
        raise InputError(f"it has no column {quoted(name)}, as the file of suggest --out has")
    rows: dict[float, int] = {line: row for row, line in enumerate(table.lines.tolist())}
    return [
        next((rows[line] for line in possible_numbers(cell) if line in rows), None)
        for cell in saved.find(name, name)
    ]


def _saved(path: Path, table: Sheet, target: str) -> Sheet:
    """--encoding is the table's too, so it is no mend for this file alone."""
    marked = (name for mark, name in _MARKED.items() if contents(path, 3).startswith(mark))
    return Sheet(Text.of(path, next(marked, table.text.encoding)), target)


def _why_changed(original: str, saved: str) -> str:
    if original.isascii() or re.sub(r"[^!->@-~]", "", original) != re.sub(r"[^!->@-~]", "", saved):
        return f"so rows moved or changed; {_CHANGED}"
    return "so it was probably opened in another encoding; delete that column from this file"


def read_answers(path: Path, table: Sheet, target: str) -> Iterator[Answer]:
    """Each row must still be that of its line in the table, or the whole file is refused."""
    with about(f"--labels {path}"):
        saved = _saved(path, table, target)
        rows, labels = _rows_in_table(saved, table), saved.find(target, "--target")
        lines = saved.find(_added("line", table), "line")
        picked, shared = _by_name(saved).get(_added("picked", table)), _shared(saved, table, target)
        if not any(labels):
            table.note("files of --labels with no label in them", [path])
        if not picked:
            table.note("files of --labels without picked, which says what rows are random", [path])
        if not shared:
            raise InputError("it has none of the table's columns, by which its rows are known")
        for place, (row, label, line) in enumerate(zip(rows, labels, lines, strict=True)):
            if not (line or label):
                continue
            if row is None:
                raise InputError(
                    f"{saved.cell(lines, place)} is where no row of the table starts, so rows "
                    f"moved or changed; {_CHANGED}"
                )
            for original, column in shared:
                if not is_same(original[row], column[place]):
                    raise InputError(
                        f"{saved.cell(column, place)} is {quoted(original[row])} on line "
                        f"{table.lines[row]} of the table, "
                        + _why_changed(original[row], column[place])
                    )
            where = f"on line {saved.lines[place]} of {path}"
            yield Answer(row, label, folded(picked[place]) if picked else None, where)


def with_answers(
    table: Sheet, rows: Indices, own: Array, answers: Sequence[Answer], meant: Array
) -> Array:
    """The table's own labels of these rows, with the label or None that each answer means."""
    labels = own.copy()
    sources: dict[int, str] = {}
    for answer, label in zip(answers, meant, strict=True):
        if label is None:
            continue
        if answer.row not in rows:
            raise InputError(f"the label {answer.where} is for a row that is passed over")
        place, line = int(np.searchsorted(rows, answer.row)), table.lines[answer.row]
        if labels[place] not in (None, label):
            first = f"{quoted(labels[place])} {sources.get(place, f'on line {line}')}"
            raise InputError(
                f"the row on line {line} has two labels: {first} and {quoted(label)} "
                f"{answer.where}; keep one"
            )
        labels[place], sources[place] = label, answer.where
    return labels


def _may_hold_labels(path: Path, table: Sheet) -> bool:
    """By its name, or by the columns that suggest adds, whether or not it can be read."""
    start = contents(path, 2**20).replace(b"\0", b"").removeprefix(BOM_UTF8)
    if not start or start == table.text.data[: 2**20].replace(b"\0", b"").removeprefix(BOM_UTF8):
        return False
    if re.search(rb'(?i)predicted"?[,;|\t ]"?probability', start):  # a result of label
        return False
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS or (path.stem.isdecimal() and suffix == ".csv"):
        return True
    return bool(re.search(rb'(?im)(^|[,;|\t"]) *(source )*(line|picked) *[,;|\t"\r\n]', start))


def _fits(path: Path, table: Sheet, target: str) -> bool | None:
    """Whether it has a row of the table, or labels that may be for it. None for another's file."""
    with about(f"--labels {path}"):
        if path.suffix.lower() in WORKBOOKS:
            raise InputError(
                "a workbook is not read; save its labels as CSV, and move it out of the folder"
            )
        saved = _saved(path, table, target)
        labels = _by_name(saved).get(target.strip().casefold())
        if not (shared := _shared(saved, table, target)):
            is_bare = len(saved.names) <= 4  # the labels, a remark, line and picked
            return True if labels and any(labels) and is_bare else None
        return (labels is None or any(labels)) or any(
            row is not None and all(is_same(own[row], cells[place]) for own, cells in shared)
            for place, row in enumerate(_rows_in_table(saved, table))
        )


def label_files(path: Path, table: Sheet, target: str) -> list[Path]:
    """The file itself, or of a folder those that suggest wrote for this table."""
    if not path.is_dir():
        return [path]
    # A spreadsheet keeps such a hidden file beside one that it has open.
    files = [own for own in sorted(path.iterdir()) if not own.name.startswith((".", "~$"))]
    fits = {own: _fits(own, table, target) for own in files if _may_hold_labels(own, table)}
    # If none fits, the table has probably changed, and reading them says so.
    chosen = [own for own in fits if fits[own]] or [own for own in fits if fits[own] is False]
    if chosen:
        table.note(f"files of labels in {path}", [own.name for own in chosen])
    if others := [own.name for own in files if own not in chosen]:
        table.note(f"skipped in {path}, since suggest did not write them for this table", others)
    return chosen


def is_untouched(path: Path, table: Sheet) -> bool:
    """Tell whether the file is as suggest wrote it for this table, apart from its line ends."""
    try:
        saved = Sheet(Text.of(path, table.text.encoding), _added("line", table))
        rows = [row for row in _rows_in_table(saved, table) if row is not None]
        names, picked = [name.lstrip("'") for name in saved.names[:-2]], saved.columns[-1][0]
        written = write_suggestions(table, names, rows, picked)
        digests = map(content_digest, (written, written.removeprefix(BOM_UTF8)))
        return picked in PICKED and content_digest(saved.text.data) in digests
    except InputError:
        return False
