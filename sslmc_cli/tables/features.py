"""The features of a sheet, in the rows that are data."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.ambiguity import check_cells, note_gap_codes
from sslmc_cli.tables.categories import read_category
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.embeddings import embedding_columns
from sslmc_cli.tables.numbers import Numbers, decimal_marks, read_measurements
from sslmc_cli.tables.reading import Reading
from sslmc_cli.tables.roles import is_text, reason_to_leave_out
from sslmc_cli.tables.rows import refuse_further_headers, rows_with_features
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.summaries import Summaries


class Features(NamedTuple):
    X: Array  # [data row, axis], NaN where empty
    names: list[str]  # [axis]
    is_data: Array  # [row of the sheet]
    decimal: str
    shares_scale: bool  # as the axes of embeddings do


def _kept(sheet: Sheet, numeric: list[Numbers], rows: Array, reading: Reading) -> list[Numbers]:
    """The others are named in a note, or refused if the user chose them."""
    kept = []
    for numbers in numeric:
        name = numbers.column.name
        reason = reason_to_leave_out(numbers, rows, sheet.names, chosen=bool(reading.features))
        if not reason:
            kept.append(numbers)
        elif reading.features:
            raise InputError(f"{reading.option('features')}: column {quoted(name)} is {reason}")
        else:
            sheet.note(f"left out ({reason})", [name])
    if reading.features or not (embedding := embedding_columns(kept)):
        return kept
    sheet.note("left out (beside embeddings)", [n.column.name for n in kept if n not in embedding])
    return embedding


def read_features(
    sheet: Sheet, reading: Reading, skip: Collection[Column], clusters: Sequence[Column]
) -> Features:
    """Never from the columns in skip. A row with a cluster is data even without a feature."""
    option = reading.option("features")
    chosen = dict.fromkeys(sheet.find(name, option) for name in reading.features or ())
    columns = [column for column in chosen or sheet.columns if column not in skip]
    marks, decimal = decimal_marks(columns, sheet.delimiter, reading.decimal)
    sheet.note("left out (ignored, or used otherwise)", [own.name for own in chosen if own in skip])

    # The numbers are read into one table, which then shrinks to X, so that they are held once.
    table = np.empty((len(sheet.lines), len(columns)), order="F")
    numeric: list[Numbers] = []
    categories = []
    for column, mark in zip(columns, marks, strict=True):
        numbers = read_measurements(column, mark, table[:, len(numeric)], reading.missing)
        if not is_text(numbers):
            numeric.append(numbers)
        elif chosen:
            categories.append(column.without(reading.missing))
        else:
            sheet.note("left out (text)", [column.name])

    summaries = Summaries(sheet, [own for own in sheet.columns if own not in skip], numeric).find()
    is_data = sheet.pass_over(summaries, "that sum up other rows")
    kept = _kept(sheet, numeric, is_data, reading)
    if not kept and not categories:
        raise InputError(
            f"no column of numbers is left to use as a feature; {option} takes text columns as "
            "categories" + reading.hint(", and --embeddings takes a file of embedded texts")
        )
    has_features = rows_with_features(sheet, numeric, kept, [*categories, *clusters])
    is_data &= sheet.pass_over(np.flatnonzero(is_data & ~has_features), "with no features")
    if not kept:
        refuse_further_headers(sheet, [*categories, *skip], np.flatnonzero(is_data))

    X, names = table[: is_data.sum(), : len(kept)], [numbers.column.name for numbers in kept]
    shares_scale = not categories and embedding_columns(kept) == kept
    for place, numbers in enumerate(kept):
        check_cells(sheet, numbers, is_data, reading)
        X[:, place] = numbers.values[is_data]
    sheet.note("used", [f"{listed(names, 3)}, as embeddings"] if shares_scale else names)
    note_gap_codes(sheet, X, names, reading)
    with about(option):
        axes = [axis for own in categories for axis in read_category(sheet, own, is_data)]
    if axes:
        X = np.column_stack([X, *(values for _, values in axes)])
    return Features(X, names + [name for name, _ in axes], is_data, decimal, shares_scale)
