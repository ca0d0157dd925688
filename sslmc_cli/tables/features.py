"""Choose the columns of a table that are features, and read them in the rows that are data."""

import re
import shlex
from collections.abc import Collection, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.tables.ambiguity import check_cells, refuse_gap_codes
from sslmc_cli.tables.cell_numbers import (
    Numbers,
    any_number,
    decimal_marks,
    number_in,
    read_measurements,
)
from sslmc_cli.tables.columns import MAX_VALUES, Column, NamedColumns, check_size
from sslmc_cli.tables.embeddings import FEWEST_NAMED, embedding_columns, holds_lists
from sslmc_cli.tables.labels import (
    MAX_CATEGORIES,
    axis_count,
    constant_reason,
    is_gap,
    read_category,
    read_names,
)
from sslmc_cli.tables.options import TEST_SHARE_HINT, ReadOptions
from sslmc_cli.tables.rows import Summaries, refuse_further_headers, rows_with_features
from sslmc_cli.tables.text_features import MOST_VALUES, as_category, with_few_values

_DATES = {"year", "month", "day", "date", "timestamp"}
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid)([\W_].*)?)|.*[a-z]I[Dd]([A-Z\W_].*)?|(id|ID)[A-Z][a-z].*"
)
# What pandas, R and spreadsheets call the column of row numbers, which had no name.
_NAMELESS = re.compile(r"(?i)#|unnamed: [\d.]+|column 1|\.\.\.1")
_NUMBERING = re.compile(r"(?i).*(no\.?|nr\.?|num|number|index|idx|key|code)|row.*")
# A column that is left out for one of these reasons is hidden from a user's estimator too.
EXCLUDED = ("identifier", "date", "mostly empty", "empty")
LEAST_FILLED_SHARE = 0.25  # of the rows; a column with less is mostly empty
FEWEST_COUNTED = 10  # values, to show that a column counts the rows
# Shares of the steps from row to row that equal 1, in a column that counts the rows.
STEPS_WITH_LOST_ROWS, STEPS_WITH_RESTARTS = 0.5, 0.75
EMBEDDING_SAMPLE_ROWS = 100
MOST_NAMES_TO_IGNORE = 20  # in a message's advice


class NoFeaturesError(InputError):
    """No column of the table can be used as a feature."""


def is_text(numbers: Numbers) -> bool:
    """Tell whether a column holds mostly words, or codes such as 6A and 8B, and not numbers."""
    # A lone minus sign is 0 among numbers, but does not show that a column holds numbers.
    is_minus = numbers.where(lambda form: form.accounting and not form.unit) & (numbers.values == 0)
    is_read = ~np.isnan(numbers.values) & ~is_minus
    readable = numbers.values[is_read]
    unit_counts = [count for unit, count in numbers.units(is_read).items() if unit[:1].isalpha()]
    # Letters after a number are a code, and no unit, if over a tenth differ from the commonest.
    has_codes = sum(unit_counts) - max(unit_counts, default=0) > len(readable) / 10
    code_count = sum(unit_counts) if has_codes else 0
    if numbers.is_text().sum() + code_count <= len(readable) - code_count:
        return False
    # Among varied numbers, <0.5 or a few words such as ND stand for measurements, however often.
    words = {cell for cell in compress(numbers.column, numbers.is_text()) if cell[0] not in "<>≤≥"}
    return has_codes or len(np.unique(readable)) <= 2 * len(words)


def _identifies_rows(name: str, values: Array, names: Sequence[str]) -> bool:
    """Tell whether a column of whole numbers is named as an identifier, or counts the rows.

    names are those of all the table's columns.
    """
    if np.any(values % 1):
        return False
    if _ID.fullmatch(name) or _NAMELESS.fullmatch(name):
        return True
    if len(values) < FEWEST_COUNTED:
        return False
    steps, sorted_steps = np.diff(values), np.diff(np.sort(values))
    if sorted_steps.all():  # no value comes twice
        is_from_r = name == names[0] == "X" and "Y" not in names  # R's name for row numbers
        has_lost_rows = np.all(steps > 0) and np.mean(steps == 1) > STEPS_WITH_LOST_ROWS
        return bool(is_from_r or has_lost_rows or np.all(sorted_steps == 1))
    if _NUMBERING.fullmatch(name) and values.max() > 1:
        steps = steps[steps != 0]  # it may count groups of rows, as 1, 1, 2, 2
    return bool(np.mean(steps == 1) > STEPS_WITH_RESTARTS)


