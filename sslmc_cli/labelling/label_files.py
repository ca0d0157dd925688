"""Write the file of suggested rows, and read it back once the user has filled in labels."""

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

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError, about, quoted
from sslmc_cli.files import content_digest, contents
from sslmc_cli.result_table import guarded
from sslmc_cli.tables.cell_numbers import LARGEST, OTHER_MARK, is_missing, read_cell
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.dataset import NEW_COLUMNS
from sslmc_cli.tables.labels import folded, spelling
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import BYTE_ORDER_MARK, Text

RANDOM = "random"
DOUBTFUL = "doubtful"  # in files that sslmc 0.4 wrote
PICKED = (RANDOM, DOUBTFUL, "typical", "least_sure")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
START_BYTES = 2**20  # of a file, which show whether it may hold labels
BARE_COLUMNS = 4  # of a file without the table's columns: the labels, a remark, line and picked
_CHANGED_ADVICE = "give the table as it was when suggest wrote this file, or undo the edit"

_DATE_OR_TIME = re.compile(
    r"(?i)(\d+([-/.]\w+[-/.]\d+|[-. ]+[a-z]{3}|:\d\d)|[a-z]{3}[- ]\d+)[\d :.apm]*"
)


def possible_numbers(cell: str) -> list[float]:
    """Return the numbers that a cell may mean, with a decimal point and with a decimal comma."""
    return [value for mark in OTHER_MARK if abs(value := read_cell(cell, mark)[0]) < LARGEST]


def _rounding(cell: str, value: float) -> float:
    """Return how far a spreadsheet's rounding may have moved the value in a cell.

    That is half of the last digit shown, plus the error in Excel's fifteenth digit.
    """
    last_digit_exponent = int(Decimal(f"{value:.15g}").normalize().as_tuple().exponent)
    if not re.search(r"\d[eE][-+]?\d", cell):
        decimals = re.search(r"[.,](\d\d?)$", cell)
        last_digit_exponent = min(
            last_digit_exponent, -len(decimals[1]) if decimals else 0
        )  # the zeros of 1500 and 5.0 count
    return 0.5 * 10.0**last_digit_exponent + 1e-14 * abs(value)


def _date_parts(cell: str) -> Counter[int]:
    """Count a date's numbers by their last two digits, as a spreadsheet may drop the century."""
    return Counter(int(number[-2:]) for number in re.findall(r"\d+", cell))


def is_same_cell(original: str, saved: str) -> bool:
    """Tell whether a cell is unchanged, apart from what saving it in a spreadsheet may do.

    Letter case, spacing, punctuation, rounding and the form of a date or a gap may differ.
    """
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


_ENCODING_OF_MARK = {
    BOM_UTF8: "utf-8",
    BOM_UTF16_LE: "utf-16",
}  # as Excel saves, whatever it opened


class Answer(NamedTuple):
    """One row of a filled-in file of suggestions."""

    row: int  # of the table's sheet
    label: str  # as typed, perhaps empty
    picked: str | None  # how suggest picked the row; None if the file does not say
    where: str  # for messages: "on line 3 of 1.csv"


def _added_column_name(name: str, table: Sheet) -> str:
    """Return the name for a column that suggest adds, prefixed until the table has none such."""
    while name in map(str.casefold, table.names):
        name = f"source {name}"
    return name


def write_suggestions(
    table: Sheet, names: Sequence[str], chosen: Iterable[int], picked: str
) -> bytes:
    """Return the CSV file of the chosen rows, with the named columns first.

    A name that the table lacks becomes an empty column. Two last columns give each row's line in
    the table, and how it was picked.
    """
    by_name = {column.name: column for column in reversed(table.columns)}
    columns = [by_name.get(name) or Column(name) for name in dict.fromkeys(names)]
    columns += [column for column in table.columns if column not in columns[: len(names)]]
    added = [_added_column_name(name, table) for name in ("line", "picked")]
    rows = [[column.name for column in columns] + added]
    for row in sorted(chosen):
        cells = [column[row] if column.blocks else "" for column in columns]
        rows.append([*cells, str(table.lines[row]), picked])
    delimiter = table.delimiter.replace(" ", ",")  # a spreadsheet does not split at spaces
    text = StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerows(map(guarded, cells) for cells in rows)
    mark = table.text.mark
    if lookup(table.text.encoding).name == "utf-8" and not text.getvalue().isascii():
        mark = BYTE_ORDER_MARK  # or Excel takes it for another encoding
    try:
        return (mark + text.getvalue()).encode(table.text.encoding)
    except UnicodeError:
        raise InputError(
            f"--target: the name cannot be written in {table.text.encoding}; "
            "choose another name, or save the table in UTF-8"
        ) from None


