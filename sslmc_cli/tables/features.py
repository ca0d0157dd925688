"""The features of a sheet, in the rows that are data."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables import ambiguity, roles
from sslmc_cli.tables.categories import is_gap, read_category
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.embeddings import embedding_columns
from sslmc_cli.tables.numbers import (
    ERROR_VALUE,
    LARGEST,
    TEXT,
    Numbers,
    any_number,
    any_text,
    decimal_marks,
    number_in,
    read_numbers,
)
from sslmc_cli.tables.reading import Reading
from sslmc_cli.tables.rows import Summaries, refuse_further_headers, refuse_rows_of_text
from sslmc_cli.tables.sheet import Sheet


@dataclass
class Features:
    X: Array  # [data row, axis], NaN where empty
    names: list[str]  # [axis]
    is_data: Array  # [row of the sheet]
    decimal: str
    notes: list[str] = field(default_factory=list)
    summaries: list[int] = field(default_factory=list)  # rows of the sheet
    shares_scale: bool = False  # the axes are those of embeddings


def _numbers(column: Column, mark: str | None, values: Array, missing: Sequence[str]) -> Numbers:
    """With error values and the user's marks for a gap emptied, and with infinity as text."""
    gaps = {cell: number_in(cell) for cell in missing}
    words = {cell for cell, number in gaps.items() if number is None}
    words |= {cell for _, cell in column.matches(ERROR_VALUE)}
    numbers = read_numbers(column.without(words), mark, values)
    values[np.isin(values, [number for number in gaps.values() if number is not None])] = np.nan
    if not (huge := np.abs(values) >= LARGEST).any():
        return numbers
    values[huge] = np.nan
    form_of = np.where(huge, len(numbers.forms), numbers.form_of.astype(np.int32))
    return replace(numbers, forms=[*numbers.forms, TEXT], form_of=form_of)


def _rows_of_data(
    sheet: Sheet, kept: Mapping[Column, Numbers], named: Sequence[Column], has_numbers: Array
) -> Array:
    """A category or a cluster alone makes a row data, unless it has words for its numbers."""
    rows = len(sheet.lines)
    found, has_words = any_number(kept.values(), rows), any_text(kept.values(), rows)
    for column in named:
        found |= ~np.fromiter(map(is_gap, column), bool) & ~has_words
    refuse_rows_of_text(sheet, kept, has_words & ~found, found, has_numbers)
    return found


def read_features(sheet: Sheet, reading: Reading, skip: Collection[Column]) -> Features:
    """Never from the columns in skip."""
    option, rows = reading.option("features"), len(sheet.lines)
    chosen = dict.fromkeys(sheet.find(name, option) for name in reading.features or ())
    columns = [column for column in chosen or sheet.columns if column not in skip]
    marks, decimal = decimal_marks(columns, sheet.delimiter, reading.decimal)

    # The numbers are read into one table, which then shrinks to X, so that they are held once.
    table = np.empty((rows, len(columns)), order="F")
    numeric: dict[Column, Numbers] = {}
    categories, left_out = [], {}
    for column, mark in zip(columns, marks, strict=True):
        numbers = _numbers(column, mark, table[:, len(numeric)], reading.missing)
        if not roles.is_text(column, numbers):
            numeric[column] = numbers
        elif chosen:
            categories.append(column.without(reading.missing))
        else:
            left_out[column] = "text"

    summaries = Summaries(sheet, [c for c in sheet.columns if c not in skip], numeric).find()
    is_data = ~np.isin(np.arange(rows), summaries)
    for column, numbers in numeric.items():
        name, names = column.name, sheet.names
        if reason := roles.reason_to_leave_out(name, numbers, is_data, names, chosen=bool(chosen)):
            if chosen:
                raise InputError(f"{option}: column {quoted(name)} is {reason}")
            left_out[column] = reason
    kept = {column: numbers for column, numbers in numeric.items() if column not in left_out}
    if (embedding := embedding_columns(kept)) and not chosen:
        left_out |= {column: "beside embeddings" for column in kept if column not in embedding}
        kept = {column: numbers for column, numbers in kept.items() if column in embedding}
    if not kept and not categories:
        hint = f"; {option} takes text columns as categories" if "text" in left_out.values() else ""
        raise InputError(f"no column of numbers is left to use as a feature{hint}")

    clusters = [sheet.find(name, reading.option("clusters")) for name in reading.clusters]
    has_numbers = any_number(numeric.values(), rows)
    is_data &= _rows_of_data(sheet, kept, [*categories, *clusters], has_numbers)
    if not kept:
        refuse_further_headers(sheet, [*categories, *skip], np.flatnonzero(is_data))

    notes = list(_checked(sheet, kept, is_data, reading))
    X = table[: is_data.sum(), : len(kept)]
    for place, numbers in enumerate(kept.values()):
        X[:, place] = numbers.values[is_data]
    features = Features(X, [column.name for column in kept], is_data, decimal, notes, summaries)
    with about(option):
        used = [column.name for column in kept] + _add_categories(features, sheet, categories)
    left_out |= {c: "ignored, or used otherwise" for c in chosen if c in skip}
    features.shares_scale = len(embedding) == len(used)
    summary = f"{listed(used, 3)}, as embeddings on one scale" if features.shares_scale else ""
    notes[:0] = [f"used: {summary or listed(used)}", *_of_left_out(left_out, reading)]
    return features


