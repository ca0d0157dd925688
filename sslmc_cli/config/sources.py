"""Read a YAML file, or --set, into mappings, lists and text that remembers where it was typed.

YAML's type guessing is not used: it reads 1e4 as text, 010 as 8 and `no` as false, and keeps the
last of two equal keys. Here every value stays as typed until its key says what it must be.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import yaml

import sslmc_cli
from sslmc_cli.errors import InputError, quoted, shortened

MAX_DEPTH = 20
MAX_VALUES = 200_000  # after aliases are expanded
EMPTY = ("", "~", "null", "Null", "NULL")

MAX_BYTES = 2**20
MAX_MANIFEST_BYTES = 2**26
TOO_LARGE = "past the limit of 1 MB for a config, or 64 MB for a manifest"
# After --set, the values of these keys are free text and not YAML.
TEXT_KEYS = ("title", "xlabel", "ylabel", "name", "decimal")
# These take names of files, columns or cells, or a list of such names.
NAME_KEYS = {"data", "target", "groups", "test", "features", "ignore", "memberships"}
NAME_KEYS |= {"classes", "missing"}
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


class TypedText(str):
    """A text from a config, which remembers where it was typed."""

    where: str  # such as "fig4.yaml, line 3"

    @classmethod
    def at(cls, value: str, where: str) -> Self:
        """Return the text, marked with where it was typed."""
        text = cls(value)
        text.where = where
        return text


class PlacedError(InputError):
    """A problem with one value. `where` is the value's file and line, if they are known."""

    def __init__(self, problem: str, value: object = None) -> None:
        super().__init__(problem)
        self.where: str | None = getattr(value, "where", None)


LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse_yaml(source: bytes | str, place: Callable[[int], str]) -> Any:
    """Parse YAML into dicts, lists and TypedText. A syntax error becomes an InputError.

    `place` turns a line number into the start of a message, such as "fig4.yaml, line 3".
    """
    try:
        return _Builder(yaml.parse(source, LOADER), place).document()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "while scanning" in str(error.context) else error.problem_mark
        line = (mark.line if mark else 0) + 1
        raise InputError(
            f"{place(line)}: {error.problem}; {_syntax_advice(error, source)}"
        ) from None
    except yaml.reader.ReaderError as error:
        line = 1 + (source[: error.position].count(b"\n") if isinstance(source, bytes) else 0)
        raise InputError(f"{place(line)}: {error.reason}; save it as UTF-8 text") from None


def _syntax_advice(error: yaml.MarkedYAMLError, source: bytes | str) -> str:
    """Guess the cause of a YAML syntax error, and return advice on how to fix it."""
    text = source if isinstance(source, str) else source.decode(errors="replace")
    if re.search("(?m)[:-]\u00a0|^ *\u00a0", text):
        return "replace the non-breaking spaces, as pasted from a web page, with plain ones"
    if text.lstrip().startswith("```"):
        return "remove the ``` lines"
    lines, mark = text.splitlines(), error.problem_mark
    line = lines[mark.line] if mark and mark.line < len(lines) else ""
    comma_follows_bracket = mark and re.search(r"[\]}]\s*,$", line[: mark.column + 1])
    is_inside_brackets = "flow" in str(error.context)
    if comma_follows_bracket and not is_inside_brackets:
        inner_lists = re.sub(r"^[^\[{]*|\s+#.*", "", line).strip()  # no key and no comment
        return f"add the outer brackets, as in {shortened(f'[{inner_lists}]')}"
    parser_message = f"{error.context} {error.problem}"
    if "quoted scalar" in parser_message and (
        "escape" in parser_message or "hexdecimal" in parser_message
    ):
        return "put text with a backslash in 'single quotes'"
    if "flow" in parser_message or "quoted scalar" in parser_message:
        return "check that every bracket and quotation mark up to here is closed"
    if "cannot start" in parser_message or "tab" in parser_message:
        return "indent with spaces, not tabs, and put text that starts with a symbol in 'quotes'"
    return (
        "write each line as key: value, with a space after the colon and an even indent, "
        "and put text that holds a colon or a bracket in 'quotes'"
    )


