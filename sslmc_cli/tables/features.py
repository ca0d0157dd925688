"""Which columns of a sheet are features, and their values in the rows that are data."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables import doubts
from sslmc_cli.tables.categories import NO_CATEGORY, is_filled, read_categories
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.numbers import TEXT, Numbers, decimal_marks, read_numbers
from sslmc_cli.tables.rows import any_number, any_text, refuse_rows_of_text, summary_rows
from sslmc_cli.tables.sheet import Sheet

LARGEST = 1e100  # its square, summed over the rows, must be finite
_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.\-])?(id|uid|uuid)|id[ _.\-].*|#|unnamed: [\d.]+|column 1|\.\.\.1)|.*[a-z]I[Dd]"
)
# These names mark an identifier only if no two rows share a value, or if it counts in runs.
_PERHAPS_IDENTIFIER = re.compile(r"(?i).*(id|no\.?|nr\.?|num|number|index|idx|key|code)|row.*")
_INDEX = re.compile(r"(?i:index|idx|level_0|row.*|no\.?|nr\.?)|X")
_DATES = {"year", "month", "day", "date", "timestamp"}


@dataclass
class Features:
    X: Array  # [data row, feature], NaN where empty
    is_data: Array  # [row of the sheet]
    decimal: str
    summaries: list[int]  # rows of the sheet
    used: list[str] = field(default_factory=list)
    empty_cells: int = 0
    # Column names: by the reason, by how they were read, and by a value that may be a gap.
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unusual: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    gap_codes: dict[float, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def _identifies_rows(name: str, values: Array) -> bool:
    """By its name, or because it counts: whole numbers, all different, mostly one step apart."""
    if np.any(values % 1):
        return False
    if _IDENTIFIER.fullmatch(name):
        return True
    if len(values) < 10:
        return False
    steps = np.diff(np.sort(values))
    if not steps.all():  # as in tables that were joined end to end
        return bool(_INDEX.fullmatch(name) and np.mean(np.diff(values) == 1) > 0.75)
    in_order = np.all(np.diff(values) > 0) and np.mean(steps == steps.min()) > 0.5
    return bool(_PERHAPS_IDENTIFIER.fullmatch(name) or in_order or np.all(steps == steps[0]))


def _reason_to_leave_out(name: str, values: Array, *, chosen: bool) -> str | None:
    numbers = values[~np.isnan(values)]
    if not len(numbers) or np.ptp(numbers) == 0:
        return "constant" if len(numbers) else "empty"
    if chosen:
        return None
    if len(numbers) < len(values) / 4:  # perhaps labels, and in any case little help
        return "mostly empty"
    if _identifies_rows(name, numbers):
        return "identifier"
    return "date" if name.lower() in _DATES else None


def _is_text(numbers: Numbers) -> bool:
    """Mostly words, or codes such as 6A and 8B, whose letters are no unit."""
    counts: Counter[str] = Counter()
    for form, count in zip(numbers.forms, np.bincount(numbers.form_of), strict=False):
        if form.unit[:1].isalpha():
            counts[form.unit] += count
    readable = np.count_nonzero(~np.isnan(numbers.values))
    codes = (
        counts.total() if counts.total() - max(counts.values(), default=0) > readable / 10 else 0
    )
    return numbers.is_text().sum() + codes > readable - codes


def _usable(numbers: Numbers, gaps: Collection[float]) -> Numbers:
    """With the user's codes for a gap emptied, and with infinity as text."""
    values = numbers.values
    values[np.isin(values, list(gaps))] = np.nan
    if not (huge := np.abs(values) >= LARGEST).any():
        return numbers
    values[huge] = np.nan
    form_of = np.where(huge, len(numbers.forms), numbers.form_of.astype(np.int32))
    return Numbers(values, [*numbers.forms, TEXT], form_of)


def _read_columns(
    marks: Mapping[Column, str | None], table: Array, gaps: Collection[float]
) -> tuple[dict[Column, Numbers], dict[Column, str]]:
    """The columns of numbers, whose values fill the table from the left; and what the rest are."""
    numeric: dict[Column, Numbers] = {}
    others: dict[Column, str] = {}
    for column, mark in marks.items():
        numbers = _usable(read_numbers(column, mark, table[:, len(numeric)]), gaps)
        if _is_text(numbers):
            others[column] = "text"
        elif np.isnan(numbers.values).all():
            others[column] = "empty"
        else:
            numeric[column] = numbers
    return numeric, others