def reason_to_leave_out(
    numbers: Numbers, rows: Array, names: Sequence[str], *, chosen: bool, is_input: bool = False
) -> str | None:
    """Return why a numeric column is no feature, or None if it is one.

    rows is a mask of those that may be data, and names are those of all the columns. A column
    that the file marks as an input is left out only if no two of its values differ.
    """
    name, values = numbers.column.name, numbers.values[rows & ~np.isnan(numbers.values)]
    if not len(values):
        return "empty"
    if chosen:
        return None
    if np.ptp(values) == 0:
        return "constant" if len(values) == rows.sum() else "mostly empty"
    if is_input:
        return None
    # A mostly empty column helps little, and may hold labels.
    if len(values) + numbers.is_text().sum() < LEAST_FILLED_SHARE * rows.sum():
        return "mostly empty"
    if _identifies_rows(name, values, names):
        return "identifier"
    return "date" if name.lower() in _DATES else None


class Features(NamedTuple):
    """A table's features as numbers. A text column has an axis for each of its values."""

    X: Array  # [data row, axis], NaN where empty
    names: list[str]  # [axis]
    is_data: Array  # [row of the sheet]
    decimal: str
    shares_scale: bool  # as the axes of embeddings do
    column_of_axis: Indices | None = None  # [axis]: equal for the axes of one text column


def _usable_columns(
    sheet: NamedColumns, numeric: list[Numbers], rows: Array, option: str, *, is_chosen: bool
) -> list[Numbers]:
    """Return the numeric columns that are usable as features.

    Each other column is named in a note, or refused if the user chose it.
    """
    kept = []
    for numbers in numeric:
        name = numbers.column.name
        is_kept = is_chosen or not sheet.has_names
        is_input = numbers.column in sheet.inputs
        reason = reason_to_leave_out(numbers, rows, sheet.names, chosen=is_kept, is_input=is_input)
        if not reason:
            kept.append(numbers)
        elif is_chosen:
            raise InputError(f"{option}: column {quoted(name)} is {reason}")
        else:
            sheet.note(f"left out ({reason})", [name])
    varies = (np.nanmin(numbers.values[rows]) < np.nanmax(numbers.values[rows]) for numbers in kept)
    if is_chosen and kept and not any(varies):
        raise InputError(f"{option}: column {quoted(kept[0].column.name)} is constant")
    return kept


def _refuse_columns_beside_embedding(kept: list[Numbers], options: ReadOptions) -> None:
    """Ask whether numeric columns beside an embedding's axes are meant as features."""
    embedding = embedding_columns(kept)
    if not embedding:
        return
    if others := [numbers.column.name for numbers in kept if numbers not in embedding]:
        axes = f"{embedding[0].column.name} to {embedding[-1].column.name}"
        ignored = ", ".join([*options.ignore, *others[:MOST_NAMES_TO_IGNORE]])
        raise InputError(
            f"is {listed(others, 5)} a feature, beside the embedding {axes}? If so, give "
            f"{options.written('features', 'all')}; if not, {options.written('ignore', ignored)}"
        )


def is_identifier(sheet: NamedColumns, column: Column) -> bool:
    """Tell whether a text column is named as an identifier, and not marked as an input."""
    return bool(_ID.fullmatch(column.name)) and column not in sheet.inputs


