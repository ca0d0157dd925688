"""A column of cells, in about as much memory as it takes in the file."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

SEPARATOR = "\0"  # which no text file holds


class Column:
    """Blocks of cells, each joined into one string: a string for each cell would take 60 bytes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.blocks: list[str] = []

    def extend(self, cells: Iterable[str]) -> None:
        block = SEPARATOR.join(map(str.strip, cells))
        self.blocks.append(block.replace("\u200b", "").replace("\ufeff", ""))

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(block.split(SEPARATOR) for block in self.blocks)

    def __getitem__(self, row: int) -> str:
        place, row = divmod(row, self.blocks[0].count(SEPARATOR) + 1)
        return self.blocks[place].split(SEPARATOR)[row]

    def without(self, words: Collection[str]) -> "Column":
        """With the cells that hold one of these words emptied."""
        if not any(word in block for word in words for block in self.blocks):
            return self
        column = Column(self.name)
        for block in self.blocks:
            column.extend("" if cell in words else cell for cell in block.split(SEPARATOR))
        return column

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
        """(row, cell) for each cell that is the pattern and no more."""
        start = 0
        for block in self.blocks:
            if pattern.search(block):
                cells = enumerate(block.split(SEPARATOR), start)
                yield from ((row, cell) for row, cell in cells if pattern.fullmatch(cell))
            start += block.count(SEPARATOR) + 1
