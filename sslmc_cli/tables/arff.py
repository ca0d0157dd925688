"""ARFF as Weka and OpenML write it, dense or sparse, and KEEL's .dat, which adds to its header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from sslmc_cli.errors import InputError, about, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.columns import MAX_COLUMNS, Column, NamedColumns, NumberColumn, check_size
from sslmc_cli.tables.features import chosen_columns, columns_to_skip, is_identifier
from sslmc_cli.tables.labels import MAX_DECLARED, axis_count
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.text import Text

BLOCK_CELLS = 200_000
GAPS = ("?", "<null>")  # if they are not quoted; the second is KEEL's
KEELS_NO_CLASS = "unlabeled"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_VALUE = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|(?!['"])[^,]*+)\s*+(,|$)""")
_SPACED_VALUE = re.compile(rf"{_QUOTED}|[^\s,]+")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def _split(text: str) -> list[str]:
    """At the commas outside quotation marks."""
    if "'" not in text and '"' not in text:
        return [value.strip() for value in text.split(",")]
    values, end = [], 0
    while found := _VALUE.match(text, end):
        values.append(found[1].strip())
        if not found[2]:
            return values
        end = found.end()
    return _SPACED_VALUE.findall(text)


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1]).strip()


@dataclass(frozen=True)
class _Attribute:
    name: str
    is_number: bool
    declared: tuple[str, ...]  # of a nominal one
    omitted: str  # what a sparse row means by leaving it out

    @classmethod
    def of(cls, text: str) -> "_Attribute":
        if not (found := _ATTRIBUTE.match(text)):
            raise InputError("write @attribute NAME TYPE")
        name, kind = _unquoted(found[1]), found[2]
        if kind.startswith("{"):
            values = _split(kind[1:-1])
            return cls(name, False, tuple(map(_unquoted, values)), values[0])
        if kind.lower() in ("numeric", "real", "integer"):
            return cls(name, True, (), "0")
        if kind.lower() in ("string", "date"):
            return cls(name, False, (), "?")
        raise InputError(
            f"the type {quoted(kind)} is not read; put a name that holds a space in 'quotes'"
        )


def _lines(text: Text) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.lines(), 1):
        if line := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip():
            yield number, line


