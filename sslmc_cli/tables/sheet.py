"""A CSV file that remembers its own text, so that columns can be added and nothing else changes."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from io import BytesIO, StringIO, TextIOWrapper
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, listed
from sslmc_cli.result_table import guarded
from sslmc_cli.tables.cell_numbers import number_in
from sslmc_cli.tables.columns import Column, NamedColumns, check_size
from sslmc_cli.tables.layout import find_layout
from sslmc_cli.tables.text import Record, Text, long_cells, tidy

BLOCK_CELLS, FEWEST_BLOCK_ROWS = 50_000, 32
LONG_ROWS = "lines where a quotation mark opens a cell of several lines"
_NAMES_ROWS = re.compile(r"(?i).*(id|name|no\.?|nr\.?|number|index|key|code)|row.*|#|")


class Sheet(NamedColumns):
    """The columns of a CSV file. Its rows are the records below the header, except blank ones."""

    has_stray_rows = True

    def __init__(self, text: Text, target: str | None, *, may_be_one_column: bool = False) -> None:
        if text.is_arff:
            raise InputError(
                "this is an ARFF file, which only a config's data reads; save it as CSV"
            )
        self.text, self.notes = text, {}
        with long_cells():
            self.delimiter, self.header = find_layout(self.text, target, may_be_one_column)
            rows = text.count_rows(self.delimiter + " \t", has_long_cells=True) - self.header.line
            check_size(rows, len(self.header.cells))
            self._read_rows()
        self.names = list(self.header.cells)
        if self._has_row_names():
            self.note("the first cell of each row is read as its name, which the header leaves out")
            self.names.insert(0, "")
        self._refuse_cells_without_a_column()
        del self.columns[len(self.names) :]
        for place, column in enumerate(self.columns):
            column.name = self.names[place] or f"column {place + 1}"

    def _rows(self) -> Iterator[Record]:
        """Yield the records below the header, skipping blank ones and repeats of the header."""
        names = self.header.cells
        header_letters = "".join(names).replace(" ", "")
        has_words = any(name and number_in(name) is None for name in names)
        for record in self.text.records(self.delimiter):
            line, text, cells = record
            joined = "".join(cells)
            if line >= self.header.line and ("\n" in joined or "\r" in joined):
                if text.count('"') % 2:
                    raise InputError(f"line {line}: a quotation mark is never closed")
                self.note(LONG_ROWS, [line])
            if not (joined := tidy(joined)) or line == self.header.line:
                continue
            if line < self.header.line:
                self.note(f"lines skipped, above the header on line {self.header.line}", [line])
            elif has_words and joined.replace(" ", "") == header_letters:
                self.note("lines skipped, that repeat the header", [line])
            else:
                yield record

    def _read_rows(self) -> None:
        """Fill the columns, and record each row's line number, width and quoting."""
        # Beyond the header's columns, one may hold row names, and the last gathers any others.
        width = len(self.header.cells) + 1
        self.columns = [Column("") for _ in range(width + 1)]
        lines, widths = array("i"), array("i")
        self._all_quoted = self._first_quoted = True
        rows, between_quotes = self._rows(), f'"{self.delimiter}"'
        while records := list(islice(rows, max(BLOCK_CELLS // width, FEWEST_BLOCK_ROWS))):
            for line, text, cells in records:
                lines.append(line)
                widths.append(len(cells))
                self._first_quoted &= text.startswith('"')
                self._all_quoted = self._all_quoted and text.count(between_quotes) >= len(cells) - 1
                cells[width:] = ["".join(cells[width:])]
            check_size(len(lines), width - 1)  # a stray quotation mark hides rows from count_rows
            by_column = zip_longest(*(record.cells for record in records), fillvalue="")
            for column in self.columns:
                column.extend(next(by_column, [""] * len(records)))
        if not lines:
            raise InputError("there are no rows below the header")
        self.lines, self.widths = np.asarray(lines), np.asarray(widths)

    def _has_row_names(self) -> bool:
        """Tell whether each row starts with a name that the header omits, as R writes a table.

        Refuse the file if the extra cell may as well come from a delimiter at the end of each row.
        """
        first, last = self.columns[0], self.columns[len(self.names)]
        if np.any(self.widths != len(self.names) + 1):
            return False
        counts_rows = all(cell == str(row) for row, cell in enumerate(first, 1))
        if not (self._first_quoted or counts_rows or self.delimiter.isspace()):
            return False
        if not counts_rows and len(set(first)) < len(self.lines):
            return False
        if any(last):
            return True
        # With the last column empty, each row may just as well end in a separator too many.
        if _NAMES_ROWS.fullmatch(self.names[0]) or self._all_quoted:
            return False
        if self._first_quoted and all(cell.isdigit() for cell in first):
            return True
        if counts_rows or (self._first_quoted and self.header.text.startswith('"')):
            raise InputError(
                f"line {self.lines[0]}: the rows have a cell more than the header, and the last "
                "is empty; add a name to the header, at its start if the rows begin with their "
                "names, or else at its end"
            )
        return False

    def _refuse_cells_without_a_column(self) -> None:
        """Refuse a row that has a filled cell beyond the header's last column."""
        beyond = self.columns[len(self.names) :]
        filled = re.compile(r"(?s)[^\0]+")
        rows = [row for column in beyond for row, _ in column.matches(filled)]
        if rows:
            row = min(rows)
            raise InputError(
                f"line {self.lines[row]}: {self.widths[row]} cells, but the header on line "
                f"{self.header.line} has {len(self.names)}; put a cell that holds "
                f"{self.delimiter!r} in quotation marks"
            )

    def check_rows(self, rows: Array) -> None:
        """Refuse a row with an unusual number of cells, since they may be in the wrong columns."""
        widths, width = self.widths[rows], len(self.names)
        is_odd = (widths != width) & (widths != np.bincount(widths).argmax())
        if all(self.columns[-1]):  # then an empty cell too many has pushed none aside
            is_odd &= widths < width
        if is_odd.any():
            row, mark = rows[is_odd.argmax()], repr(self.delimiter)
            if self.widths[row] < width:
                advice = (
                    f"If the last are empty, end the line with a {mark} for each; "
                    f"if one is missing further left, put its {mark} there"
                )
            else:
                advice = (
                    f"If a cell holds a {mark}, put it in quotation marks; "
                    f"if not, delete the last {mark}"
                )
            raise InputError(
                f"line {self.lines[row]}: {self.widths[row]} cells, but the header has {width}. "
                + advice
            )

    def places(self, lines: Array, most: int = 40) -> str:
        """List line numbers for a message, with a spreadsheet's row numbers where they differ.

        They differ if a cell spans several lines.
        """
        text = f"{'lines' if len(lines) > 1 else 'line'} {listed(lines.tolist(), most)}"
        if LONG_ROWS not in self.notes:
            return text
        with long_cells():
            starts = np.fromiter((record.line for record in self.text.records(self.delimiter)), int)
        rows = np.searchsorted(starts, lines) + 1
        return f"{text} (in a spreadsheet, rows {listed(rows.tolist(), most)})"

    def with_columns(
        self, names: Sequence[str], additions: Iterable[tuple[int, tuple[str, ...]]]
    ) -> bytes:
        """Return the file's bytes with new columns appended, and all else unchanged.

        additions holds (line number, new cells), in the file's order. Other full rows get empty
        cells.
        """
        width = max(len(self.names), int(self.widths.max()))
        quote_all = self._all_quoted or self.delimiter == " "  # where an empty cell would vanish
        quoting: Any = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL

        @lru_cache(maxsize=2**14)
        def joined(cells: tuple[str, ...]) -> str:
            """Write cells as CSV text, guarded against being read as a spreadsheet's formula."""
            text = StringIO()
            writer = csv.writer(text, delimiter=self.delimiter, quoting=quoting)
            writer.writerow(map(guarded, cells))
            return text.getvalue().removesuffix("\r\n")

        def extended(text: str, cell_count: int, cells: tuple[str, ...]) -> str:
            """Pad a record's text to the full width, and add the cells before its line end."""
            body = text.rstrip("\r\n")
            padding = self.delimiter * (width - cell_count + 1)
            return body + padding + joined(cells) + text[len(body) :]

        def texts() -> Iterator[str]:
            """Yield the new file's text, one record at a time."""
            waiting = iter(additions)
            next_line, new_cells = next(waiting, (0, ()))
            yield self.text.mark
            for line, text, cells in self.text.records(self.delimiter):
                if line == self.header.line:
                    yield extended(text, len(self.names), tuple(names))
                elif line == next_line:
                    yield extended(text, len(cells), new_cells)
                    next_line, new_cells = next(waiting, (0, ()))
                else:
                    blanks = ("",) * len(names)
                    yield extended(text, len(cells), blanks) if len(cells) >= width else text

        data = BytesIO()
        out = TextIOWrapper(data, self.text.encoding, newline="")
        try:
            with long_cells():
                out.writelines(texts())
            out.flush()
        except UnicodeError:
            encoding = self.text.encoding
            raise InputError(
                f"--classes: a name cannot be written in {encoding}; save the table in UTF-8"
            ) from None
        return data.getvalue()