def _columns_by_name(sheet: Sheet) -> dict[str, Column]:
    """Map each column's name, in lower case, to the column. Repeated names are left out."""
    names = [column.name.lstrip("'").casefold() for column in sheet.columns]
    uses = Counter(names)
    return {
        name: column for name, column in zip(names, sheet.columns, strict=True) if uses[name] == 1
    }


def _shared_columns(saved: Sheet, table: Sheet, target: str) -> list[tuple[Column, Column]]:
    """Pair each of the table's columns with its copy in the saved file, except the labels."""
    originals, target_name = _columns_by_name(table), target.strip().casefold()
    copies = _columns_by_name(saved).items()
    return [
        (originals[name], copy)
        for name, copy in copies
        if name in originals and name != target_name
    ]


def _rows_in_table(saved: Sheet, table: Sheet) -> list[int | None]:
    """Return the table's row for each row of a saved file, or None, by its column of lines.

    A spreadsheet may have put a thousands mark into a line number.
    """
    if (name := _added_column_name("line", table)) not in map(str.casefold, saved.names):
        raise InputError(f"it has no column {quoted(name)}, as the file of suggest --out has")
    row_of_line: dict[float, int] = {line: row for row, line in enumerate(table.lines.tolist())}
    return [
        next((row_of_line[line] for line in possible_numbers(cell) if line in row_of_line), None)
        for cell in saved.find(name, name)
    ]


def _read_saved(path: Path, table: Sheet, target: str) -> Sheet:
    """Read a filled-in file, in the encoding of its byte order mark or else of the table.

    An error does not offer --encoding, since that option would change the table's too.
    """
    marked = (
        name for mark, name in _ENCODING_OF_MARK.items() if contents(path, 3).startswith(mark)
    )
    return Sheet(Text.of(path, next(marked, table.text.encoding)), target)


def _why_changed(original: str, saved: str) -> str:
    """Return the end of a message on a changed cell: its likely cause, and what to do."""
    garbled = r"[^!->@-~]"  # all but printable ASCII, and the ? that replaces an unknown character
    if original.isascii() or re.sub(garbled, "", original) != re.sub(garbled, "", saved):
        return f"so rows moved or changed; {_CHANGED_ADVICE}"
    return "so it was probably opened in another encoding; delete that column from this file"


def refuse_table_of_label(sheet: Sheet, target: str) -> None:
    """Refuse a table that `label` wrote as a source of labels, and say how to use corrections."""
    added = [name for name in NEW_COLUMNS if name in sheet.names]
    if "predicted" in added and len(added) > 1:
        raise InputError(
            "it is a table that label wrote, and corrections in 'predicted' are not read. "
            f"To use them, type each corrected class into the column {quoted(target)} of this "
            f"file, and delete its columns {', '.join(added)}. Then label this file in place "
            "of the original table, with the same options and another --out"
        )


def read_answers(path: Path, table: Sheet, target: str) -> Iterator[Answer]:
    """Yield the rows of a filled-in file of suggestions, with or without a label.

    Refuse the whole file if a row no longer matches the table's row on the line that it names.
    """
    with about(f"--labels {path}"):
        saved = _read_saved(path, table, target)
        if "predicted" not in table.names:  # or suggest has copied that column from the table
            refuse_table_of_label(saved, target)
        rows, labels = _rows_in_table(saved, table), saved.find(target, "--target")
        lines = saved.find(_added_column_name("line", table), "line")
        picked = _columns_by_name(saved).get(_added_column_name("picked", table))
        shared = _shared_columns(saved, table, target)
        if not any(labels):
            table.note("files of --labels that are not filled in yet", [path])
        if not picked:
            table.note(
                "files of --labels without the column picked, which marks random rows", [path]
            )
        if not shared:
            raise InputError(
                "it has none of the table's columns, so its rows cannot be checked; "
                "keep the columns that suggest wrote"
            )
        for saved_row, (row, label, line) in enumerate(zip(rows, labels, lines, strict=True)):
            if not (line or label):
                continue
            if row is None:
                raise InputError(
                    f"{saved.cell(lines, saved_row)} is where no row of the table starts, so rows "
                    f"moved or changed; {_CHANGED_ADVICE}"
                )
            for original, column in shared:
                if not is_same_cell(original[row], column[saved_row]):
                    raise InputError(
                        f"{saved.cell(column, saved_row)} is {quoted(original[row])} on line "
                        f"{table.lines[row]} of the table, "
                        + _why_changed(original[row], column[saved_row])
                    )
            where = f"on line {saved.lines[saved_row]} of {path}"
            yield Answer(row, label, folded(picked[saved_row]) if picked else None, where)


