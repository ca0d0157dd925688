"""A file's bytes as lines or CSV records, which are read again whenever they are needed."""

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sslmc_cli.errors import InputError, quoted

BYTE_ORDER_MARK = "\ufeff"
MAX_BYTES = 500 * 2**20
ARFF = re.compile(r"(?i)\ufeff?(\s|%[^\r\n]*+)*+@relation\s")
LONGEST_CELL = 2**31 - 1
BLOCK_CHARACTERS = 2**18
ARFF_START_CHARACTERS = 2**20  # within which @relation must stand
NOT_TEXT = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or another zip archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save the sheet as CSV",
    b"PAR1\x15": "a Parquet file; save it as CSV, with pandas.read_parquet(...).to_csv(...)",
    b"ARROW1\0": "a Feather file; save it as CSV, with pandas.read_feather(...).to_csv(...)",
    b"\x93NUMPY": "a NumPy .npy file; name a CSV table here, with a line for each of its rows",
    b"\x1f\x8b": "a gzip archive; unpack it, or end its name with .gz",
}


class Record(NamedTuple):
    """One row of a CSV file, which starts on this line and may span several."""

    line: int
    text: str  # as in the file, with its line ending
    cells: list[str]


def tidy(cell: str) -> str:
    """Strip the spaces and zero-width characters around a cell."""
    return cell.strip().strip("\u200b\ufeff")


@contextmanager
def long_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell's length, and restore it, since it is global."""
    before = csv.field_size_limit(LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def format_of(path: Path) -> str:
    """Return a file's suffix in lower case, ignoring a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def file_bytes(path: Path, most_bytes: int = MAX_BYTES, *, is_binary: bool = False) -> bytes:
    """Read a file, and unpack it if its name ends in .gz.

    Refuse one that is empty or too large. Unless is_binary, also refuse known formats that are not
    text.
    """
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            wanted = size or most_bytes + 1  # a pipe has no size
            data = file.read(wanted) if size <= most_bytes else b""
        if path.suffix.lower() == ".gz":
            data = gzip.open(BytesIO(data)).read(most_bytes + 1)  # noqa: SIM115
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"this is not a complete gzip archive ({error})") from None
    except OSError as error:
        raise InputError(f"{error.strerror}") from None
    if max(size, len(data)) > most_bytes:
        raise InputError(f"past the limit of {most_bytes >> 20:,} MB")
    if not data:
        raise InputError("the file is empty")
    for signature, kind in NOT_TEXT.items():
        if data.startswith(signature) and not is_binary:
            raise InputError(f"this is {kind}")
    return data


class Text:
    """A text file's bytes and encoding. mark is its byte order mark, or ""."""

    def __init__(self, data: bytes, encoding: str = "utf-8", option: str | None = None) -> None:
        """Refuse bytes that are not text. option is the setting for the encoding, if any."""
        self.data, self.encoding = data, encoding
        try:
            is_text = not any("\0" in block for block in self._blocks())
        except LookupError:
            raise InputError(f"{option}: unknown encoding {quoted(encoding)}") from None
        except UnicodeError:
            is_text = False
        if not is_text:
            advice = f", or give {option} (cp1252? utf-16?)" if option else ""
            raise InputError(f"not {encoding} text; save it in UTF-8{advice}")
        self.mark = BYTE_ORDER_MARK if self._open().read(1) == BYTE_ORDER_MARK else ""

    @classmethod
    def of(cls, path: Path, encoding: str = "utf-8", option: str | None = None) -> "Text":
        """Read the text file at this path."""
        return cls(file_bytes(path), encoding, option)

    @property
    def is_arff(self) -> bool:
        return bool(ARFF.match(self._open().read(ARFF_START_CHARACTERS)))

    def lines(self) -> Iterator[str]:
        """Return the lines with their line ends, and without a byte order mark."""
        stream = self._open()
        stream.read(len(self.mark))
        return stream

    def _open(self, newline: str | None = "") -> TextIOWrapper:
        return TextIOWrapper(BytesIO(self.data), self.encoding, newline=newline)

    def _blocks(self, newline: str | None = "") -> Iterator[str]:
        """Yield the decoded text in blocks. With newline=None, every line end becomes LF."""
        stream = self._open(newline)
        while block := stream.read(BLOCK_CHARACTERS):
            yield block

    def digests(self) -> tuple[str, ...]:
        """Return the file's sha256 with LF line ends, with CRLF, and as it is, without repeats."""
        digests = []
        for line_end in ("\n", "\r\n"):
            digest = sha256()
            blocks = (block.replace("\n", line_end) for block in self._blocks(newline=None))
            for data in codecs.iterencode(blocks, self.encoding, "backslashreplace"):
                digest.update(data)
            digests.append(digest.hexdigest())
        return tuple(dict.fromkeys([*digests, sha256(self.data).hexdigest()]))

    def count_rows(self, blanks: str, *, comments: str = "", has_long_cells: bool = False) -> int:
        """Count the lines that hold more than blanks, far faster than they can be read.

        A line that starts with a character of comments is not counted. With has_long_cells,
        neither is one that starts between quotation marks.
        """
        rows, last, is_quoted = 0, b"\n", False
        for block in self._blocks(newline=None):
            data = last + block.encode(errors="replace").translate(None, blanks.encode())
            characters = np.frombuffer(data, np.uint8)
            is_end, after = characters == ord("\n"), characters[1:]
            starts_row = is_end[:-1] & ~is_end[1:]
            for comment in comments:
                starts_row &= after != ord(comment)
            if has_long_cells and (is_quoted or '"' in block):
                is_mark = after == ord('"')
                is_inside = np.logical_xor.accumulate(is_mark) ^ is_quoted
                starts_row &= is_inside == is_mark  # an opening mark itself counts as inside
                is_quoted = bool(is_inside[-1]) if len(after) else is_quoted
            rows, last = rows + int(np.count_nonzero(starts_row)), data[-1:]
        return rows

    def records(self, delimiter: str, most_characters: float = float("inf")) -> Iterator[Record]:
        """Yield the CSV records, stopping after about most_characters. Call within long_cells()."""
        consumed: list[str] = []

        def lines() -> Iterator[str]:
            """Yield the file's lines up to the limit, and keep each for its record's text."""
            characters = 0
            for text in self.lines():
                consumed.append(text)
                yield text
                if (characters := characters + len(text)) > most_characters:
                    return

        line = 1
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            yield Record(line, "".join(consumed), cells)
            line += len(consumed)
            consumed.clear()