class Arff(NamedColumns):
    idle_options = ("decimal",)

    def __init__(self, text: Text, options: ReadOptions) -> None:
        lines = _lines(text)
        self._attributes: list[_Attribute] = []
        self._roles: dict[str, list[str]] = {}  # KEEL's inputs and outputs
        self._read_header(lines)
        rows = text.count_rows(" \t", comments="%@")
        check_size(rows, len(self._attributes))
        columns = [
            NumberColumn(attribute.name, np.empty(0))
            if attribute.is_number
            else Column(attribute.name, attribute.declared, is_text=True)
            for attribute in self._attributes
        ]
        super().__init__(columns, np.empty(0, int))
        if inputs := self._columns_of("input"):
            outputs = self._columns_of("output") or {self.columns[-1]}
            self.inputs, self.unused = inputs, list({*self.columns} - inputs - outputs)
        self._read_rows(lines, rows, self._categories(options))

    def _columns_of(self, role: str) -> set[Column]:
        """Return the columns that KEEL's @inputs or @outputs names. Refuse an unknown name."""
        by_name = {column.name: column for column in self.columns}  # find() is slow for thousands
        names = filter(None, self._roles.get(role, ()))
        return {by_name.get(name) or self.find(name, f"@{role}s") for name in names}

    def _categories(self, options: ReadOptions) -> list[Column]:
        """Return the nominal columns that will become an axis for each of their values."""
        chosen = chosen_columns(self, options)
        skip = {self.target(options.target, "target"), *columns_to_skip(self, options)}
        return [
            column
            for column in chosen or self.columns
            if column not in skip
            and 0 < len(column.declared) <= MAX_DECLARED
            and (chosen or not is_identifier(self, column))
        ]

    def _read_header(self, lines: Iterator[tuple[int, str]]) -> None:
        for number, line in lines:
            keyword, rest = (*line.split(maxsplit=1), "")[:2]
            with about(f"line {number}"):
                if (keyword := keyword.lower()) == "@data" and self._attributes:
                    return
                if keyword == "@attribute":
                    self._attributes.append(_Attribute.of(rest))
                elif keyword.removesuffix("s") in ("@input", "@output"):
                    self._roles[keyword[1:].removesuffix("s")] = [*map(_unquoted, _split(rest))]
                elif keyword != "@relation":
                    raise InputError(f"expected @attribute, and then @data, not {quoted(line)}")
            if len(self._attributes) > MAX_COLUMNS:
                raise InputError(f"past the limit of {MAX_COLUMNS:,} columns")
        raise InputError("there is no line @data")

    def _values(self, number: int, line: str) -> list[str]:
        width = len(self._attributes)
        if line.endswith("}") and re.search(r",\s*\{[\d.eE+-]+\}$", line):
            raise InputError(f"line {number}: the row has a weight, and weights are not supported")
        if line.startswith("{") and line.endswith("}"):
            values = [own.omitted for own in self._attributes]
            for pair in filter(None, _split(line[1:-1])):
                place, value = (*pair.split(maxsplit=1), "")[:2]
                if not (value and re.fullmatch("[0-9]{1,9}", place) and int(place) < width):
                    raise InputError(f"line {number}: {quoted(pair)} is no column and its value")
                values[int(place)] = value
            return values
        values = _split(line.removesuffix(","))
        if len(values) == 1:  # Weka also takes tabs or spaces
            values = _SPACED_VALUE.findall(line)
        if len(values) != width:
            raise InputError(f"line {number}: {len(values)} values, but {width} attributes")
        return values

    def _cells(self, own: _Attribute, values: tuple[str, ...], lines: list[int]) -> list[str]:
        meant = {value: "" if value in GAPS else _unquoted(value) for value in set(values)}
        if self._roles and KEELS_NO_CLASS in meant:
            meant[KEELS_NO_CLASS] = ""
        if own.declared and (strays := set(meant.values()) - {"", *own.declared}):
            pairs = zip(lines, values, strict=True)
            line, value = next(pair for pair in pairs if meant[pair[1]] in strays)
            if value != KEELS_NO_CLASS or len(strays) > 1:
                stray = quoted(meant[value])
                raise InputError(f"line {line}: {stray} is not declared for {own.name}")
            meant[value] = ""
        return [meant[value] for value in values]

    def _numbers(self, own: _Attribute, values: tuple[str, ...], lines: list[int]) -> Array:
        numbers = np.empty(len(values))
        for row, cell in enumerate(self._cells(own, values, lines)):
            try:
                numbers[row] = float(cell or "nan")
            except ValueError:
                place = f"line {lines[row]}: {quoted(cell)} in {own.name}"
                raise InputError(f"{place} is no number") from None
        return numbers

    def _read_rows(
        self, lines: Iterator[tuple[int, str]], row_count: int, categories: list[Column]
    ) -> None:
        """Fill the columns. Stop as soon as the categories' values so far pass the limit."""
        all_lines: list[int] = []
        numbers = {column: list[Array]() for column in self.columns}
        seen = {column: {""} for column in categories}
        while block := list(islice(lines, max(BLOCK_CELLS // len(self.columns), 32))):
            all_lines += (block_lines := [number for number, _ in block])
            by_column = zip(*(self._values(number, line) for number, line in block), strict=True)
            for attribute, column, values in zip(
                self._attributes, self.columns, by_column, strict=True
            ):
                if attribute.is_number:
                    numbers[column].append(self._numbers(attribute, values, block_lines))
                else:
                    column.extend(cells := self._cells(attribute, values, block_lines))
                    if column in seen:
                        seen[column].update(cells)
            check_size(row_count, 0, sum(axis_count(len(found) - 1) for found in seen.values()))
        if not all_lines:
            raise InputError("there are no rows below @data")
        for column in self.columns:
            if isinstance(column, NumberColumn):
                column.values = np.concatenate(numbers.pop(column))
        self.lines = np.array(all_lines)

    def target(self, name: str | None, option: str) -> Column:
        """By default KEEL's output, or else the last column."""
        if name is not None:
            return self.find(name, option)
        if outputs := self._roles.get("output"):
            if len(outputs) > 1:
                raise InputError(f"it has {len(outputs)} outputs; name one as {option}")
            return self.find(outputs[0], "@outputs")
        *others, last = self.columns
        named = [own.name for own in others if own.name.lower() in ("class", "target", "label")]
        if named and not last.declared:
            raise InputError(
                f"are the classes in {named[0]}, or in the last column? "
                f"Write {option}: {named[0]}, or {option}: {last.name}"
            )
        self.note(f"the classes are {last.name}")
        return last
