"""The rows that hold no data: units, notes, further headers, and those that sum up other rows.

A word alone is no evidence of a summary, since "Average" is also a rating, and "Total" a company.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, takewhile
from operator import countOf

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError
from sslmc_cli.tables.cell_numbers import TEXT, Numbers, any_number, read_cell
from sslmc_cli.tables.columns import Column, NamedColumns
from sslmc_cli.tables.labels import is_gap

MOST_HEADERS = 5  # first rows that are examined as further lines of the header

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
    name_columns: Sequence[Column],
) -> Array:
    """Return a mask of the rows that have a feature, unlike notes and lines of units.

    Such a row has a number in a kept column, or else a value in one of the name columns and no word
    in place of a number. A row with only such words is refused, unless it is a note or a line of
    units.
    """
    text_masks = {numbers.column: numbers.is_text() for numbers in kept if TEXT in numbers.forms}
    has_features = any_number(kept, len(sheet.lines))
    has_words = np.any(list(text_masks.values()), axis=0)
    for column in name_columns:
        gaps = np.fromiter((is_gap(cell, column.real_values) for cell in column), bool)
        has_features |= ~gaps & ~has_words
    if not (suspects := has_words & ~has_features).any():
        return has_features
    filled_cells = sum(
        np.fromiter(map(bool, column), bool).astype(np.int16) for column in sheet.columns
    )
    is_comment = np.fromiter((cell.startswith("#") for cell in sheet.columns[0]), bool)
    has_id = any_number(numeric, len(has_features))  # a number in a column that is no feature
    first, last = np.flatnonzero(has_features)[[0, -1]]
    for row in np.flatnonzero(suspects & (filled_cells > 1) & ~is_comment).tolist():
        for column in (column for column, is_text in text_masks.items() if is_text[row]):
            # Units stand above the data, and footnotes below it.
            is_aside = row < first or (row > last and not column[row][0].isdigit())
            if has_id[row] or not is_aside:
                raise InputError(
                    f"{sheet.cell(column, row)} is not a number, nor is any feature on that line; "
                    "correct the line, or delete it"
                )
    return has_features


def refuse_further_headers(sheet: NamedColumns, columns: Collection[Column], rows: Array) -> None:
    """Refuse first rows that look like more of the header, as a survey's questions do.

    In each of the columns, such a row has a word that no other row has.
    """

    def has_unique_words(row: int) -> bool:
        cells = {column: column[row] for column in columns}
        if not all(read_cell(cell, ".")[1].is_text for cell in cells.values()):
            return False
        return all(countOf(column, cell) == 1 for column, cell in cells.items())

    suspects = list(takewhile(has_unique_words, rows[:MOST_HEADERS].tolist()))
    if len(columns) > 1 and 0 < len(suspects) < min(len(rows), MOST_HEADERS):
        lines = " and ".join(f"line {line}" for line in sheet.lines[suspects])
        raise InputError(
            f"{lines} may belong to the header, since no other row has the same words; "
            "delete any line that is not data, and move any that is further down"
        )


_MENTIONS_TOTAL = rf"(.* )?{_TOTAL}( .*)?"  # as in Excel's "oak Total"
_CAPTION = rf"(?i){_TOTAL}|(mean|average|avg):?"


def _in_half_of_columns(passed: Sequence[bool]) -> bool:
    """Tell whether a test passed in half of the columns or more, and in at least one.

    Not all need pass, since a column of years or of ratios has no total.
    """
    return any(passed) and 2 * sum(passed) >= len(passed)


class Summaries:
    """The search for rows that sum up other rows, such as totals and means, and are no data.

    A caption is a word such as Total or Mean that occurs once in its column. A row is named if it
    has a caption, or the name of a statistic such as Max.
    """

    def __init__(
        self, sheet: NamedColumns, columns: Sequence[Column], numeric: Sequence[Numbers]
    ) -> None:
        self.sheet, self.numeric = sheet, numeric
        self.rows = np.flatnonzero(any_number(numeric, len(sheet.lines)))
        wordless = {numbers.column for numbers in numeric if TEXT not in numbers.forms}
        self.with_words = [column for column in columns if column not in wordless]
        self.captions = self._unique_matches(_CAPTION)
        self.named = {*self.captions, *self._unique_matches(_STATISTIC)}

    def find(self) -> list[int]:
        """Return the summary rows: totals anywhere, and the longest footer of statistics.

        A closing row called Mean whose numbers are not the means could also be data, and is
        refused.
        """
        totals = self._totals()
        for start in range(max(len(self.rows) - LONGEST_FOOTER, 1), len(self.rows)):
            body = np.setdiff1d(self.rows[:start], totals, assume_unique=True)
            if self._is_footer(closing := self.rows[start:].tolist(), body, totals):
                return sorted({*totals, *closing})
            if (row := closing[0]) not in self.captions or row in totals:
                continue
            if self.named.issuperset(closing) or self._is_summary(row, body):
                raise InputError(
                    f"{self.sheet.cell(self.captions[row], row)} may name a summary, but the rows "
                    "from there on do not sum up those above; delete them, or move up any data"
                )
        return totals

    def _totals(self) -> list[int]:
        """Return the rows that say Total and sum those since the last such row, or all below."""
        mentions = sorted({row for row, _, _ in self._matching_cells(_MENTIONS_TOTAL)})[
            :MOST_SUBTOTALS
        ]
        totals = []
        for before, row in pairwise([-1, *mentions]):
            is_first = row in self.rows[:1]  # statistical offices put the total first
            parts = np.setdiff1d(self.rows, mentions) if is_first else np.arange(before + 1, row)
            if self._is_sum(row, parts):
                totals.append(row)
        return totals

    def _is_footer(self, closing: list[int], body: Array, totals: list[int]) -> bool:
        """Tell whether the closing rows are a footer that summarises the body's rows.

        One must surely be a summary. Each other must be named as a statistic, or be a later row of
        means.
        """
        has_summary = False
        for row in closing:
            if row in totals or self._is_summary(row, body):
                has_summary = True
            elif row not in self.named and not (has_summary and self._is_mean(row, body)):
                return False
        return has_summary

    def _is_summary(self, row: int, body: Array) -> bool:
        """Tell whether a row surely summarises the body's rows. A caption lowers the bar."""
        if row not in self.captions:
            return len(body) >= FEWEST_SUMMED and self._is_sum(row, body)
        if any(numbers.column is self.captions[row] for numbers in self.numeric):
            return True  # no row of data has a word in that column
        # A total that is out of date still dwarfs the rows above it.
        dwarfs = [
            abs(value) > 2 * abs(parts).max()
            for value, parts in self._comparable_numbers(row, body)
        ]
        return self._is_sum(row, body) or self._is_mean(row, body) or _in_half_of_columns(dwarfs)

    def _is_sum(self, row: int, others: Array) -> bool:
        """Tell whether a row holds the sum of the other rows, in half of the columns or more."""
        sums = [(value, parts.sum()) for value, parts in self._comparable_numbers(row, others)]
        return _in_half_of_columns(
            [abs(value - total) < SUM_SLACK * abs(total) for value, total in sums]
        )

    def _is_mean(self, row: int, others: Array) -> bool:
        """Tell whether a row holds the mean of the other rows, in half of the columns or more."""
        columns = self._comparable_numbers(row, others)
        return _in_half_of_columns(
            [abs(value - parts.mean()) <= MEAN_SLACK * parts.std() for value, parts in columns]
        )

    def _comparable_numbers(self, row: int, others: Array) -> Iterator[tuple[float, Array]]:
        """Yield a row's number and those of the other rows, for each column that has enough."""
        for numbers in self.numeric:
            value, parts = numbers.values[row], numbers.values[others]
            parts = parts[np.isfinite(parts)]
            if np.isfinite(value) and np.count_nonzero(parts) > 1:
                yield value, parts

    def _matching_cells(self, pattern: str) -> list[tuple[int, Column, str]]:
        """Return (row, column, cell) for each cell of text that matches the pattern in full."""
        whole = re.compile(pattern)
        return [
            (row, column, word) for column in self.with_words for row, word in column.matches(whole)
        ]

    def _unique_matches(self, pattern: str) -> dict[int, Column]:
        """Map each row with a cell that matches the pattern to that cell's column.

        A word that recurs in its column is an ordinary value, and is left out.
        """
        cells = self._matching_cells(pattern)
        uses = Counter((column, word) for _, column, word in cells)
        return {row: column for row, column, word in cells if uses[column, word] == 1}
