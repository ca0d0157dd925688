"""What splits a file's cells, and which line is its header."""

import re
from collections import Counter
from itertools import islice, pairwise, zip_longest

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.cell_numbers import is_missing, number_in, read_cell
from sslmc_cli.tables.columns import MAX_COLUMNS
from sslmc_cli.tables.text import Record, Text, tidy

DELIMITERS = ("\t", ";", ",", "|")
SAMPLE_RECORDS, SAMPLE_CHARACTERS, SAMPLE_COLUMNS = 200, 2**20, 200
FEWEST_ROWS = 5  # that show what a row of data is like


def _filled(record: Record) -> int:
    """In a header, pandas leaves the first cell empty, above its index."""
    has_index = len(record.cells) > 1 and all(record.cells[1:])
    return len(record.cells) if has_index else sum(map(bool, record.cells))


def _words(record: Record) -> int:
    """Different ones: a line above the header may repeat the name of a group of columns."""
    cells = set(record.cells[:SAMPLE_COLUMNS])
    return sum(number_in(cell) is None and not is_missing(cell) for cell in cells)


def _is_gaps(record: Record) -> bool:
    """Mostly NA and the like: a row of data without its numbers, and no header."""
    return 2 * sum(is_missing(cell) for cell in record.cells if cell) > _filled(record)


def _names(record: Record, target: str | None) -> bool:
    return target is not None and target.strip().casefold() in map(str.casefold, record.cells)


class _Sample:
    """The first records, as one delimiter splits them."""

    def __init__(self, text: Text, delimiter: str, target: str | None) -> None:
        self.delimiter, self.target = delimiter, target
        self.records = [
            record._replace(cells=[tidy(cell) for cell in record.cells])
            for record in islice(text.records(delimiter, SAMPLE_CHARACTERS), SAMPLE_RECORDS)
        ]
        self.widths = Counter(
            len(record.cells)
            for record in self.records
            if len(record.cells) > 1 and _filled(record)
        )
        self.width = self.widths.most_common(1)[0][0] if self.widths else 0
        most = min(max(map(_filled, self.records), default=0), self.width)
        self.wide = [record for record in self.records if _filled(record) > max(most / 2, 1)]

    def fit(self) -> tuple[bool, bool, float]:
        """Whether a first line splits well, any names the target, and how many are like the header.

        Decimal commas, and the commas of texts, split the rows but not the header.
        """
        if not self.wide:
            return False, False, 0
        naming = [record for record in self.wide if _names(record, self.target)]
        full = [record for record in self.wide if len(record.cells) >= self.width - 1]
        header, first = (naming or full or self.wide)[0], self.records[0]
        agreeing = self.widths[len(header.cells)]
        if self.delimiter.isspace() or header.text.startswith('"'):
            agreeing += self.widths[len(header.cells) + 1]  # R's header omits the row names
        is_regular = self.widths[len(first.cells)] >= len(self.records) - 1 > 1
        return is_regular or first in naming, bool(naming), agreeing / len(self.records)

    def data_rows(self) -> list[Record]:
        """Records with numbers, and no words, in most of the columns that mostly hold numbers."""
        filled = [record for record in self.records if _filled(record) > 1]
        columns = zip_longest(*(record.cells[:SAMPLE_COLUMNS] for record in filled), fillvalue="")
        cells = list(columns)
        is_number = np.array([[number_in(cell) is not None for cell in own] for own in cells])
        is_word = ~is_number & [[not is_missing(cell) for cell in own] for own in cells]
        numeric = is_number.sum(axis=1) >= np.maximum(is_word.sum(axis=1), 1)
        is_data = is_number[numeric].sum(axis=0) > is_word[numeric].sum(axis=0)
        return [record for record, holds in zip(filled, is_data, strict=True) if holds]

    def header(self) -> Record:
        data = self.data_rows()
        lines = {record.line for record in data}
        filled = [record for record in self.records if _filled(record) > 1]
        # One line with a number may be part of a title. Two in a row start the data.
        pairs = (above for above, below in pairwise(filled) if {above.line, below.line} <= lines)
        start = next(pairs, data[-1] if data else self.wide[0])
        above = [record for record in self.wide if record.line < start.line]
        if not data or self._is_header(start, data):
            above.append(start)
        if above and all(map(_is_gaps, above)):
            start, above = above[0], []
        if not above:
            raise InputError(
                f"line {start.line} holds data, so the header is missing; "
                "put a line with the columns' names above it"
            )
        blank = {record.line for record in self.records if not _filled(record)}
        return max(
            above,
            key=lambda record: (
                _names(record, self.target),
                not record.text.startswith("#"),
                len(record.cells) >= self.width - 1,
                _words(record),
                record.line + 1 not in blank,
            ),
        )

    def _is_header(self, record: Record, data: list[Record]) -> bool:
        """Whether a line with numbers names the columns, as years and wavelengths do."""
        below = [row for row in data if row.line > record.line]
        if _names(record, self.target) and not any(_names(row, self.target) for row in below):
            return True
        if any(row.line < record.line for row in self.wide if _words(row) >= self.width - 1):
            return False
        return bool(below) and (_is_a_scale(record, below[0]) or _is_unlike(record, below))


