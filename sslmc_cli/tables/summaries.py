"""Rows that sum up other rows: totals, and a footer of statistics below the data.

A word alone is no evidence, since "Average" is also a rating, and "Total" a company.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.numbers import TEXT, Numbers, any_number
from sslmc_cli.tables.sheet import Sheet

_TOTAL = r"(?i:((grand|sub)[ -]?)?(totals?|sum):?)"
_MENTIONS_TOTAL = rf"(.* )?{_TOTAL}( .*)?"  # as in Excel's "oak Total"
_CAPTION = rf"(?i){_TOTAL}|(mean|average|avg):?"
_STATISTIC = (
    r"(?i)(median|min(imum)?|max(imum)?|range|count|n|s\.?[de]\.?|sem|var(iance)?|"
    r"st\.?d?\.? ?(dev)?):?"
)
LONGEST_FOOTER, FEWEST_SUMMED, MOST_SUBTOTALS = 8, 5, 2000  # rows
SUM_SLACK, MEAN_SLACK = 1e-3, 0.05  # for rounding: of the sum, and of the standard deviation


def _in_half(columns: Sequence[bool]) -> bool:
    """Whether it holds in half of the columns or more: one of years or of ratios has no total."""
    return any(columns) and 2 * sum(columns) >= len(columns)


class Summaries:
    """Finds the rows that the reader must pass over.

    A caption is a lone word such as Total or Mean. With a statistic, such as Max, a row is named.
    """

    def __init__(self, sheet: Sheet, columns: Sequence[Column], numeric: Sequence[Numbers]) -> None:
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