class _Builder:
    """Builds dicts, lists and TypedText from the events of YAML's parser."""

    def __init__(self, events: Iterator[Any], place: Callable[[int], str]) -> None:
        self.events, self.place = events, place
        self.anchors: dict[
            str, tuple[Any, int]
        ] = {}  # each anchor's value, and its count of values
        self.value_count = 0

    def refuse(self, event: Any, problem: str) -> InputError:
        """Return an InputError that states the problem at the line of this parser event."""
        return InputError(f"{self.place(event.start_mark.line + 1)}: {problem}")

    def document(self) -> Any:
        """Build the file's only document. Return None if the file is empty."""
        tree = None
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            root = self.node(event, 0, "")
            if root is None:
                continue
            if tree is not None:
                raise self.refuse(
                    event, "a second document starts here; use the key cases, or another file"
                )
            tree = root
        return tree

    def node(self, event: Any, depth: int, key_prefix: str) -> Any:
        """Build the value that starts at this event: a TypedText, None, a list or a dict.

        `key_prefix` starts any message about the value. It is "delta: ", for example, or empty.
        """
        count_before = self.value_count
        where = self.place(event.start_mark.line + 1)
        if depth > MAX_DEPTH:
            raise self.refuse(event, f"nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(
                    event,
                    f"no anchor &{event.anchor} ends above this line; "
                    f"if *{event.anchor} is text, put it in 'quotes'",
                )
            value, size = self.anchors[event.anchor]
            self.count(event, size)
            return value
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|seq|map)", event.tag):
            raise self.refuse(event, f"{key_prefix}tags such as {quoted(event.tag)} are not read")
        self.count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            is_blank = not event.style and event.value in EMPTY
            if is_blank and event.anchor and not event.value:
                name = f"&{event.anchor}"
                raise self.refuse(
                    event, f"{key_prefix}{name} has no value; if it is a name, write '{name}'"
                )
            value = None if is_blank else TypedText.at(event.value, where)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(depth, key_prefix)
        else:
            value = self.mapping(depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.value_count - count_before
        return value

    def count(self, event: Any, added: int) -> None:
        """Add to the count of values read, and refuse the file once it passes MAX_VALUES."""
        self.value_count += added
        if self.value_count > MAX_VALUES:
            raise self.refuse(event, f"more than {MAX_VALUES:,} values, with aliases expanded")

    def sequence(self, depth: int, key_prefix: str) -> list[Any]:
        """Build a list. Refuse one with an item such as 10,000, which YAML would cut in two."""
        items: list[Any] = []
        runs: list[list[Any]] = []  # of items with a comma, but no space, between them
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.node(event, depth + 1, key_prefix))
            is_unquoted = getattr(event, "style", "alias") in ("", None)
            if isinstance(items[-1], TypedText) and is_unquoted:
                continues_run = runs and event.start_mark.index == runs[-1][-1].end_mark.index + 1
                if not continues_run:
                    runs.append([])
                runs[-1].append(event)
        for run in runs:
            typed = ",".join(event.value for event in run)
            has_leading_zero = re.search(r"\d,0\d", typed)
            looks_like_one_number = re.fullmatch(r"[-+]?(\d+,\d+|[1-9]\d{0,2}(,\d{3})+)", typed)
            if has_leading_zero or (looks_like_one_number and len(runs) > 1):
                raise self.refuse(
                    run[0],
                    f"{key_prefix}in a list, the comma in {quoted(typed)} separates items; "
                    "write a number without commas (10000, 0.25), "
                    "and put a space after each comma between items",
                )
        return items

    def mapping(self, depth: int) -> dict[TypedText, Any]:
        """Build a dict, and refuse a repeated key. Its keys win over those merged in with <<."""
        entries: dict[TypedText, Any] = {}
        merged: dict[TypedText, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, depth + 1, "")
            if not isinstance(key, TypedText):
                raise self.refuse(event, "a key must be a word")
            value = self.node(next(self.events), depth + 1, f"{key}: ")
            if key.isdigit() and value is None and entries:
                # YAML reads {nRep: 10,000} as the keys nRep and 000.
                previous_key = list(entries)[-1]
                raise self.refuse(
                    event,
                    f"{previous_key}: inside braces, a comma ends the number; "
                    "write it without commas (10000, 0.25)",
                )
            if key in entries:
                raise duplicate(key, next(other for other in entries if other == key))
            if key == "<<":
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self.refuse(event, "<< must refer to a mapping")
                    merged |= source
            else:
                entries[key] = value
        return {key: value for key, value in merged.items() if key not in entries} | entries


def duplicate(key: str, earlier: str, source: str = "config") -> InputError:
    """Return the error for a key that is given twice. `earlier` is the key as first typed."""
    also = f"also as {earlier}" if earlier != key else "also"
    if earlier_line := getattr(earlier, "where", "").rpartition(", ")[2]:
        also += f" on {earlier_line}"
    where = getattr(key, "where", source)
    return InputError(f"{where}: {key}: given twice ({also}); keep one, or give a list to sweep")


def config_bytes(path: Path) -> bytes:
    """Read the file of a config or a manifest. Refuse a table, and a file past the size limit."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(
            f"{path} is a table, and not a config; to simulate on it, write a config with "
            f"data: {path.name} and target: its column of classes"
        )
    limit = MAX_MANIFEST_BYTES if path.suffix.lower() == ".json" else MAX_BYTES
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        hint = "; `sslmc init` writes the bundled configs" if path.name in bundled_configs() else ""
        raise InputError(f"{path}: {error.strerror}{hint}") from None
    if len(data) > limit:
        raise InputError(f"{path}: {TOO_LARGE}")
    return data


def parse_config(data: bytes, path: Path) -> Any:
    """Parse a config's bytes as YAML. The path only names the file in messages."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: {TOO_LARGE}")
    return parse_yaml(data, lambda line: f"{path}, line {line}")


def read_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse the KEY=VALUE arguments of --set. If a key is repeated, its last value wins."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        where = f"--set {shortened(assignment)}"
        if not equals:
            raise InputError(f"{where}: write KEY=VALUE, such as nRep=1000")
        name = TypedText.at(key.strip(), where)
        overrides.pop(name, None)
        overrides[name] = read_value(name, value, where)
    return overrides


def read_value(key: str, value: str, where: str) -> Any:
    """Parse one value from the command line as YAML, unless its key takes a text or a name."""
    # The shell has already taken the quotes that would protect text.
    key, stripped = key.lower().replace("_", ""), value.strip()
    if key in TEXT_KEYS and not value.startswith(("'", '"')):
        return TypedText.at(value, where) or None
    is_list_or_quoted = stripped[:1] + stripped[-1:] in ("[]", "''", '""')
    if key in NAME_KEYS and not is_list_or_quoted and stripped not in EMPTY:
        return TypedText.at(stripped, where)
    return parse_yaml(value, lambda line: where)


def bundled_configs() -> dict[str, Path]:
    """Map the name of each config that comes with sslmc to its path, in a wheel or a checkout."""
    package = Path(sslmc_cli.__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {file.name: file for file in sorted(folder.iterdir()) if file.is_file()}
