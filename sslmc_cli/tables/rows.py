"""The rows that are no data: totals, units and notes. Each is passed over on firm evidence only."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.numbers import TEXT, Numbers
from sslmc_cli.tables.sheet import Sheet

_TOTAL = r"((grand|sub)[ -]?)?(totals?|sum):?"
_SUMMARY = re.compile(rf"(?i){_TOTAL}|(mean|average|avg):?")
_MENTIONS_TOTAL = re.compile(rf"(?i)(.* )?{_TOTAL}( .*)?")  # as in Excel's "oak Total"
_STATISTIC = re.compile(
    r"(?i)(median|min(imum)?|max(imum)?|range|count|n|s\.?[de]\.?|sem|var(iance)?|"
    r"st\.?d?\.? ?(dev)?):?"
)
CLOSING_ROWS = 8  # where a summary may stand
MOST_SUBTOTALS = 2000
FEWEST_SUMMED = 5


def any_number(columns: Iterable[Numbers], rows: int) -> Array:
    found = np.zeros(rows, bool)
    for numbers in columns:
        found |= ~np.isnan(numbers.values)
    return found


def any_text(columns: Iterable[Numbers], rows: int) -> Array:
    found = np.zeros(rows, bool)
    for numbers in columns:
        found |= numbers.is_text()
    return found


def _summarises(
    table: Sequence[Array], row: int, above: Array, *, named: bool, wholly: bool = False
) -> bool:
    """Whether half of the row's numbers are the sums of those above or, if named, their means."""
    matches = compared = 0
    for values in table:
        own = values[above]
        own = own[np.isfinite(own)]
        if not np.isfinite(values[row]) or np.count_nonzero(own) < 2:
            continue
        compared += 1
        is_sum = own.sum() != 0 and abs(values[row] - own.sum()) <= 1e-3 * abs(own.sum())
        is_mean = named and abs(values[row] - own.mean()) <= 0.05 * own.std()
        matches += is_sum or is_mean
    return matches == compared > 1 if wholly else matches > 0 and 2 * matches >= compared


def _exceeds(table: Sequence[Array], row: int, above: Array) -> bool:
    """Whether most of its numbers are over twice any above, as totals are even when out of date."""
    larger = [
        abs(values[row]) > 2 * np.nan_to_num(np.abs(values[above])).max(initial=0)
        for values in table
        if np.isfinite(values[row])
    ]
    return 2 * sum(larger) > len(larger)


def _near_the_end(table: Sequence[Array], body: Array, named: Collection[int]) -> list[int]:
    """Summaries with unknown words in or below them, where every number bears that out."""
    for place in range(max(len(body) - CLOSING_ROWS, FEWEST_SUMMED), len(body)):
        row, above = int(body[place]), body[:place]
        if _summarises(table, row, above, named=row in named, wholly=True):
            below = body[place + 1 :].tolist()
            return [
                row,
                *(n for n in below if _summarises(table, n, above, named=True, wholly=True)),
            ]
    return []


def summary_rows(
    sheet: Sheet, columns: Sequence[Column], numeric: Mapping[Column, Numbers], has_numbers: Array
) -> list[int]:
    """A word alone is no evidence: "Average" is also a rating, and "Total" a company."""
    table, rows = [numbers.values for numbers in numeric.values()], np.flatnonzero(has_numbers)
    if not len(rows):
        return []
    columns = [own for own in columns if own not in numeric or TEXT in numeric[own].forms]
    named = {
        row: (column, word)
        for column in columns
        for row, word in column.matches(_SUMMARY)
        if has_numbers[row]
    }
    uses = Counter(named.values())
    statistics = {row for column in columns for row, _ in column.matches(_STATISTIC)}
    closing = []
    for row in rows[::-1][:CLOSING_ROWS].tolist():
        if row not in named and row not in statistics:
            break
        closing.append(row)
    body = rows[: len(rows) - len(closing)]

    found: list[int] = []
    totals = sorted(row for row, (_, word) in named.items() if re.fullmatch(f"(?i){_TOTAL}", word))
    mentions = sorted({row for column in columns for row, _ in column.matches(_MENTIONS_TOTAL)})
    for before, row in zip([-1, *mentions], mentions[:MOST_SUBTOTALS], strict=False):
        if _summarises(table, row, np.arange(before + 1, row), named=False):
            found.append(row)
    if rows[0] in totals and _summarises(table, rows[0], body[1:], named=False):
        found.append(int(rows[0]))  # statistical offices put the total first
    body = np.setdiff1d(body, found, assume_unique=True)

    doubtful = []
    for row in set(closing).intersection(named).difference(found):
        column, word = named[row]
        is_a_value = uses[column, word] > 1
        if (
            column in numeric  # no row of data has a word there
            or _summarises(table, row, body, named=not is_a_value)
            or (row in totals and not is_a_value and _exceeds(table, row, body))
        ):
            found.append(row)
        elif not is_a_value:
            doubtful.append(row)
    if first := min(set(found).intersection(closing), default=None):
        # What follows a summary is one too, and so is a statistic just above it.
        return sorted({*found, *(row for row in closing if row > first or row in statistics)})
    if doubtful:
        row = min(doubtful)
        raise InputError(
            f"{sheet.cell(named[row][0], row)} may name a summary, but the row does not sum up "
            "those above it; delete the row, or move it up if it is data"
        )
    if len(body) > FEWEST_SUMMED and _summarises(table, body[-1], body[:-1], named=False):
        return [*found, int(body[-1])]  # totals, whatever they are called
    may_be_means = [row for row in named if uses[named[row]] == 1] + [row + 1 for row in found]
    return found + _near_the_end(table, body, may_be_means)


def refuse_rows_of_text(
    sheet: Sheet, features: Mapping[Column, Numbers], has_features: Array, has_numbers: Array
) -> None:
    """A row with no feature is passed over if it is empty, a note, or a line of units.

    has_numbers counts the columns that are left out, too: a row with an id is no note.
    """
    suspects = ~has_features & any_text(features.values(), len(has_features))
    if not suspects.any():
        return
    filled = sum(np.fromiter(map(bool, column), bool).astype(np.int16) for column in sheet.columns)
    is_comment = np.fromiter((cell.startswith("#") for cell in sheet.columns[0]), bool)
    first, last = np.flatnonzero(has_features)[[0, -1]]
    texts = {own: numbers.is_text() for own, numbers in features.items()}
    for row in np.flatnonzero(suspects & (filled > 1) & ~is_comment).tolist():
        for column in (column for column, is_text in texts.items() if is_text[row]):
            # Units stand above the data, and footnotes below it.
            is_aside = row < first or (row > last and not column[row][0].isdigit())
            if has_numbers[row] or not is_aside:
                raise InputError(
                    f"{sheet.cell(column, row)} is no number, nor is any feature on that line; "
                    "mend the line, or delete it"
                )
