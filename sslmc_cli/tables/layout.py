"""Find a CSV file's delimiter, and which of its lines is the header."""

import re
from collections import Counter
from itertools import islice, pairwise, zip_longest

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError
from sslmc_cli.tables.cell_numbers import is_missing, number_in, read_cell
from sslmc_cli.tables.columns import MAX_COLUMNS
from sslmc_cli.tables.text import Record, Text, tidy

DELIMITERS = ("\t", ";", ",", "|")
SAMPLE_RECORDS, SAMPLE_CHARACTERS, SAMPLE_COLUMNS = 200, 2**20, 200
FEWEST_ROWS = 5  # that show what a row of data is like
# Numbers in a header: any that are in order, as wavelengths; or evenly spaced whole ones, as years.
FEWEST_IN_ORDER, FEWEST_EVENLY_SPACED = 8, 4


def _filled_count(record: Record) -> int:
    """Count a record's filled cells. A lone empty first cell counts, as above pandas's index."""
    has_index = len(record.cells) > 1 and all(record.cells[1:])
    return len(record.cells) if has_index else sum(map(bool, record.cells))


def _word_count(record: Record) -> int:
    """Count the different words in a record. A line above the header may repeat a group's name."""
    cells = set(record.cells[:SAMPLE_COLUMNS])
    return sum(number_in(cell) is None and not is_missing(cell) for cell in cells)


def _is_mostly_gaps(record: Record) -> bool:
    """Tell whether most filled cells are NA or the like, as in a row of data and not a header."""
    return 2 * sum(is_missing(cell) for cell in record.cells if cell) > _filled_count(record)


def _names_target(record: Record, target: str | None) -> bool:
    """Tell whether one of the record's cells is the name of the target column."""
    return target is not None and target.strip().casefold() in map(str.casefold, record.cells)


class _Sample:
    """A file's first records, as one candidate delimiter splits them.

    width is their commonest number of cells. wide holds the records that fill over half of it.
    """

    def __init__(self, text: Text, delimiter: str, target: str | None) -> None:
        self.delimiter, self.target = delimiter, target
        self.records = [
            record._replace(cells=[tidy(cell) for cell in record.cells])
            for record in islice(text.records(delimiter, SAMPLE_CHARACTERS), SAMPLE_RECORDS)
        ]
        self.widths = Counter(
            len(record.cells)
            for record in self.records
            if len(record.cells) > 1 and _filled_count(record)
        )
        self.width = self.widths.most_common(1)[0][0] if self.widths else 0
        most = min(max(map(_filled_count, self.records), default=0), self.width)
        self.wide = [record for record in self.records if _filled_count(record) > max(most / 2, 1)]

    def fit(self) -> tuple[bool, bool, float]:
        """Score how well the delimiter fits, as a tuple that is greater for a better one.

        It holds whether the first line splits well, whether any line names the target, and the
        share of records as wide as the header. Decimal commas, and those in texts, split the rows
        but not the header.
        """
        if not self.wide:
            return False, False, 0
        naming = [record for record in self.wide if _names_target(record, self.target)]
        full = [record for record in self.wide if len(record.cells) >= self.width - 1]
        header, first = (naming or full or self.wide)[0], self.records[0]
        agreeing = self.widths[len(header.cells)]
        if self.delimiter.isspace() or header.text.startswith('"'):
            agreeing += self.widths[len(header.cells) + 1]  # R's header omits the row names
        is_regular = self.widths[len(first.cells)] >= len(self.records) - 1 > 1
        return is_regular or first in naming, bool(naming), agreeing / len(self.records)

    def data_rows(self) -> list[Record]:
        """Return the records with more numbers than words in the mostly numeric columns."""
        filled = [record for record in self.records if _filled_count(record) > 1]
        columns = zip_longest(*(record.cells[:SAMPLE_COLUMNS] for record in filled), fillvalue="")
        cells = list(columns)
        is_number = np.array([[number_in(cell) is not None for cell in column] for column in cells])
        is_word = ~is_number & [[not is_missing(cell) for cell in column] for column in cells]
        numeric = is_number.sum(axis=1) >= np.maximum(is_word.sum(axis=1), 1)
        is_data = is_number[numeric].sum(axis=0) > is_word[numeric].sum(axis=0)
        return [record for record, is_data_row in zip(filled, is_data, strict=True) if is_data_row]

    def header(self) -> Record:
        """Return the likeliest header among the records above the data. Refuse a file without."""
        data = self.data_rows()
        data_lines = {record.line for record in data}
        filled = [record for record in self.records if _filled_count(record) > 1]
        # One line with a number may be part of a title. Two in a row start the data.
        starts_of_pairs = (
            above for above, below in pairwise(filled) if {above.line, below.line} <= data_lines
        )
        start = next(starts_of_pairs, data[-1] if data else self.wide[0])
        above = [record for record in self.wide if record.line < start.line]
        if not data or self._is_header(start, data):
            above.append(start)
        if above and all(map(_is_mostly_gaps, above)):
            start, above = above[0], []
        if not above:
            raise InputError(
                f"line {start.line} holds data, so the header is missing; "
                "put a line with the columns' names above it"
            )
        blank_lines = {record.line for record in self.records if not _filled_count(record)}
        return max(
            above,
            key=lambda record: (
                _names_target(record, self.target),
                not record.text.startswith("#"),
                len(record.cells) >= self.width - 1,
                _word_count(record),
                record.line + 1 not in blank_lines,
            ),
        )

    def _is_header(self, record: Record, data: list[Record]) -> bool:
        """Tell whether a line of numbers names the columns, as years and wavelengths do."""
        below = [row for row in data if row.line > record.line]
        if _names_target(record, self.target) and not any(
            _names_target(row, self.target) for row in below
        ):
            return True
        if any(row.line < record.line for row in self.wide if _word_count(row) >= self.width - 1):
            return False
        return bool(below) and (_is_a_scale(record, below[0]) or _is_unlike_rows(record, below))


