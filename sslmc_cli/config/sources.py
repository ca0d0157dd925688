"""A YAML file, or --set, as mappings, lists and text that remembers where it was typed.

YAML's own guesses are not used: it reads 1e4 as text, 010 as 8 and `no` as false, and keeps the
last of two equal keys. Here every value stays as typed until its key says what it must be.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import yaml

import sslmc_cli
from sslmc_cli.errors import InputError, quoted

MAX_DEPTH = 20
MAX_VALUES = 200_000  # after aliases are expanded
EMPTY = ("", "~", "null", "Null", "NULL")

MAX_BYTES = 2**20
MAX_MANIFEST_BYTES = 2**26
TOO_LARGE = "past the limit of 1 MB for a config, or 64 MB for a manifest"
TEXT_KEYS = ("title", "xlabel", "ylabel", "name", "decimal")
# These take names of files, columns or cells, or a list of such names.
NAME_KEYS = {"data", "target", "groups", "test", "features", "ignore", "memberships"}
NAME_KEYS |= {"classes", "missing"}
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


class TypedText(str):
    where: str  # such as "fig4.yaml, line 3"

    @classmethod
    def at(cls, value: str, where: str) -> Self:
        text = cls(value)
        text.where = where
        return text


class PlacedError(InputError):
    """A problem with one value, which may know its line."""

    def __init__(self, problem: str, value: object = None) -> None:
        super().__init__(problem)
        self.where: str | None = getattr(value, "where", None)


LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse_yaml(source: bytes | str, place: Callable[[int], str]) -> Any:
    """place turns a line number into the start of a message."""
    try:
        return _Builder(yaml.parse(source, LOADER), place).document()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "while scanning" in str(error.context) else error.problem_mark
        line = (mark.line if mark else 0) + 1
        raise InputError(f"{place(line)}: {error.problem}; {_mend(error, source)}") from None
    except yaml.reader.ReaderError as error:
        line = 1 + (source[: error.position].count(b"\n") if isinstance(source, bytes) else 0)
        raise InputError(f"{place(line)}: {error.reason}; save it as UTF-8 text") from None


def _mend(error: yaml.MarkedYAMLError, source: bytes | str) -> str:
    text = source if isinstance(source, str) else source.decode(errors="replace")
    if re.search("(?m)[:-]\u00a0|^ *\u00a0", text):
        return "replace the non-breaking spaces, as pasted from a web page, with plain ones"
    if text.lstrip().startswith("```"):
        return "remove the ``` lines"
    lines, mark = text.splitlines(), error.problem_mark
    line = lines[mark.line] if mark and mark.line < len(lines) else ""
    if (
        mark
        and re.search(r"[\]}]\s*,$", line[: mark.column + 1])
        and "flow" not in str(error.context)
    ):
        several = re.sub(r"^[^\[{]*|\s+#.*", "", line).strip()
        return f"add the outer brackets, as in {quoted(f'[{several}]')[1:-1]}"
    said = f"{error.context} {error.problem}"
    if "quoted scalar" in said and ("escape" in said or "hexdecimal" in said):
        return "put text with a backslash in 'single quotes'"
    if "flow" in said or "quoted scalar" in said:
        return "check that every bracket and quotation mark up to here is closed"
    if "cannot start" in said or "tab" in said:
        return "indent with spaces, not tabs, and put text that starts with a symbol in 'quotes'"
    return (
        "write each line as key: value, with a space after the colon and an even indent, "
        "and put text that holds a colon or a bracket in 'quotes'"
    )


class _Builder:
    def __init__(self, events: Iterator[Any], place: Callable[[int], str]) -> None:
        self.events, self.place = events, place
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def refuse(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.place(event.start_mark.line + 1)}: {problem}")

    def document(self) -> Any:
        tree = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (found := self.node(event, 0, "")) is not None:
                if tree is not None:
                    raise self.refuse(event, "a second document; use cases, or another file")
                tree = found
        return tree

    def node(self, event: Any, depth: int, key: str) -> Any:
        before, where = self.values, self.place(event.start_mark.line + 1)
        if depth > MAX_DEPTH:
            raise self.refuse(event, f"nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(
                    event, f"no anchor &{event.anchor} ends above; is it text, to quote?"
                )
            value, size = self.anchors[event.anchor]
            self.count(event, size)
            return value
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|seq|map)", event.tag):
            raise self.refuse(event, f"{key}tags such as {quoted(event.tag)} are not read")
        self.count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            empty = not event.style and event.value in EMPTY
            if empty and event.anchor and not event.value:
                name = f"&{event.anchor}"
                raise self.refuse(
                    event, f"{key}{name} has no value; if it is a name, write '{name}'"
                )
            value = None if empty else TypedText.at(event.value, where)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(depth, key)
        else:
            value = self.mapping(depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def count(self, event: Any, values: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise self.refuse(event, f"more than {MAX_VALUES:,} values, with aliases expanded")

    def sequence(self, depth: int, key: str) -> list[Any]:
        items: list[Any] = []
        runs: list[list[Any]] = []  # of items with a comma, but no space, between them
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.node(event, depth + 1, key))
            if isinstance(items[-1], TypedText) and getattr(event, "style", "alias") in ("", None):
                if not runs or event.start_mark.index != runs[-1][-1].end_mark.index + 1:
                    runs.append([])
                runs[-1].append(event)
        for run in runs:
            typed = ",".join(event.value for event in run)
            padded = re.search(r"\d,0\d", typed)
            one_number = re.fullmatch(r"[-+]?(\d+,\d+|[1-9]\d{0,2}(,\d{3})+)", typed)
            if padded or (one_number and len(runs) > 1):
                raise self.refuse(
                    run[0],
                    f"{key}in a list, the comma in {quoted(typed)} separates items; write a number "
                    "without commas (10000, 0.25), and put a space after each comma between items",
                )
        return items

    def mapping(self, depth: int) -> dict[TypedText, Any]:
        own: dict[TypedText, Any] = {}
        merged: dict[TypedText, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, depth + 1, "")
            if not isinstance(key, TypedText):
                raise self.refuse(event, "a key must be a word")
            value = self.node(next(self.events), depth + 1, f"{key}: ")
            if key.isdigit() and value is None and own:
                raise self.refuse(event, f"{[*own][-1]}: inside braces, a comma ends the number")
            if key in own:
                raise duplicate(key, next(other for other in own if other == key))
            if key == "<<":
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self.refuse(event, "<< must refer to a mapping")
                    merged |= source
            else:
                own[key] = value
        return {key: value for key, value in merged.items() if key not in own} | own


def duplicate(key: str, earlier: str, source: str = "config") -> InputError:
    first = getattr(earlier, "where", "").rpartition(", ")[2]
    also = f"also as {earlier}" if earlier != key else "also"
    return InputError(
        f"{getattr(key, 'where', source)}: {key}: given twice ({also} on {first or 'one more'}); "
        "keep one, or give a list to sweep"
    )


def config_bytes(path: Path) -> bytes:
    """Of a config or a manifest."""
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
        hint = "; `sslmc init` writes the bundled configs" * (path.name in bundled_configs())
        raise InputError(f"{path}: {error.strerror}{hint}") from None
    if len(data) > limit:
        raise InputError(f"{path}: {TOO_LARGE}")
    return data


def parse_config(data: bytes, path: Path) -> Any:
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: {TOO_LARGE}")
    return parse_yaml(data, lambda line: f"{path}, line {line}")


def read_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE, with the value read as in a file. A later one wins."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        where = f"--set {quoted(assignment)[1:-1]}"
        if not equals:
            raise InputError(f"{where}: write KEY=VALUE, such as nRep=1000")
        name = TypedText.at(key.strip(), where)
        overrides.pop(name, None)
        overrides[name] = read_value(name, value, where)
    return overrides


def read_value(key: str, value: str, where: str) -> Any:
    # The shell has already taken the quotes that would protect text.
    key, bare = key.lower().replace("_", ""), value.strip()
    if key in TEXT_KEYS and not value.startswith(("'", '"')):
        return TypedText.at(value, where) or None
    is_list_or_quoted = bare[:1] + bare[-1:] in ("[]", "''", '""')
    if key in NAME_KEYS and not is_list_or_quoted and bare not in EMPTY:
        return TypedText.at(bare, where)
    return parse_yaml(value, lambda line: where)


def bundled_configs() -> dict[str, Path]:
    package = Path(sslmc_cli.__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {file.name: file for file in sorted(folder.iterdir()) if file.is_file()}