def _is_embedding(kept: list[Numbers], rows: Array) -> bool:
    """Tell whether the numeric columns are an embedding, by their names or their rows' length."""
    if len(kept) < FEWEST_NAMED:
        return False
    from sslmc_cli.kernels.views import are_embeddings  # it loads scikit-learn

    first_rows = np.flatnonzero(rows)[:EMBEDDING_SAMPLE_ROWS]
    values = np.column_stack([numbers.values[first_rows] for numbers in kept])
    return bool(embedding_columns(kept)) or are_embeddings(values)


def _default_categories(
    sheet: NamedColumns, texts: list[Column], kept: list[Numbers], rows: Array, options: ReadOptions
) -> list[Column]:
    """Return the text columns that are features by default. Note why each other is left out."""
    if kept and texts:
        rows = rows & any_number(kept, len(rows))
    categories = []
    for column in texts:
        if is_identifier(sheet, column):
            reason = "identifier"
        elif column.name.lower() in _DATES:
            reason = "date"
        elif (category := with_few_values(column, rows)) is None:
            reason = f"text with over {MOST_VALUES} values"
        elif (
            sum(not is_gap(cell, column.real_values) for cell in compress(category, rows))
            < LEAST_FILLED_SHARE * rows.sum()
        ):
            reason = "mostly empty"
        elif sum(not is_gap(value, column.real_values) for value in set(category)) < 2:
            reason = constant_reason(category, options)
        elif _is_embedding(kept, rows):  # it would lose its one scale
            reason = "text beside embeddings"
        else:
            categories.append(category)
            continue
        sheet.note(f"left out ({reason})", [column.name])
    return categories


def columns_to_skip(sheet: NamedColumns, options: ReadOptions) -> set[Column]:
    """Return the columns that are ignored or have another use, apart from the target."""
    skip = {sheet.find(name, options.option("clusters")) for name in options.clusters}
    skip |= {sheet.find(name, options.option("ignore")) for name in options.ignore}
    if options.groups is not None:
        skip.add(sheet.find(options.groups, "groups"))
    if options.test is not None:
        try:
            skip.add(sheet.find(options.test, "test"))
        except InputError as error:
            raise InputError(f"{error} ({TEST_SHARE_HINT})") from None
    return skip if options.features else skip | {*sheet.unused}


def chosen_columns(sheet: NamedColumns, options: ReadOptions) -> dict[Column, None]:
    """Return the columns that the user lists as features, as an ordered set."""
    names = () if options.wants_all(sheet.names) else options.features or ()
    return dict.fromkeys(sheet.find(name, options.option("features")) for name in names)


def _check_size_of_words(sheet: NamedColumns, columns: list[Column], options: ReadOptions) -> None:
    """Refuse, before any cell is parsed, if the columns of words alone give too many axes."""
    if len(sheet.lines) * len(columns) * MAX_CATEGORIES <= MAX_VALUES:
        return
    axes, is_word = 0, cache(lambda cell: number_in(cell) is None)
    for column in columns:
        if not is_word(column[0]) or is_identifier(sheet, column) or holds_lists(column):
            continue
        cells = set(column).difference(options.missing)
        if len(cells) <= MAX_CATEGORIES and all(map(is_word, cells)):
            axes += axis_count(len(read_names(cells, real_values=column.real_values)[0]))
            check_size(len(sheet.lines), 0, axes)


