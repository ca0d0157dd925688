"""A file's bytes as CSV records, which are read again whenever needed, and as columns of cells."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sslmc_cli.errors import InputError, quoted

BYTE_ORDER_MARK = "\ufeff"
ARFF = re.compile(rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s")
LONGEST_CELL = 2**31 - 1
NOT_TEXT = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or another zip archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save the sheet as CSV",
    b"PAR1\x15": "a Parquet file; save it as CSV, with pandas.read_parquet(...).to_csv(...)",
    b"ARROW1\0": "a Feather file; save it as CSV, with pandas.read_feather(...).to_csv(...)",
    b"\x93NUMPY": "a NumPy .npy file; name a CSV table here, with a line for each of its rows",
    b"\x1f\x8b": "a gzip archive; unpack it",
}

SEPARATOR = "\0"  # which no text file holds


class Record(NamedTuple):
    line: int
    text: str  # as in the file, with its line ending
    cells: list[str]


def tidy(cell: str) -> str:
    return cell.strip().strip("\u200b\ufeff")


@contextmanager
def long_cells() -> Iterator[None]:
    """The csv module's limit holds for the whole process, so it is put back."""
    before = csv.field_size_limit(LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def file_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            wanted = size or most_bytes + 1  # a pipe has no size
            data = file.read(wanted) if size <= most_bytes else b""
    except OSError as error:
        raise InputError(f"{error.strerror}") from None
    if max(size, len(data)) > most_bytes:
        raise InputError(f"past the limit of {most_bytes >> 20:,} MB")
    if not data:
        raise InputError("the file is empty")
    for signature, kind in NOT_TEXT.items():
        if data.startswith(signature):
            raise InputError(f"this is {kind}")
    return data


class Text:
    def __init__(self, path: Path, encoding: str | None, most_bytes: int) -> None:
        """encoding is None for a command that has no --encoding."""
        self.data, self.encoding = file_bytes(path, most_bytes), encoding or "utf-8"
        if ARFF.match(self.data):
            raise InputError(
                "this is an ARFF file, which only a config's data reads; save it as CSV"
            )
        try:
            stream = self._open()
            is_text = not any("\0" in block for block in iter(lambda: stream.read(2**20), ""))
        except LookupError:
            raise InputError(f"--encoding: unknown encoding {quoted(encoding)}") from None
        except UnicodeError:
            is_text = False
        if not is_text:
            option = ", or give --encoding (cp1252? utf-16?)" if encoding else ""
            raise InputError(f"not {self.encoding} text; save it as CSV in UTF-8{option}")
        self.mark = BYTE_ORDER_MARK if self._open().read(1) == BYTE_ORDER_MARK else ""

    def _open(self) -> TextIOWrapper:
        return TextIOWrapper(BytesIO(self.data), self.encoding, newline="")

    def records(self, delimiter: str, most_characters: float = float("inf")) -> Iterator[Record]:
        """Use it within long_cells()."""
        consumed: list[str] = []

        def lines() -> Iterator[str]:
            stream, characters = self._open(), 0
            stream.read(len(self.mark))
            for text in stream:
                consumed.append(text)
                yield text
                if (characters := characters + len(text)) > most_characters:
                    return

        line = 1
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            yield Record(line, "".join(consumed), cells)
            line += len(consumed)
            consumed.clear()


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
