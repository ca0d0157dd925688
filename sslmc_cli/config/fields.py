"""The kinds of setting, each of which reads what was typed; and settings as a caption."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from math import inf
from typing import Any

from pydantic import BaseModel, ConfigDict, PlainValidator, WithJsonSchema

from sslmc_cli.config.roles import Form, Replaces, Role
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.config.typed_numbers import count, is_infinite, items, number
from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.result_table import plain

MAX_TEXT = 500

SYMBOLS = {"delta": "δ", "sigma": "σ", "eta": "η"}


class Settings(BaseModel):
    """A group of settings. A list given for a key that takes one value is swept."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @classmethod
    def keys_with(cls, *marks: Role | Form) -> list[str]:
        """List the keys that declare any of these roles or forms."""
        return [key for mark in marks for key, declared in _marks(cls).items() if mark in declared]

    @classmethod
    def rivals(cls) -> dict[str, tuple[str, ...]]:
        """Map each key to the keys that are dropped when it is overridden."""
        return {
            key: mark.keys
            for key, declared in _marks(cls).items()
            for mark in declared
            if isinstance(mark, Replaces)
        }

    @classmethod
    def expanded(cls, key: str, text: Any, context: Any) -> list[Any]:
        """The values that one of the texts stands for."""
        return [text]


@cache
def _marks(model: type[Settings]) -> dict[str, list[object]]:
    """Collect each key's roles and forms. A field that is declared again keeps its parents'."""
    marks: dict[str, list[object]] = {key: [] for key in model.model_fields}
    for parent in model.__mro__:
        if issubclass(parent, Settings):
            for key, field in parent.model_fields.items():
                marks[key] += (m for m in field.metadata if isinstance(m, Role | Form | Replaces))
    return marks


class CaseSettings(Settings):
    """The settings of one case."""

    @property
    def row_count(self) -> int:
        return 1


class BaseFigureSettings(Settings):
    """The settings of the figure."""

    def check(self, cases: Sequence[Any]) -> None:
        """Raise SettingError if these cases cannot be drawn so."""


def spelling(word: str) -> str:
    """What is left of a name without its letter case, underscores, hyphens and spaces."""
    return re.sub(r"[\s_\-\u200b\ufeff]", "", unicodedata.normalize("NFKC", word).casefold())


def kind(read: Callable[[Any], Any], schema: dict[str, Any]) -> tuple[Any, Any]:
    return PlainValidator(read), WithJsonSchema(schema)


def in_range(value: Any, found: float, least: float, most: float) -> Any:
    if found < least:
        bound = "above 0" if 0 < least < 1e-50 and found <= 0 else f"at least {least:g}"
        raise PlacedError(f"must be {bound}, not {quoted(value)[1:-1]}", value)
    if found > most:
        limit = f"{most:,}" if isinstance(most, int) and most < 10**9 else f"{most:g}"
        raise PlacedError(f"{quoted(value)[1:-1]} is past the limit of {limit}", value)
    return found


def whole(least: int, most: int, read: Callable[[Any], int] = count) -> tuple[Any, Any]:
    schema = {"type": ["integer", "string"], "minimum": least, "maximum": most}
    return kind(lambda value: in_range(value, read(value), least, most), schema)


def whole_or_infinite(least: int, most: int) -> tuple[Any, Any]:
    def read(value: Any) -> float:
        return inf if is_infinite(value) else in_range(value, count(value), least, most)

    return kind(read, {"type": ["number", "string"], "minimum": least})


def real(least: float, most: float) -> tuple[Any, Any]:
    schema = {"type": ["number", "string"], "minimum": least, "maximum": most}
    return kind(lambda value: in_range(value, number(value), least, most), schema)


def list_of(read: Callable[[Any], Any], item_schema: dict[str, Any]) -> tuple[Any, ...]:
    def read_all(value: Any) -> Any:
        if not (found := items(value)):
            raise InputError("the list is empty")
        return read(found)

    schema = {"anyOf": [item_schema, {"type": "array", "items": item_schema}]}
    return *kind(read_all, schema), Form.LIST


def chosen(value: Any, options: Iterable[str]) -> str:
    by_spelling = {spelling(option): option for option in options}
    if spelling(str(value)) not in by_spelling:
        mend = suggest(str(value), by_spelling.values())
        raise PlacedError(f"{quoted(value)} is not one of the choices; {mend}", value)
    return by_spelling[spelling(str(value))]


def choice(*options: str) -> tuple[Any, Any]:
    return kind(lambda value: chosen(value, options), {"enum": list(options)})


def _flag(value: Any) -> bool:
    return chosen(value, ["true", "yes", "on", "false", "no", "off"]) in ("true", "yes", "on")


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise InputError("expected text; put it in 'single quotes'")
    text = str(value).rstrip("\n")
    if len(text) > MAX_TEXT:
        raise PlacedError(f"longer than {MAX_TEXT} characters", value)
    if any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") and c != "\n" for c in text):
        raise PlacedError("holds a control character; put backslashes in 'single quotes'", value)
    return text


FLAG = kind(_flag, {"type": "boolean"})
TEXT = *kind(_text, {"type": ["string", "number"]}), Form.VERBATIM


def differing(cases: Sequence[object]) -> list[str]:
    first = vars(cases[0])
    return [key for key in first if any(vars(case)[key] != first[key] for case in cases)]


def caption(case: object, keys: Collection[str]) -> str:
    given = ((key, value) for key, value in vars(case).items() if key in keys and value is not None)
    return ", ".join(f"{SYMBOLS.get(key, key)} = {plain(value)}" for key, value in given)