def read_features(
    sheet: NamedColumns,
    read_options: ReadOptions,
    skip: Collection[Column],
    clusters: Sequence[Column],
) -> Features:
    """Choose and read a table's features, and find which of its rows are data.

    The columns in skip are never used. A row with a cluster is data even if it has no feature. The
    choice is noted on the sheet.
    """
    option = read_options.option("features")
    wants_all = read_options.wants_all(sheet.names)
    chosen = chosen_columns(sheet, read_options)
    columns = [column for column in chosen or sheet.columns if column not in skip]
    if read_options.features:
        _check_size_of_words(sheet, columns, read_options)
    marks, decimal = decimal_marks(columns, sheet.delimiter, read_options.decimal)
    chosen_but_skipped = [column.name for column in chosen if column in skip]
    sheet.note("left out (ignored, or used otherwise)", chosen_but_skipped)

    # The numbers are read into one table, which then shrinks to X, so that they are held once.
    table = np.empty((len(sheet.lines), len(columns)), order="F")
    numeric: list[Numbers] = []
    categories, texts = [], []
    for column, mark in zip(columns, marks, strict=True):
        numbers = read_measurements(column, mark, table[:, len(numeric)], read_options.missing)
        if not (column.is_text or is_text(numbers)):
            numeric.append(numbers)
        elif holds_lists(column):
            hint = read_options.hint(f"; use them with --embeddings {shlex.quote(column.name)}")
            sheet.note(f"left out (lists of numbers{hint})", [column.name])
        elif not chosen and is_identifier(sheet, column) and (wants_all or column.declared):
            sheet.note("left out (identifier)", [column.name])
        elif chosen or wants_all or column.declared or column in sheet.inputs:
            categories.append(as_category(column, read_options))
        elif not read_options.in_config:
            texts.append(as_category(column, read_options))
        else:
            exception = ", except for your own estimators" if sheet.keeps_text else ""
            sheet.note(f"left out (text{exception})", [column.name])
    # Find the rows that are data, and the columns that are usable in those rows.
    is_data = np.ones(len(sheet.lines), bool)
    if sheet.has_stray_rows:
        unskipped = [column for column in sheet.columns if column not in skip]
        summaries = Summaries(sheet, unskipped, numeric)
        is_data = sheet.skip_rows(summaries.find(), "that sum up other rows")
    kept = _usable_columns(sheet, numeric, is_data, option, is_chosen=bool(chosen))
    if not read_options.features and not sheet.inputs:
        _refuse_columns_beside_embedding(kept, read_options)
    default_categories = _default_categories(sheet, texts, kept, is_data, read_options)
    categories += default_categories
    if sheet.has_stray_rows and (kept or categories):
        name_columns = list(clusters)
        if not (wants_all and kept):
            name_columns += categories
        has_features = rows_with_features(sheet, numeric, kept, name_columns)
        # A value that other rows of data have is no unit and no note. A dash may be either.
        for column in default_categories:
            has_features |= ~np.fromiter(map(is_gap, column), bool)
        is_data &= sheet.skip_rows(np.flatnonzero(is_data & ~has_features), "with no features")
        if not kept:
            refuse_further_headers(sheet, [*categories, *skip], np.flatnonzero(is_data))
    # X has the numeric columns first, and then the axes of each category.
    X = table[: is_data.sum(), : len(kept)]
    names = [numbers.column.name for numbers in kept]
    shares_scale = not categories and embedding_columns(kept) == kept
    for position, numbers in enumerate(kept):
        check_cells(sheet, numbers, is_data, read_options)
        X[:, position] = numbers.values[is_data]
    sheet.note("used", [f"{listed(names, 3)}, as embeddings"] if kept and shares_scale else names)
    refuse_gap_codes(X, names, read_options)
    is_required = bool(chosen) and not sheet.keeps_text
    with about(option):
        encoded = [
            read_category(sheet, text, is_data, read_options, is_required=is_required)
            for text in categories
        ]
    check_size(len(X), len(kept), sum(len(category.values) for category in encoded if category))
    axes = [axis for category in encoded if category for axis in category.axes()]
    if not kept and not axes:
        raise NoFeaturesError(
            f"no column of numbers is left to use as a feature; list text columns in {option} "
            "to use them as categories"
            + read_options.hint(", or give --embeddings a file or a column of embedded texts")
        )
    if axes:
        X = np.column_stack([X, *(values for _, values in axes)])
    widths = [1] * len(kept) + [len(category.values) for category in encoded if category]
    column_of_axis = np.repeat(np.arange(len(widths)), widths)
    names = names + [name for name, _ in axes]
    return Features(X, names, is_data, decimal, shares_scale, column_of_axis)
