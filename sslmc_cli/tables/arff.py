"""Read ARFF files, dense or sparse, and KEEL's .dat files, which add lines to the header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, about, quoted
from sslmc_cli.tables.columns import MAX_COLUMNS, Column, NamedColumns, NumberColumn, check_size
from sslmc_cli.tables.features import chosen_columns, columns_to_skip, is_identifier
from sslmc_cli.tables.labels import MAX_DECLARED, axis_count
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.text import Text

BLOCK_CELLS, FEWEST_BLOCK_ROWS = 200_000, 32  # the rows are read in blocks of this size
GAPS = ("?", "<null>")  # if they are not quoted; the second is KEEL's
KEELS_NO_CLASS = "unlabeled"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_VALUE = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|(?!['"])[^,]*+)\s*+(,|$)""")
_SPACED_VALUE = re.compile(rf"{_QUOTED}|[^\s,]+")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def _split_values(text: str) -> list[str]:
    """Split a line of values at the commas outside quotation marks, or failing that at spaces."""
    if "'" not in text and '"' not in text:
        return [value.strip() for value in text.split(",")]
    values, end = [], 0
    while match := _VALUE.match(text, end):
        values.append(match[1].strip())
        if not match[2]:
            return values
        end = match.end()
    return _SPACED_VALUE.findall(text)


def _unquoted(value: str) -> str:
    """Remove the quotation marks around an ARFF value, and resolve its backslash escapes."""
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1]).strip()


@dataclass(frozen=True)
class _Attribute:
    """A column, as the header of an ARFF file declares it."""

    name: str
    is_number: bool
    declared: tuple[str, ...]  # the values of a nominal attribute
    omitted: str  # the value that a sparse row means by leaving the attribute out

    @classmethod
    def of(cls, text: str) -> "_Attribute":
        """Parse the name and the type that follow @attribute."""
        if not (match := _ATTRIBUTE.match(text)):
            raise InputError("this attribute lacks a name or a type; write @attribute NAME TYPE")
        name, kind = _unquoted(match[1]), match[2]
        if kind.startswith("{"):
            values = _split_values(kind[1:-1])
            return cls(name, False, tuple(map(_unquoted, values)), values[0])
        if kind.lower() in ("numeric", "real", "integer"):
            return cls(name, True, (), "0")
        if kind.lower() in ("string", "date"):
            return cls(name, False, (), "?")
        raise InputError(
            f"the type {quoted(kind)} is not supported; "
            "if the name holds a space, put it in 'quotes'"
        )