def _numbers(record: Record) -> Array:
    """Return the numbers among a record's first cells, without its words and gaps."""
    numbers = map(number_in, record.cells[:SAMPLE_COLUMNS])
    return np.array([number for number in numbers if number is not None])


def _is_monotonic(numbers: Array) -> bool:
    return bool(np.all(np.diff(numbers) > 0) or np.all(np.diff(numbers) < 0))


def _is_a_scale(record: Record, row: Record) -> bool:
    """Tell whether a record's numbers are column names, as 0, 1, 2 or wavelengths in order.

    row is the row of data below the record, for contrast.
    """
    numbers, below = _numbers(record), _numbers(row)
    steps = np.diff(numbers)
    if len(numbers) >= FEWEST_IN_ORDER:
        return _is_monotonic(numbers) and not _is_monotonic(below)
    if len(numbers) < 2 or np.any(numbers % 1) or np.ptp(steps) or steps[0] <= 0:
        return False
    counts_from_zero = numbers[0] == 0 and steps[0] == 1
    return bool(len(numbers) >= FEWEST_EVENLY_SPACED or (counts_from_zero and np.any(below % 1)))


def _is_unlike_rows(record: Record, rows: list[Record]) -> bool:
    """Tell whether a record differs from the rows below it in every numeric column.

    A cell differs if it is a word, has another unit, or lies far from all the column's numbers.
    """
    columns = zip(*(row.cells[:SAMPLE_COLUMNS] for row in (record, *rows)), strict=False)
    unlike = []
    for name, *cells in columns:
        numbers = [number for number in map(number_in, cells) if number is not None]
        if not name or not numbers or 2 * len(numbers) < sum(map(bool, cells)):
            continue
        value, spread = number_in(name), max(numbers) - min(numbers)
        units = {read_cell(cell, ".")[1].unit for cell in cells}
        has_other_unit = read_cell(name, ".")[1].unit not in units
        is_near = value is not None and min(numbers) - spread <= value <= max(numbers) + spread
        unlike.append(not is_missing(name) and (has_other_unit or not is_near))
    are_distinct = len(set(_numbers(record))) == len(_numbers(record))  # as -999, -999 are not
    return len(rows) >= FEWEST_ROWS and bool(unlike) and all(unlike) and are_distinct


def _has_delimiters(text: Text) -> bool:
    """Tell whether most lines hold a tab, comma, semicolon or bar outside quotation marks.

    Only a file without them may be split at spaces, as R writes it.
    """
    records = islice(text.records(" ", SAMPLE_CHARACTERS), SAMPLE_RECORDS)
    bare = re.sub(r'"[^"]*"', "quoted", "".join(record.text for record in records))
    lines = [line for line in bare.splitlines() if line.strip()]
    return 2 * sum(not set(line).isdisjoint(DELIMITERS) for line in lines) >= len(lines)


def find_layout(text: Text, target: str | None, may_be_one_column: bool) -> tuple[str, Record]:
    """Return a CSV file's delimiter and its header, judged by its first records."""
    delimiters = DELIMITERS if _has_delimiters(text) else (*DELIMITERS, " ")
    first = next(text.records(","), None)
    if may_be_one_column and " " in delimiters and first and '" "' not in first.text:
        return ",", first
    sample = max((_Sample(text, delimiter, target) for delimiter in delimiters), key=_Sample.fit)
    if not sample.wide or sample.width > MAX_COLUMNS:
        raise InputError(
            f"expected 2 to {MAX_COLUMNS:,} columns, split by commas, semicolons or tabs"
        )
    return sample.delimiter, sample.header()