def with_answers(
    table: Sheet,
    rows: Indices,
    table_labels: Array,
    answers: Sequence[Answer],
    answer_labels: Array,
) -> Array:
    """Return the labels of these rows of the table, with the answers' labels merged in.

    answer_labels holds the label that each answer means, or None. Refuse two labels for one row.
    """
    labels = table_labels.copy()
    sources: dict[int, str] = {}
    for answer, label in zip(answers, answer_labels, strict=True):
        if label is None:
            continue
        if answer.row not in rows:
            raise InputError(
                f"the label {answer.where} is for a row that is skipped as not being data; "
                "delete that label"
            )
        index = int(np.searchsorted(rows, answer.row))
        line = table.lines[answer.row]
        if labels[index] not in (None, label):
            first = f"{quoted(labels[index])} {sources.get(index, f'on line {line}')}"
            raise InputError(
                f"the row on line {line} has two labels: {first} and {quoted(label)} "
                f"{answer.where}; keep one"
            )
        labels[index], sources[index] = label, answer.where
    return labels


def _may_hold_labels(path: Path, table: Sheet) -> bool:
    """Guess from a file's name and first bytes whether it is a file of suggestions.

    The file need not be readable. A copy of the table, or a result of `label`, does not count.
    """
    start, table_start = (
        data.replace(b"\0", b"").removeprefix(BOM_UTF8)  # UTF-16 has those zeros
        for data in (contents(path, START_BYTES), table.text.data[:START_BYTES])
    )
    if not start or start == table_start:
        return False
    if re.search(rb'(?i)predicted"?[,;|\t ]"?probability', start):  # a result of label
        return False
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS or (path.stem.isdecimal() and suffix == ".csv"):
        return True
    return bool(re.search(rb'(?im)(^|[,;|\t"]) *(source )*(line|picked) *[,;|\t"\r\n]', start))


def _belongs_to_table(path: Path, table: Sheet, target: str) -> bool | None:
    """Tell whether a file of suggestions has a row of this table, or labels that may be for it.

    Return False if it shares columns with the table but has neither, and None if it is for another
    table.
    """
    with about(f"--labels {path}"):
        if path.suffix.lower() in WORKBOOKS:
            raise InputError(
                "a workbook is not read; save its labels as CSV, and move it out of the folder"
            )
        saved = _read_saved(path, table, target)
        labels = _columns_by_name(saved).get(target.strip().casefold())
        if not (shared := _shared_columns(saved, table, target)):
            is_bare = len(saved.names) <= BARE_COLUMNS
            return True if labels and any(labels) and is_bare else None
        if labels is None or any(labels):
            return True
        return any(
            row is not None
            and all(is_same_cell(original[row], copy[saved_row]) for original, copy in shared)
            for saved_row, row in enumerate(_rows_in_table(saved, table))
        )


def label_files(path: Path, table: Sheet, target: str) -> list[Path]:
    """Return the files that a --labels path means: itself, or a folder's files for this table."""
    if not path.is_dir():
        return [path]
    # A spreadsheet keeps such a hidden file beside one that it has open.
    files = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
    belongs = {
        file: _belongs_to_table(file, table, target)
        for file in files
        if _may_hold_labels(file, table)
    }
    chosen = [file for file in belongs if belongs[file]]
    if not chosen:  # the table has probably changed, and reading these files will say so
        chosen = [file for file in belongs if belongs[file] is False]
    if chosen:
        table.note(f"files of labels in {path}", [file.name for file in chosen])
    if others := [file.name for file in files if file not in chosen]:
        table.note(f"skipped in {path}, since suggest did not write them for this table", others)
    return chosen


def is_untouched(path: Path, table: Sheet) -> bool:
    """Tell whether the file is as suggest wrote it for this table, apart from its line ends."""
    try:
        saved = Sheet(Text.of(path, table.text.encoding), _added_column_name("line", table))
        rows = [row for row in _rows_in_table(saved, table) if row is not None]
        names = [name.lstrip("'") for name in saved.names[:-2]]  # without line and picked
        picked = saved.columns[-1][0]
        written = write_suggestions(table, names, rows, picked)
        digests = map(content_digest, (written, written.removeprefix(BOM_UTF8)))
        return picked in PICKED and content_digest(saved.text.data) in digests
    except InputError:
        return False
