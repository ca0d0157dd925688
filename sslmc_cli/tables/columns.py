"""What every format gives: named columns of equal length, and notes on how they were read."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import ClassVar

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError, quoted, suggest

SEPARATOR = "\0"  # which no text file holds
MAX_COLUMNS = 20_000
MAX_VALUES = 2**28  # numbers, which take 2 GB


def check_size(rows: int, columns: int, category_axes: int = 0) -> None:
    """Refuse a table past the limits. Call it before the numbers are expanded in memory.

    category_axes counts the axes that its categories become, beside its other columns.
    """
    if columns > MAX_COLUMNS:
        raise InputError(f"{columns:,} columns are past the limit of {MAX_COLUMNS:,}")
    if rows * (columns + category_axes) > MAX_VALUES:
        width = f"{columns:,} columns"
        if category_axes:
            width = f"{columns + category_axes:,} or more features (one for each category's value)"
        raise InputError(
            f"{rows:,} rows of {width} are past the limit of {MAX_VALUES:,} numbers; "
            "use fewer rows or columns"
        )


class Column:
    """A named column of text cells.

    The cells are kept in blocks, each joined into one string, since a string for each cell would
    take 60 bytes. All blocks but the last have the same number of cells.
    """

    def __init__(self, name: str, declared: Collection[str] = (), *, is_text: bool = False) -> None:
        self.name = name
        self.declared = declared  # its categories, if the format lists them; none of them is a gap
        self.is_text = is_text  # even where a cell looks like a number
        self.real_values: Collection[str] = ()  # names that only look like gaps, as NA may
        self.blocks: list[str] = []

    def extend(self, cells: Iterable[str]) -> None:
        """Append the cells as one block, without surrounding spaces and zero-width characters."""
        block = SEPARATOR.join(map(str.strip, cells))
        self.blocks.append(block.replace("\u200b", "").replace("\ufeff", ""))

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(block.split(SEPARATOR) for block in self.blocks)

    def __getitem__(self, row: int) -> str:
        block_rows = self.blocks[0].count(SEPARATOR) + 1
        block, row_in_block = divmod(row, block_rows)
        return self.blocks[block].split(SEPARATOR)[row_in_block]

    def without(self, words: Collection[str]) -> "Column":
        """Return the column with each cell that equals one of the words made empty."""
        if not any(word in block for word in words for block in self.blocks):
            return self
        return self.rewritten(lambda cell: "" if cell in words else cell)

    def rewritten(self, new_cell: Callable[[str], str]) -> "Column":
        """Return a copy of the column, with each cell replaced by new_cell(cell)."""
        column = Column(self.name, self.declared, is_text=self.is_text)
        column.real_values = self.real_values
        for block in self.blocks:
            column.extend(map(new_cell, block.split(SEPARATOR)))
        return column

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
        """Yield (row, cell) for each cell that matches the pattern in full."""
        start = 0
        for block in self.blocks:
            if pattern.search(block):
                cells = enumerate(block.split(SEPARATOR), start)
                yield from ((row, cell) for row, cell in cells if pattern.fullmatch(cell))
            start += block.count(SEPARATOR) + 1


def as_cell(number: float) -> str:
    """Write a number as a cell: "" for NaN, and a whole number without its ".0"."""
    return "" if number != number else repr(number).removesuffix(".0")


class NumberColumn(Column):
    """A column from a format that stores numbers and not text, with NaN for a gap."""

    def __init__(self, name: str, values: Array) -> None:
        super().__init__(name)
        self.values = values

    def __iter__(self) -> Iterator[str]:
        return map(as_cell, self.values.tolist())

    def __getitem__(self, row: int) -> str:
        return as_cell(self.values[row].item())


class NamedColumns:
    """A table in any format: its columns, each row's line number, and notes on its reading."""

    row_word: ClassVar[str] = "line"  # in messages
    delimiter = ","
    has_stray_rows = False  # whether totals, units and notes may stand among its rows
    has_names = True  # or else its columns only have numbers, and all are features
    unused: Sequence[Column] = ()  # the columns that the file itself marks as no features
    inputs: Collection[Column] = ()  # the columns that the file marks as features
    unsupported_options: tuple[str, ...] = ()  # the options that have no effect on this format
    keeps_text = False  # whether a user's estimator gets its text as it is

    def __init__(self, columns: Sequence[Column], lines: Indices) -> None:
        self.columns, self.lines = list(columns), lines
        self.names = [column.name for column in columns]
        self.notes: dict[str, list[object]] = {}  # how it was read: a list under each heading

    def note(self, heading: str, items: Sequence[object] | None = None) -> None:
        """Record a note for the user: a sentence, or more items for the list under a heading.

        An empty list of items records nothing.
        """
        if items is None or items:
            self.notes.setdefault(heading, []).extend(items or ())

    def skip_rows(self, rows: Sequence[int] | Array, reason: str) -> Array:
        """Note these rows as skipped for the reason, and return a mask of the other rows."""
        self.note(f"lines skipped, {reason}", self.lines[rows].tolist())
        return ~np.isin(np.arange(len(self.lines)), rows)

    def find(self, name: str, option: str) -> Column:
        """Return the column of that name, ignoring letter case unless one matches exactly.

        option is the setting that gave the name. It starts the error for an unknown or repeated
        name.
        """
        for normalise in (str, str.casefold):
            wanted = normalise(name.strip())
            matches = [
                index for index, other in enumerate(self.names) if normalise(other) == wanted
            ]
            if len(matches) > 1:
                raise InputError(f"{option}: {len(matches)} columns are named {quoted(name)}")
            if matches:
                return self.columns[matches[0]]
        raise InputError(f"{option}: no column {quoted(name)}; {suggest(name, self.names)}")

    def check_rows(self, rows: Array) -> None:
        """Raise InputError if one of these rows of data can be read in two ways."""

    def place(self, row: int) -> str:
        """Say where a row stands, for a message: "line 7"."""
        return f"{self.row_word} {self.lines[row]}"

    def cell(self, column: Column, row: int) -> str:
        """Describe a cell for a message: "line 7: 'abc' in height"."""
        return f"{self.place(row)}: {quoted(column[row])} in {column.name}"

    def target(self, name: str | None, option: str) -> Column | None:
        """Return the column of classes by its name. Without a name, a format may have a default."""
        return None if name is None else self.find(name, option)