def _numbers(record: Record) -> Array:
    numbers = map(number_in, record.cells[:SAMPLE_COLUMNS])
    return np.array([number for number in numbers if number is not None])


def _in_order(numbers: Array) -> bool:
    return bool(np.all(np.diff(numbers) > 0) or np.all(np.diff(numbers) < 0))


def _is_a_scale(record: Record, row: Record) -> bool:
    """0, 1, 2, or many wavelengths in order, above a row that is nothing of the kind."""
    numbers, below = _numbers(record), _numbers(row)
    steps = np.diff(numbers)
    if len(numbers) >= 8:
        return _in_order(numbers) and not _in_order(below)
    if len(numbers) < 2 or np.any(numbers % 1) or np.ptp(steps) or steps[0] <= 0:
        return False
    counts_from_zero = numbers[0] == 0 and steps[0] == 1
    return bool(len(numbers) >= 4 or (counts_from_zero and np.any(below % 1)))


def _is_unlike(record: Record, rows: list[Record]) -> bool:
    """Whether each cell above numbers is a word, has a unit of its own, or is far from them all."""
    columns = zip(*(row.cells[:SAMPLE_COLUMNS] for row in (record, *rows)), strict=False)
    unlike = []
    for name, *cells in columns:
        numbers = [n for n in map(number_in, cells) if n is not None]
        if not name or not numbers or 2 * len(numbers) < sum(map(bool, cells)):
            continue
        own, spread = number_in(name), max(numbers) - min(numbers)
        has_own_unit = read_cell(name, ".")[1].unit not in {
            read_cell(c, ".")[1].unit for c in cells
        }
        is_near = own is not None and min(numbers) - spread <= own <= max(numbers) + spread
        unlike.append(not is_missing(name) and (has_own_unit or not is_near))
    are_names = len(set(_numbers(record))) == len(_numbers(record))  # as -999, -999 are not
    return len(rows) >= FEWEST_ROWS and bool(unlike) and all(unlike) and are_names


def _has_delimiters(text: Text) -> bool:
    """Outside quotation marks, in most lines. Only without them do spaces split cells, as in R."""
    records = islice(text.records(" ", SAMPLE_CHARACTERS), SAMPLE_RECORDS)
    bare = re.sub(r'"[^"]*"', "quoted", "".join(record.text for record in records))
    lines = [line for line in bare.splitlines() if line.strip()]
    return 2 * sum(not set(line).isdisjoint(DELIMITERS) for line in lines) >= len(lines)


def find_layout(text: Text, target: str | None, may_be_one_column: bool) -> tuple[str, Record]:
    """The delimiter and the header."""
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
