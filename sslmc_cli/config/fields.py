"""Validators for each type of setting, the base classes of settings, and captions of cases."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from math import inf
from typing import Any

from pydantic import BaseModel, ConfigDict, PlainValidator, WithJsonSchema

from sslmc_cli.config.roles import Form, Replaces, Role
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.config.typed_numbers import count, is_infinite, items, number
from sslmc_cli.errors import InputError, quoted, shortened, suggest
from sslmc_cli.result_table import plain

MAX_TEXT = 500  # characters
TINY_BOUND = 1e-50  # a positive lower bound below this is reported as "above 0"
# Unicode's categories of control characters, surrogates, and line and paragraph separators.
CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")

SYMBOLS = {"delta": "δ", "sigma": "σ", "eta": "η"}


class Settings(BaseModel):
    """A group of settings. A list given for a key that takes one value is swept."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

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
        """List the values that one text given for `key` stands for. By default that is the text.

        A subclass overrides this to turn one text into a sweep, such as a pattern into file names.
        """
        return [text]


@cache
def _marks(model: type[Settings]) -> dict[str, list[object]]:
    """Collect each key's roles and forms. A field that is declared again keeps its parents'."""
    marks: dict[str, list[object]] = {key: [] for key in model.model_fields}
    for parent in model.__mro__:
        if issubclass(parent, Settings):
            for key, field in parent.model_fields.items():
                marks[key] += (
                    mark for mark in field.metadata if isinstance(mark, Role | Form | Replaces)
                )
    return marks


class CaseSettings(Settings):
    """The settings of one case."""

    @property
    def row_count(self) -> int:
        """The number of rows that this case adds to the result table."""
        return 1

    @classmethod
    def implied_sweeps(cls, sweeps: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
        """Return the sweeps that follow from the typed ones, which map keys to their values."""
        return {}

    @classmethod
    def check_together(cls, cases: Sequence[Any]) -> None:
        """Raise SettingError for a fault that only all the cases of a config together can show."""


class BaseFigureSettings(Settings):
    """The settings of the figure."""

    def check(self, cases: Sequence[Any]) -> None:
        """Raise SettingError if these cases cannot be drawn with these settings."""


def spelling(word: str) -> str:
    """Normalise a name for matching: drop its letter case, underscores, hyphens and spaces."""
    return re.sub(r"[\s_\-\u200b\ufeff]", "", unicodedata.normalize("NFKC", word).casefold())


def kind(read: Callable[[Any], Any], schema: dict[str, Any]) -> tuple[Any, Any]:
    """Return the annotations of a field that `read` parses and that `schema` describes."""
    return PlainValidator(read), WithJsonSchema(schema)


def in_range(typed: Any, parsed: float, least: float, most: float) -> Any:
    """Return the parsed number if it is from least to most. An error quotes the typed value."""
    if parsed < least:
        bound = "above 0" if 0 < least < TINY_BOUND and parsed <= 0 else f"at least {least:g}"
        raise PlacedError(f"must be {bound}, not {shortened(typed)}", typed)
    if parsed > most:
        limit = f"{most:,}" if isinstance(most, int) and most < 10**9 else f"{most:g}"
        raise PlacedError(f"{shortened(typed)} is past the limit of {limit}", typed)
    return parsed


def whole(least: int, most: int, read: Callable[[Any], int] = count) -> tuple[Any, Any]:
    """Return the annotations of a field that takes a whole number from least to most."""
    schema = {"type": ["integer", "string"], "minimum": least, "maximum": most}
    return kind(lambda value: in_range(value, read(value), least, most), schema)


def whole_or_infinite(least: int, most: int) -> tuple[Any, Any]:
    """Return the annotations of a field that takes a whole number from least to most, or inf."""

    def read(value: Any) -> float:
        return inf if is_infinite(value) else in_range(value, count(value), least, most)

    return kind(read, {"type": ["number", "string"], "minimum": least})


def real(least: float, most: float) -> tuple[Any, Any]:
    """Return the annotations of a field that takes any number from least to most."""
    schema = {"type": ["number", "string"], "minimum": least, "maximum": most}
    return kind(lambda value: in_range(value, number(value), least, most), schema)


def list_of(read: Callable[[Any], Any], item_schema: dict[str, Any]) -> tuple[Any, ...]:
    """Return the annotations of a field whose value is a list. `read` parses the whole list."""

    def read_all(value: Any) -> Any:
        if not (values := items(value)):
            raise InputError("the list is empty")
        return read(values)

    schema = {"anyOf": [item_schema, {"type": "array", "items": item_schema}]}
    return *kind(read_all, schema), Form.LIST


def chosen(value: Any, options: Iterable[str]) -> str:
    """Return the option that a typed value names, whatever its letter case or underscores."""
    by_spelling = {spelling(option): option for option in options}
    if spelling(str(value)) not in by_spelling:
        advice = suggest(str(value), by_spelling.values())
        raise PlacedError(f"{quoted(value)} is not one of the choices; {advice}", value)
    return by_spelling[spelling(str(value))]


def choice(*options: str) -> tuple[Any, Any]:
    """Return the annotations of a field that takes one of these options."""
    return kind(lambda value: chosen(value, options), {"enum": list(options)})


def _flag(value: Any) -> bool:
    """Read true, yes or on as True, and false, no or off as False."""
    return chosen(value, ["true", "yes", "on", "false", "no", "off"]) in ("true", "yes", "on")


def read_text(value: Any) -> str:
    """Read a free text, such as a title. Refuse one that is long or holds a control character."""
    if isinstance(value, list | dict):
        raise InputError("expected text; put it in 'single quotes'")
    text = str(value).rstrip("\n")
    if len(text) > MAX_TEXT:
        raise PlacedError(f"longer than {MAX_TEXT} characters; shorten it", value)
    if any(unicodedata.category(char) in CONTROL_CATEGORIES and char != "\n" for char in text):
        raise PlacedError("holds a control character; put backslashes in 'single quotes'", value)
    return text


FLAG = kind(_flag, {"type": "boolean"})
TEXT = *kind(read_text, {"type": ["string", "number"]}), Form.VERBATIM


def differing(cases: Sequence[object]) -> list[str]:
    """List the settings whose value is not the same in all the cases."""
    first = vars(cases[0])
    return [key for key in first if any(vars(case)[key] != first[key] for case in cases)]


def shown_setting(case: object, key: str) -> Any:
    """Return a setting as tables and titles show it. Components and data have no layout."""
    has_no_means = vars(case).get("components") or vars(case).get("data")
    return None if key == "layout" and has_no_means else getattr(case, key)


def caption(case: object, keys: Collection[str]) -> str:
    """Describe a case by those of the keys that it sets, as in "K = 3, δ = 0.25"."""
    given = ((key, value) for key, value in vars(case).items() if key in keys and value is not None)
    return ", ".join(f"{SYMBOLS.get(key, key)} = {plain(value)}" for key, value in given)