def _content_lines(text: Text) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line, without % comments and blank lines."""
    for number, line in enumerate(text.lines(), 1):
        if line := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip():
            yield number, line


class Arff(NamedColumns):
    """The columns of an ARFF or KEEL file."""

    unsupported_options = ("decimal",)

    def __init__(self, text: Text, options: ReadOptions) -> None:
        lines = _content_lines(text)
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
        """Read the attributes, and KEEL's inputs and outputs, up to the line @data."""
        for number, line in lines:
            keyword, rest = (*line.split(maxsplit=1), "")[:2]
            with about(f"line {number}"):
                if (keyword := keyword.lower()) == "@data" and self._attributes:
                    return
                if keyword == "@attribute":
                    self._attributes.append(_Attribute.of(rest))
                elif keyword.removesuffix("s") in ("@input", "@output"):
                    role = keyword.removeprefix("@").removesuffix("s")
                    self._roles[role] = [_unquoted(name) for name in _split_values(rest)]
                elif keyword != "@relation":
                    raise InputError(f"expected @attribute, and then @data, not {quoted(line)}")
            if len(self._attributes) > MAX_COLUMNS:
                raise InputError(f"past the limit of {MAX_COLUMNS:,} columns")
        raise InputError("there is no line @data, which must stand above the rows")

    def _values(self, line_number: int, line: str) -> list[str]:
        """Split a dense or sparse line of data into one value for each attribute, still quoted."""
        width = len(self._attributes)
        if line.endswith("}") and re.search(r",\s*\{[\d.eE+-]+\}$", line):
            raise InputError(
                f"line {line_number}: the row has a weight, and weights are not supported"
            )
        if line.startswith("{") and line.endswith("}"):
            values = [attribute.omitted for attribute in self._attributes]
            for pair in filter(None, _split_values(line[1:-1])):
                index, value = (*pair.split(maxsplit=1), "")[:2]
                if not (value and re.fullmatch("[0-9]{1,9}", index) and int(index) < width):
                    raise InputError(
                        f"line {line_number}: {quoted(pair)} is not a column's number "
                        "followed by its value"
                    )
                values[int(index)] = value
            return values
        values = _split_values(line.removesuffix(","))
        if len(values) == 1:  # Weka also takes tabs or spaces
            values = _SPACED_VALUE.findall(line)
        if len(values) != width:
            raise InputError(f"line {line_number}: {len(values)} values, but {width} attributes")
        return values

    def _cells(self, attribute: _Attribute, values: tuple[str, ...], lines: list[int]) -> list[str]:
        """Unquote an attribute's values, with "" for a gap. Refuse one that is not declared.

        lines holds each value's line number, for the message.
        """
        cell_of = {value: "" if value in GAPS else _unquoted(value) for value in set(values)}
        if self._roles and KEELS_NO_CLASS in cell_of:
            cell_of[KEELS_NO_CLASS] = ""
        if attribute.declared and (undeclared := set(cell_of.values()) - {"", *attribute.declared}):
            pairs = zip(lines, values, strict=True)
            line, value = next(pair for pair in pairs if cell_of[pair[1]] in undeclared)
            if value != KEELS_NO_CLASS or len(undeclared) > 1:
                cell = quoted(cell_of[value])
                raise InputError(
                    f"line {line}: {cell} is not declared for {attribute.name}; "
                    "correct it, or add it to that @attribute line"
                )
            cell_of[value] = ""
        return [cell_of[value] for value in values]

    def _numbers(self, attribute: _Attribute, values: tuple[str, ...], lines: list[int]) -> Array:
        """Convert a numeric attribute's values to floats, with NaN for a gap. Refuse any text."""
        numbers = np.empty(len(values))
        for row, cell in enumerate(self._cells(attribute, values, lines)):
            try:
                numbers[row] = float(cell or "nan")
            except ValueError:
                place = f"line {lines[row]}: {quoted(cell)} in {attribute.name}"
                raise InputError(
                    f"{place} is not a number; correct it, or write ? for no value"
                ) from None
        return numbers

    def _read_rows(
        self, lines: Iterator[tuple[int, str]], row_count: int, categories: list[Column]
    ) -> None:
        """Fill the columns. Stop as soon as the categories' values so far pass the limit."""
        all_lines: list[int] = []
        numbers = {column: list[Array]() for column in self.columns}
        seen = {column: {""} for column in categories}
        block_rows = max(BLOCK_CELLS // len(self.columns), FEWEST_BLOCK_ROWS)
        while block := list(islice(lines, block_rows)):
            block_lines = [line_number for line_number, _ in block]
            all_lines += block_lines
            by_column = zip(
                *(self._values(line_number, line) for line_number, line in block), strict=True
            )
            for attribute, column, values in zip(
                self._attributes, self.columns, by_column, strict=True
            ):
                if attribute.is_number:
                    numbers[column].append(self._numbers(attribute, values, block_lines))
                else:
                    cells = self._cells(attribute, values, block_lines)
                    column.extend(cells)
                    if column in seen:
                        seen[column].update(cells)
            axes = sum(
                axis_count(len(distinct) - 1) for distinct in seen.values()
            )  # "" is no value
            check_size(row_count, 0, axes)
        if not all_lines:
            raise InputError("there are no rows below @data")
        for column in self.columns:
            if isinstance(column, NumberColumn):
                column.values = np.concatenate(numbers.pop(column))
        self.lines = np.array(all_lines)

    def target(self, name: str | None, option: str) -> Column:
        """Return the column of classes: the named one, or KEEL's output, or else the last."""
        if name is not None:
            return self.find(name, option)
        if outputs := self._roles.get("output"):
            if len(outputs) > 1:
                raise InputError(f"it has {len(outputs)} outputs; name one as {option}")
            return self.find(outputs[0], "@outputs")
        *others, last = self.columns
        likely_names = [
            column.name for column in others if column.name.lower() in ("class", "target", "label")
        ]
        if likely_names and not last.declared:
            raise InputError(
                f"are the classes in {likely_names[0]}, or in the last column? "
                f"Write {option}: {likely_names[0]}, or {option}: {last.name}"
            )
        self.note(f"the classes are {last.name}")
        return last
