"""The rows that hold no data: units, notes, further headers, and those that sum up other rows.

A word alone is no evidence of a summary, since "Average" is also a rating, and "Total" a company.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, takewhile
from operator import countOf

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.cell_numbers import TEXT, Numbers, any_number, read_cell
from sslmc_cli.tables.columns import Column, NamedColumns
from sslmc_cli.tables.labels import is_gap

MOST_HEADERS = 5

_TOTAL = r"(?i:((grand|sub)[ -]?)?(totals?|sum):?)"
_STATISTIC = (
    r"(?i)(median|min(imum)?|max(imum)?|range|count|n|s\.?[de]\.?|sem|var(iance)?|"
    r"st\.?d?\.? ?(dev)?):?"
)
LONGEST_FOOTER, FEWEST_SUMMED, MOST_SUBTOTALS = 8, 5, 2000  # rows
SUM_SLACK, MEAN_SLACK = 1e-3, 0.05  # for rounding: of the sum, and of the standard deviation


def rows_with_features(
    sheet: NamedColumns,
    numeric: Sequence[Numbers],
    kept: Sequence[Numbers],
    named: Sequence[Column],
) -> Array:
    """Those with a number in a kept column, or else with a name and no word in place of a number.

    A row with such words and no number is refused, unless it is a note or a line of units.
    """
    texts = {own.column: own.is_text() for own in kept if TEXT in own.forms}
    found, has_words = any_number(kept, len(sheet.lines)), np.any(list(texts.values()), axis=0)
    for column in named:
        found |= ~np.fromiter(map(is_gap, column), bool) & ~has_words
    if not (suspects := has_words & ~found).any():
        return found
    filled = sum(np.fromiter(map(bool, column), bool).astype(np.int16) for column in sheet.columns)
    is_comment = np.fromiter((cell.startswith("#") for cell in sheet.columns[0]), bool)
    has_id, (first, last) = any_number(numeric, len(found)), np.flatnonzero(found)[[0, -1]]
    for row in np.flatnonzero(suspects & (filled > 1) & ~is_comment).tolist():
        for column in (column for column, is_text in texts.items() if is_text[row]):
            # Units stand above the data, and footnotes below it.
            is_aside = row < first or (row > last and not column[row][0].isdigit())
            if has_id[row] or not is_aside:
                raise InputError(
                    f"{sheet.cell(column, row)} is no number, nor is any feature on that line; "
                    "mend the line, or delete it"
                )
    return found


def refuse_further_headers(sheet: NamedColumns, columns: Collection[Column], rows: Array) -> None:
    """Such as a survey's questions: first rows of words that no other row has in these columns."""

    def is_apart(row: int) -> bool:
        cells = {column: column[row] for column in columns}
        if not all(read_cell(cell, ".")[1].is_text for cell in cells.values()):
            return False
        return all(countOf(column, cell) == 1 for column, cell in cells.items())

    apart = list(takewhile(is_apart, rows[:MOST_HEADERS].tolist()))
    if len(columns) > 1 and 0 < len(apart) < min(len(rows), MOST_HEADERS):
        lines = " and ".join(f"line {line}" for line in sheet.lines[apart])
        raise InputError(
            f"{lines} may belong to the header, since no other row has the same words; "
            "delete what is no data, and move the rest further down"
        )


_MENTIONS_TOTAL = rf"(.* )?{_TOTAL}( .*)?"  # as in Excel's "oak Total"
_CAPTION = rf"(?i){_TOTAL}|(mean|average|avg):?"


def _in_half(columns: Sequence[bool]) -> bool:
    """Whether it holds in half of the columns or more: one of years or of ratios has no total."""
    return any(columns) and 2 * sum(columns) >= len(columns)


