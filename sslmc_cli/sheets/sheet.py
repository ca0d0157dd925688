"""A CSV file that remembers its own text, so that columns can be added and nothing else changes."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.output.spreadsheet import guarded

MAX_BYTES = 500 * 2**20
MAX_COLUMNS = 20_000
DELIMITERS = ("\t", ";", ",", "|")
SAMPLE_RECORDS = 200


@dataclass(slots=True)
class Record:
    line: int
    text: str  # as in the file, with its line ending
    cells: list[str]  # without the spaces around them


def column(rows: Sequence[Record], place: int) -> list[str]:
    return [row.cells[place] if place < len(row.cells) else "" for row in rows]


def _records(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Record]:
    consumed: list[str] = []

    def lines() -> Iterator[str]:
        for line in StringIO(text, newline=""):
            consumed.append(line)
            yield line

    csv.field_size_limit(MAX_BYTES)
    line = 1
    for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
        raw = "".join(consumed)
        if strict and len(consumed) > 1 and raw.count('"') % 2:
            raise InputError(f"line {line}: a quotation mark is never closed")
        yield Record(line, raw, [cell.strip().strip("\u200b\ufeff") for cell in cells])
        line += len(consumed)
        consumed.clear()


def _filled(record: Record) -> int:
    return sum(map(bool, record.cells))


def _layout(sample: str, delimiter: str, target: str | None) -> tuple[float, int, int]:
    """How well the delimiter fits, the width that it gives, and the place of the header."""
    records = list(islice(_records(sample, delimiter, strict=False), SAMPLE_RECORDS))
    widths = Counter(len(record.cells) for record in records if _filled(record) > 1)
    if not widths:
        return 0, 0, 0
    width, most = widths.most_common(1)[0][0], max(map(_filled, records))
    wide = [n for n, record in enumerate(records) if _filled(record) > max(most / 2, 1)] or [0]
    naming = [
        n for n in wide if target and target.casefold() in map(str.casefold, records[n].cells)
    ]
    full = [n for n in wide if len(records[n].cells) >= width - 1]
    header = (naming or full or wide)[0]
    # Decimal commas split the rows, but not the header, so the two must agree.
    fit = widths[len(records[header].cells)] / len(records) + 2 * bool(naming)
    return fit, width, header


class Sheet:
    def __init__(self, path: Path, encoding: str, target: str | None) -> None:
        self.path, self.encoding = path, encoding
        text = self._read()
        self.mark = "\ufeff" if text.startswith("\ufeff") else ""
        text = text.removeprefix(self.mark)
        layouts = {d: _layout(text[: 2**22], d, target and target.strip()) for d in DELIMITERS}
        self.delimiter = max(layouts, key=lambda delimiter: layouts[delimiter][0])
        _, width, header = layouts[self.delimiter]
        if not 2 <= width <= MAX_COLUMNS:
            raise InputError(
                f"expected 2 to {MAX_COLUMNS:,} columns, split by commas, semicolons or tabs"
            )
        self.records = list(_records(text, self.delimiter))
        self.header = self.records[header]
        self.names = self.header.cells
        self.rows = [
            r for r in self.records[header + 1 :] if any(r.cells) and r.cells != self.names
        ]
        if not self.rows:
            raise InputError("there are no rows below the header")
        if self._has_row_names():
            self.names.insert(0, "")
        for row in self.rows:
            if any(row.cells[len(self.names) :]):
                raise InputError(
                    f"line {row.line}: {len(row.cells)} cells, but the header on line "
                    f"{self.header.line} has {len(self.names)}; put a cell that holds "
                    f"{self.delimiter!r} in quotation marks"
                )

    def _has_row_names(self) -> bool:
        """R's write.table gives each row a quoted name, which has no cell in the header."""
        longer = all(len(row.cells) == len(self.names) + 1 for row in self.rows)
        named = all(row.text.startswith('"') for row in self.rows) or self.delimiter == "\t"
        return longer and named and any(row.cells[-1] for row in self.rows)

    def _read(self) -> str:
        try:
            with self.path.open("rb") as file:
                size = self.path.stat().st_size
                data = file.read(MAX_BYTES + 1) if size <= MAX_BYTES else b""
            if max(size, len(data)) > MAX_BYTES:
                raise InputError(f"past the limit of {MAX_BYTES >> 20} MB")
            if not data:
                raise InputError("the file is empty")
            text = data.decode(self.encoding)
        except OSError as error:
            raise InputError(f"{error.strerror}") from None
        except LookupError:
            raise InputError(f"--encoding: unknown encoding {quoted(self.encoding)}") from None
        except UnicodeError:
            text = "\0"
        if "\0" in text:
            raise InputError(
                f"not {self.encoding} text; save it as CSV, or give --encoding (cp1252? utf-16?)"
            )
        return text

    def find(self, name: str, option: str) -> int:
        for same in (str, str.casefold):
            places = [n for n, other in enumerate(self.names) if same(other) == same(name.strip())]
            if len(places) > 1:
                raise InputError(f"{option}: {len(places)} columns are named {quoted(name)}")
            if places:
                return places[0]
        raise InputError(f"{option}: no column {quoted(name)}; {suggest(name, self.names)}")

    def with_columns(self, names: Sequence[str], cells: Mapping[int, Sequence[str]]) -> bytes:
        """The file with more columns. cells holds them for each row, by its line."""
        added = {**cells, self.header.line: names}
        width = max(len(record.cells) for record in (self.header, *self.rows))
        all_quoted = all(row.text.count(f'"{self.delimiter}"') >= width - 1 for row in self.rows)
        quoting: Any = csv.QUOTE_ALL if all_quoted else csv.QUOTE_MINIMAL
        out = StringIO(newline="")
        out.write(self.mark)
        for record in self.records:
            if record.line not in added and len(record.cells) < width:
                out.write(record.text)
                continue
            body = record.text.rstrip("\r\n")
            new = StringIO(newline="")
            writer = csv.writer(new, delimiter=self.delimiter, quoting=quoting)
            writer.writerow(map(guarded, added.get(record.line, [""] * len(names))))
            padding = self.delimiter * (width - len(record.cells) + 1)
            out.write(
                body + padding + new.getvalue().removesuffix("\r\n") + record.text[len(body) :]
            )
        try:
            return out.getvalue().encode(self.encoding)
        except UnicodeError:
            raise InputError(f"--classes: a name cannot be written in {self.encoding}") from None