def _checked(
    sheet: Sheet, kept: Mapping[Column, Numbers], is_data: Array, reading: Reading
) -> Iterator[str]:
    """Refuses the cells that are unclear, and yields notes on those that are unusual."""
    unusual = defaultdict(list)
    codes: dict[float, Counter[str]] = defaultdict(Counter)
    for column, numbers in kept.items():
        if (is_text := is_data & numbers.is_text()).any():
            raise InputError(
                f"{sheet.cell(column, int(is_text.argmax()))} is no number; mend it, empty it, "
                + (
                    reading.hint("give it as --missing, or --ignore the column")
                    or "or set features"
                )
            )
        ambiguity.refuse_mixed_units(sheet, column, numbers, is_data)
        ambiguity.refuse_unclear_thousands(sheet, column, numbers, is_data, reading)
        for way in dict.fromkeys(ambiguity.unusual_readings(numbers, is_data)):
            unusual[way].append(column.name)
        for code, count in ambiguity.gap_codes(numbers.values[is_data]):
            codes[code][column.name] = count
    for way, names in unusual.items():
        yield f"read {way}: {listed(names)}"
    for code, cells in list(codes.items())[:5]:
        yield (
            f"{code:.15g} stands apart from the other values, in {cells.total():,} cells of "
            f"{listed(list(cells), 10)}, and is used as a number; if it marks a gap, "
            f"{reading.hint(f'give --missing={code:.15g}, or ')}empty those cells"
        )


def _add_categories(features: Features, sheet: Sheet, columns: Sequence[Column]) -> list[str]:
    """An axis of 0 and 1 for each value of each column. Returns what to call the columns."""
    axes, used = [], []
    for column in columns:
        names, codes = read_category(column, features.is_data, sheet.lines)
        used.append(f"{column.name} ({len(names)} categories)")
        for place, name in enumerate(names[:1] if len(names) == 2 else names):  # one says it all
            axes.append((codes, place))
            features.names.append(f"{column.name}={name}")
        for word in sorted(filter(is_gap, set(column) - {""})):
            features.notes.append(
                f"read with {word} as a gap, and not as a category: {column.name}"
            )
    if axes:
        rows, start = features.X.shape
        X = np.empty((rows, start + len(axes)), order="F")
        X[:, :start], features.X = features.X, X
        for axis, (codes, place) in enumerate(axes, start):
            X[:, axis] = np.where(codes < 0, np.nan, codes == place)
    return used


def _of_left_out(left_out: Mapping[Column, str], reading: Reading) -> Iterator[str]:
    for reason in (reasons := dict.fromkeys(left_out.values())):
        yield f"left out ({reason}): {listed([c.name for c in left_out if left_out[c] == reason])}"
    option = reading.option("features")
    if reasons.keys() & {"text", "identifier", "date", "mostly empty", "beside embeddings"}:
        category = f"; text in {option} is a category" if "text" in reasons else ""
        yield f"choose other columns with {option}{reading.hint(' or --ignore')}{category}"