class Summaries:
    """Finds the rows that the reader must pass over.

    A caption is a lone word such as Total or Mean. With a statistic, such as Max, a row is named.
    """

    def __init__(
        self, sheet: NamedColumns, columns: Sequence[Column], numeric: Sequence[Numbers]
    ) -> None:
        self.sheet, self.numeric = sheet, numeric
        self.rows = np.flatnonzero(any_number(numeric, len(sheet.lines)))
        wordless = {own.column for own in numeric if TEXT not in own.forms}
        self.with_words = [column for column in columns if column not in wordless]
        self.captions = self._lone(_CAPTION)
        self.named = {*self.captions, *self._lone(_STATISTIC)}

    def find(self) -> list[int]:
        """Totals anywhere, and the longest footer, such as a row of means and one called Max.

        A closing row called Mean whose numbers are no means could be either, and is refused.
        """
        totals = self._totals()
        for start in range(max(len(self.rows) - LONGEST_FOOTER, 1), len(self.rows)):
            body = np.setdiff1d(self.rows[:start], totals, assume_unique=True)
            if self._is_footer(closing := self.rows[start:].tolist(), body, totals):
                return sorted({*totals, *closing})
            if (row := closing[0]) not in self.captions or row in totals:
                continue
            if self.named.issuperset(closing) or self._is_sure(row, body):
                raise InputError(
                    f"{self.sheet.cell(self.captions[row], row)} may name a summary, but the rows "
                    "from there on do not sum up those above; delete them, or move up any data"
                )
        return totals

    def _totals(self) -> list[int]:
        """Rows that mention a total, and sum up those since the last such row, or all below."""
        mentions = sorted({row for row, _, _ in self._cells(_MENTIONS_TOTAL)})[:MOST_SUBTOTALS]
        totals = []
        for before, row in pairwise([-1, *mentions]):
            is_first = row in self.rows[:1]  # statistical offices put the total first
            parts = np.setdiff1d(self.rows, mentions) if is_first else np.arange(before + 1, row)
            if self._is_sum(row, parts):
                totals.append(row)
        return totals

    def _is_footer(self, closing: list[int], body: Array, totals: list[int]) -> bool:
        """Whether one row surely is a summary, and the others have a name or are later means."""
        found = False
        for row in closing:
            if row in totals or self._is_sure(row, body):
                found = True
            elif row not in self.named and not (found and self._is_mean(row, body)):
                return False
        return found

    def _is_sure(self, row: int, body: Array) -> bool:
        """Whether the row is a summary of the body. With a caption, less evidence does."""
        if row not in self.captions:
            return len(body) >= FEWEST_SUMMED and self._is_sum(row, body)
        if any(own.column is self.captions[row] for own in self.numeric):
            return True  # no row of data has a word in that column
        # A total that is out of date still dwarfs the rows above it.
        dwarfs = [abs(value) > 2 * abs(parts).max() for value, parts in self._numbers(row, body)]
        return self._is_sum(row, body) or self._is_mean(row, body) or _in_half(dwarfs)

    def _is_sum(self, row: int, others: Array) -> bool:
        sums = [(value, parts.sum()) for value, parts in self._numbers(row, others)]
        return _in_half([abs(value - total) < SUM_SLACK * abs(total) for value, total in sums])

    def _is_mean(self, row: int, others: Array) -> bool:
        columns = self._numbers(row, others)
        return _in_half([abs(x - parts.mean()) <= MEAN_SLACK * parts.std() for x, parts in columns])

    def _numbers(self, row: int, others: Array) -> Iterator[tuple[float, Array]]:
        """For each column that has enough to compare: the row's number, and those of the others."""
        for numbers in self.numeric:
            value, parts = numbers.values[row], numbers.values[others]
            parts = parts[np.isfinite(parts)]
            if np.isfinite(value) and np.count_nonzero(parts) > 1:
                yield value, parts

    def _cells(self, pattern: str) -> list[tuple[int, Column, str]]:
        whole = re.compile(pattern)
        return [(row, own, word) for own in self.with_words for row, word in own.matches(whole)]

    def _lone(self, pattern: str) -> dict[int, Column]:
        """Where such a word stands, by row. One that recurs is just a value of its column."""
        cells = self._cells(pattern)
        uses = Counter((column, word) for _, column, word in cells)
        return {row: column for row, column, word in cells if uses[column, word] == 1}
