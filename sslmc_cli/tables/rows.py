"""The rows that are no data: totals, units and notes. Each is passed over on firm evidence only."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, takewhile
from operator import countOf
from typing import NamedTuple

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.categories import is_gap
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.numbers import TEXT, Numbers, any_number, read_cell
from sslmc_cli.tables.sheet import Sheet

_TOTAL = re.compile(r"(?i:((grand|sub)[ -]?)?(totals?|sum):?)")
_TOTAL_OR_MEAN = re.compile(rf"(?i){_TOTAL.pattern}|(mean|average|avg):?")
_MENTIONS_TOTAL = re.compile(rf"(.* )?{_TOTAL.pattern}( .*)?")  # as in Excel's "oak Total"
_STATISTIC = re.compile(
    r"(?i)(median|min(imum)?|max(imum)?|range|count|n|s\.?[de]\.?|sem|var(iance)?|"
    r"st\.?d?\.? ?(dev)?):?"
)
CLOSING_ROWS = 8  # where a summary may stand
MOST_SUBTOTALS = 2000
FEWEST_SUMMED = 5
MOST_HEADERS = 5


class _Caption(NamedTuple):
    """A cell that says Total or Mean."""

    column: Column
    word: str


def _half(agrees: list[bool]) -> bool:
    return any(agrees) and 2 * sum(agrees) >= len(agrees)


def _all(agrees: list[bool]) -> bool:
    return len(agrees) > 1 and all(agrees)


class Summaries:
    """A word alone is no evidence: "Average" is also a rating, and "Total" a company."""

    def __init__(self, sheet: Sheet, columns: Sequence[Column], numeric: Sequence[Numbers]) -> None:
        has_numbers = any_number(numeric, len(sheet.lines))
        self.sheet, self.numeric, self.rows = sheet, numeric, np.flatnonzero(has_numbers)
        self.numeric_names = {own.column.name for own in numeric}
        wordless = {own.column for own in numeric if TEXT not in own.forms}
        self.with_words = [column for column in columns if column not in wordless]
        self.captions = {
            row: _Caption(column, word)
            for column in self.with_words
            for row, word in column.matches(_TOTAL_OR_MEAN)
            if has_numbers[row]
        }
        uses = Counter(self.captions.values())  # a word that recurs is a value of its column
        self.lone = {row for row, caption in self.captions.items() if uses[caption] == 1}

    def find(self) -> list[int]:
        """Subtotals anywhere; then, at the end, rows with a caption, or else rows without."""
        if not len(rows := self.rows):
            return []
        statistics = self._rows_that_say(_STATISTIC)
        last_rows = rows[::-1][:CLOSING_ROWS].tolist()
        footer = list(takewhile(lambda row: row in self.captions or row in statistics, last_rows))
        body = rows[: len(rows) - len(footer)]
        totals = self._subtotals()
        if self._says_total(rows[0]) and _half(self._sums(rows[0], body[1:])):
            totals.add(int(rows[0]))  # statistical offices put the total first
        body = np.setdiff1d(body, list(totals), assume_unique=True)

        if proven := [row for row in footer if row in totals or self._is_borne_out(row, body)]:
            # What follows a summary is one too, and so is a statistic just above it.
            return sorted(totals | {r for r in footer if r >= min(proven) or r in statistics})
        if unproven := self.lone.intersection(footer):
            row = min(unproven)
            raise InputError(
                f"{self.sheet.cell(self.captions[row].column, row)} may name a summary, but the "
                "row does not sum up those above it; delete the row, or move it up if it is data"
            )
        return sorted(totals.union(self._by_numbers_alone(body, totals)))

    def _rows_that_say(self, pattern: re.Pattern[str]) -> set[int]:
        return {row for column in self.with_words for row, _ in column.matches(pattern)}

    def _says_total(self, row: int) -> bool:
        return row in self.captions and bool(_TOTAL.fullmatch(self.captions[row].word))

    def _sums(self, row: int, others: Array, *, or_means: bool = False) -> list[bool]:
        """For each of the row's numbers, whether it is the sum of the other rows' in its column."""
        agrees = []
        for numbers in self.numeric:
            value, parts = numbers.values[row], numbers.values[others]
            parts = parts[np.isfinite(parts)]
            if np.isfinite(value) and np.count_nonzero(parts) > 1:
                is_sum = parts.sum() != 0 and abs(value - parts.sum()) <= 1e-3 * abs(parts.sum())
                is_mean = or_means and abs(value - parts.mean()) <= 0.05 * parts.std()
                agrees.append(is_sum or is_mean)
        return agrees

    def _subtotals(self) -> set[int]:
        """The rows that mention a total, and sum up those since the last such row."""
        mentions = sorted(self._rows_that_say(_MENTIONS_TOTAL))[:MOST_SUBTOTALS]
        return {
            row
            for before, row in pairwise([-1, *mentions])
            if _half(self._sums(row, np.arange(before + 1, row)))
        }

    def _is_borne_out(self, row: int, body: Array) -> bool:
        """Whether the row has a caption, and is what that says."""
        if row not in self.captions:
            return False
        if self.captions[row].column.name in self.numeric_names:  # no row of data has a word there
            return True
        if _half(self._sums(row, body, or_means=row in self.lone)):
            return True
        # A total that is out of date still dwarfs the rows above it.
        dwarfs = [
            abs(numbers.values[row]) > 2 * np.nan_to_num(abs(numbers.values[body])).max(initial=0)
            for numbers in self.numeric
            if np.isfinite(numbers.values[row])
        ]
        return self._says_total(row) and row in self.lone and 2 * sum(dwarfs) > len(dwarfs)

    def _by_numbers_alone(self, body: Array, totals: Collection[int]) -> list[int]:
        """Summaries in unknown words: a last row of sums, or closing rows that agree in full."""
        if len(body) > FEWEST_SUMMED and _half(self._sums(body[-1], body[:-1])):
            return [int(body[-1])]
        for place in range(max(len(body) - CLOSING_ROWS, FEWEST_SUMMED), len(body)):
            above, (row, *below) = body[:place], body[place:].tolist()
            if _all(self._sums(row, above, or_means=row in self.lone or row - 1 in totals)):
                return [row, *(n for n in below if _all(self._sums(n, above, or_means=True)))]
        return []


def rows_with_features(
    sheet: Sheet, numeric: Sequence[Numbers], kept: Sequence[Numbers], named: Sequence[Column]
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


def refuse_further_headers(sheet: Sheet, columns: Collection[Column], rows: Array) -> None:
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
