"""The features of a sheet: which columns are none, and the others in the rows that are data."""

import re
import shlex
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.ambiguity import check_cells, note_gap_codes
from sslmc_cli.tables.embeddings import embedding_columns, holds_lists
from sslmc_cli.tables.labels import read_category
from sslmc_cli.tables.numbers import Numbers, decimal_marks, read_measurements
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.rows import Summaries, refuse_further_headers, rows_with_features
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import Column

_DATES = {"year", "month", "day", "date", "timestamp"}

_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.\-])?(id|uid|uuid)|id[ _.\-].*|#|unnamed: [\d.]+|column 1|\.\.\.1)|.*[a-z]I[Dd]"
)
_PERHAPS_IDENTIFIER = re.compile(r"(?i).*(id|no\.?|nr\.?|num|number|index|idx|key|code)|row.*")


def is_text(numbers: Numbers) -> bool:
    """Mostly words, or codes such as 6A and 8B, whose letters are no unit."""
    is_read = ~np.isnan(numbers.values)
    readable = numbers.values[is_read]
    counts = [count for unit, count in numbers.units(is_read).items() if unit[:1].isalpha()]
    has_codes = sum(counts) - max(counts, default=0) > len(readable) / 10
    codes = sum(counts) if has_codes else 0
    if numbers.is_text().sum() + codes <= len(readable) - codes:
        return False
    # Among varied numbers, <0.5 or a few words such as ND stand for measurements, however often.
    words = {cell for cell in compress(numbers.column, numbers.is_text()) if cell[0] not in "<>≤≥"}
    return has_codes or len(np.unique(readable)) <= 2 * len(words)


def _identifies_rows(name: str, values: Array, names: Sequence[str]) -> bool:
    """Whole numbers that count the rows. A name that hints at it lets less evidence do."""
    if np.any(values % 1):
        return False
    if _IDENTIFIER.fullmatch(name):
        return True
    if len(values) < 10:
        return False
    is_from_r = name == names[0] == "X" and "Y" not in names  # its name for the rows' names
    is_hinted = is_from_r or bool(_PERHAPS_IDENTIFIER.fullmatch(name))
    steps, gaps = np.diff(values), np.diff(np.sort(values))
    if gaps.all():
        in_order = np.all(steps > 0) and np.mean(gaps == gaps.min()) > 0.5
        return bool(is_hinted or in_order or np.all(gaps == gaps[0]))
    if is_hinted and values.max() > 1:
        steps = steps[steps != 0]  # it may count groups of rows, as 1, 1, 2, 2
    return bool(np.mean(steps == 1) > 0.75)  # it may start again


def reason_to_leave_out(
    numbers: Numbers, rows: Array, names: Sequence[str], *, chosen: bool
) -> str | None:
    """rows is a mask of those that may be data, and names are those of all the columns."""
    name, values = numbers.column.name, numbers.values[rows & ~np.isnan(numbers.values)]
    if not len(values) or np.ptp(values) == 0:
        return "constant" if len(values) else "empty"
    if chosen:
        return None
    if len(values) + numbers.is_text().sum() < rows.sum() / 4:  # perhaps labels; little help
        return "mostly empty"
    if _identifies_rows(name, values, names):
        return "identifier"
    return "date" if name.lower() in _DATES else None


class Features(NamedTuple):
    X: Array  # [data row, axis], NaN where empty
    names: list[str]  # [axis]
    is_data: Array  # [row of the sheet]
    decimal: str
    shares_scale: bool  # as the axes of embeddings do


def _kept(
    sheet: Sheet, numeric: list[Numbers], rows: Array, read_options: ReadOptions
) -> list[Numbers]:
    """The others are named in a note, or refused if the user chose them."""
    kept = []
    for numbers in numeric:
        name = numbers.column.name
        reason = reason_to_leave_out(numbers, rows, sheet.names, chosen=bool(read_options.features))
        if not reason:
            kept.append(numbers)
        elif read_options.features:
            raise InputError(
                f"{read_options.option('features')}: column {quoted(name)} is {reason}"
            )
        else:
            sheet.note(f"left out ({reason})", [name])
    if read_options.features or not (embedding := embedding_columns(kept)):
        return kept
    sheet.note("left out (beside embeddings)", [n.column.name for n in kept if n not in embedding])
    return embedding


def read_features(
    sheet: Sheet, read_options: ReadOptions, skip: Collection[Column], clusters: Sequence[Column]
) -> Features:
    """Never from the columns in skip. A row with a cluster is data even without a feature."""
    option = read_options.option("features")
    chosen = dict.fromkeys(sheet.find(name, option) for name in read_options.features or ())
    columns = [column for column in chosen or sheet.columns if column not in skip]
    marks, decimal = decimal_marks(columns, sheet.delimiter, read_options.decimal)
    sheet.note("left out (ignored, or used otherwise)", [own.name for own in chosen if own in skip])

    # The numbers are read into one table, which then shrinks to X, so that they are held once.
    table = np.empty((len(sheet.lines), len(columns)), order="F")
    numeric: list[Numbers] = []
    categories = []
    for column, mark in zip(columns, marks, strict=True):
        numbers = read_measurements(column, mark, table[:, len(numeric)], read_options.missing)
        if not is_text(numbers):
            numeric.append(numbers)
        elif holds_lists(column):
            hint = read_options.hint(f"; use them with --embeddings {shlex.quote(column.name)}")
            sheet.note(f"left out (lists of numbers{hint})", [column.name])
        elif chosen:
            categories.append(column.without(read_options.missing))
        else:
            sheet.note("left out (text)", [column.name])

    summaries = Summaries(sheet, [own for own in sheet.columns if own not in skip], numeric).find()
    is_data = sheet.pass_over(summaries, "that sum up other rows")
    kept = _kept(sheet, numeric, is_data, read_options)
    if not kept and not categories:
        raise InputError(
            f"no column of numbers is left to use as a feature; {option} takes text columns as "
            "categories"
            + read_options.hint(", and --embeddings takes a file, or a column, of embedded texts")
        )
    has_features = rows_with_features(sheet, numeric, kept, [*categories, *clusters])
    is_data &= sheet.pass_over(np.flatnonzero(is_data & ~has_features), "with no features")
    if not kept:
        refuse_further_headers(sheet, [*categories, *skip], np.flatnonzero(is_data))

    X, names = table[: is_data.sum(), : len(kept)], [numbers.column.name for numbers in kept]
    shares_scale = not categories and embedding_columns(kept) == kept
    for place, numbers in enumerate(kept):
        check_cells(sheet, numbers, is_data, read_options)
        X[:, place] = numbers.values[is_data]
    sheet.note("used", [f"{listed(names, 3)}, as embeddings"] if shares_scale else names)
    note_gap_codes(sheet, X, names, read_options)
    with about(option):
        axes = [axis for own in categories for axis in read_category(sheet, own, is_data)]
    if axes:
        X = np.column_stack([X, *(values for _, values in axes)])
    return Features(X, names + [name for name, _ in axes], is_data, decimal, shares_scale)