def _rows_with_features(kept: Collection[Numbers], texts: Sequence[Column], rows: int) -> Array:
    """A category alone makes a row data, unless it has words in place of its numbers."""
    found = any_number(kept, rows)
    for column in texts:
        found |= is_filled(column) & ~any_text(kept, rows)
    return found


def read_features(
    sheet: Sheet,
    *,
    skip: Collection[int | None],
    only: Sequence[int],
    decimal: str | None,
    gaps: Collection[float],
) -> Features:
    """Of the columns in only, if any are given; never of those in skip."""
    unskipped = [column for place, column in enumerate(sheet.columns) if place not in skip]
    columns = (
        [sheet.columns[n] for n in dict.fromkeys(only) if n not in skip] if only else unskipped
    )
    found_marks, usual = decimal_marks(columns, sheet.delimiter, decimal)
    marks, rows = dict(zip(columns, found_marks, strict=True)), len(sheet.lines)

    # The numbers are read into one table, which then shrinks to X, so that they are held once.
    table = np.empty((rows, len(columns)), order="F")
    numeric, reasons = _read_columns(marks, table, gaps)
    texts = [column for column, kind in reasons.items() if only and kind == "text"]
    reasons = {column: kind for column, kind in reasons.items() if column not in texts}

    has_numbers = any_number(numeric.values(), rows)
    summaries = summary_rows(sheet, unskipped, numeric, has_numbers)
    is_data = np.ones(rows, bool)
    is_data[summaries] = False
    for column, numbers in numeric.items():
        if reason := _reason_to_leave_out(column.name, numbers.values[is_data], chosen=bool(only)):
            reasons[column] = reason
    kept = {column: numbers for column, numbers in numeric.items() if column not in reasons}
    if only and reasons:
        column, reason = next(iter(reasons.items()))
        raise InputError(f"--features: column {quoted(column.name)} is {reason}")
    if not kept and not texts:
        hint = "; --features takes text columns as categories" if "text" in reasons.values() else ""
        raise InputError(f"no column of numbers is left to use as a feature{hint}")

    has_features = _rows_with_features(kept.values(), texts, rows)
    refuse_rows_of_text(sheet, kept, has_features, has_numbers)
    is_data &= has_features

    features = Features(table[: is_data.sum(), : len(kept)], is_data, usual, summaries)
    for column in columns:
        if reason := reasons.get(column):
            features.left_out[reason].append(column.name)
    for place, (column, numbers) in enumerate(kept.items()):
        _check(sheet, column, numbers, is_data)
        if not decimal:
            doubts.refuse_doubtful_thousands(sheet, column, numbers, marks[column], is_data)
        features.X[:, place] = numbers.values[is_data]
        _record(features, column.name, numbers, features.X[:, place])
    if texts:
        _add_categories(features, sheet, texts)
    return features


def _check(sheet: Sheet, column: Column, numbers: Numbers, is_data: Array) -> None:
    if (is_text := is_data & numbers.is_text()).any():
        raise InputError(
            f"{sheet.cell(column, int(is_text.argmax()))} is no number; "
            "mend it, empty it, or --ignore the column"
        )
    doubts.refuse_mixed_units(sheet, column, numbers, is_data)


def _record(features: Features, name: str, numbers: Numbers, values: Array) -> None:
    features.used.append(name)
    features.empty_cells += int(np.isnan(values).sum())
    for way in dict.fromkeys(doubts.unusual_readings(numbers, features.is_data)):
        features.unusual[way].append(name)
    for code, cells in doubts.gap_codes(values):
        features.gap_codes[code][name] = cells


def _add_categories(features: Features, sheet: Sheet, columns: Sequence[Column]) -> None:
    found = [read_categories(column, features.is_data, sheet.lines) for column in columns]
    rows, start = features.X.shape
    X = np.empty((rows, start + sum(categories.width for categories in found)), order="F")
    X[:, :start] = features.X
    for column, categories in zip(columns, found, strict=True):
        categories.fill(X[:, start : (start := start + categories.width)])
        features.used.append(f"{column.name} ({len(categories.names)} categories)")
        features.empty_cells += int(np.sum(categories.codes < 0))
        for word in sorted({cell for cell in column if cell and cell.lower() in NO_CATEGORY}):
            features.unusual[f"with {word} as a gap, and not as a category"].append(column.name)
    features.X = X
