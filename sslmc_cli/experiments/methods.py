"""The settings `methods` and `sampling`: built-in rules and choosers, and users' own functions."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from sslmc_cli.choosers import CHOOSERS, RESERVED_CHOOSERS
from sslmc_cli.choosers.base import Chooser
from sslmc_cli.choosers.own import OwnChooser
from sslmc_cli.config.fields import spelling
from sslmc_cli.config.numbers import items
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.rules import RESERVED, RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.own import OwnRule
from sslmc_cli.user_function import UserFunction


class MethodRegistry:
    """The rules and choosers that one command can name. A config never names code to import.

    With only_names, as for drawing a stored table, any name stands for a function that cannot run.
    """

    def __init__(
        self, functions: Mapping[str, Any] | None = None, *, only_names: bool = False
    ) -> None:
        self.functions, self.only_names = functions or {}, only_names
        self._own: dict[tuple[str, str], UserFunction] = {}
        self._built_in: set[tuple[str, str]] = set()

    def _adopt(
        self, role: str, name: str, function: Callable[..., Any] | None, reserved: Collection[str]
    ) -> UserFunction:
        if spelling(name) in map(spelling, reserved) or (role, name) in self._built_in:
            raise InputError(f"{name} is a built-in {role}; give your function another name")
        if isinstance(function, type):
            raise InputError(f"{name} is a class; give a function, or a callable instance of it")
        own = self._own.setdefault((role, name), UserFunction(role, name, function))
        if own.function != function:
            raise InputError(f"two functions are named {name}; give each a __name__ of its own")
        return own

    def _find(
        self, role: str, value: Any, built_in: Mapping[str, Any], reserved: Collection[str]
    ) -> Any:
        """A UserFunction, or one of the built-in ones."""
        if callable(value):
            if not isinstance(name := getattr(value, "__name__", None), str):
                raise InputError(f"{quoted(value)} has no __name__; set one, or wrap it in a def")
            return self._adopt(role, name, value, reserved)
        if (name := str(value).strip()) in self.functions:
            return self._adopt(role, name, self.functions[name], reserved)
        if (role, name) in self._own:
            return self._own[role, name]
        if found := next((own for own in built_in if spelling(own) == spelling(name)), None):
            self._built_in.add((role, found))
            return built_in[found]
        if self.only_names:
            return self._adopt(role, name, None, reserved)
        raise PlacedError(
            f"no {role} is named {quoted(value)}; {suggest(name, [*built_in, *self.functions])} "
            f"(a {role} of your own needs --rules FILE.py, or from Python the function itself)",
            value,
        )

    def rule(self, value: Any) -> Rule:
        found = value if isinstance(value, Rule) else self._find("rule", value, RULES, RESERVED)
        return found if isinstance(found, Rule) else OwnRule(found.name, found.name, found)

    def chooser(self, value: Any) -> Chooser:
        if isinstance(value, Chooser):
            return value
        for name in RESERVED_CHOOSERS:  # a file of rules may well import a `random`
            if isinstance(value, str) and spelling(value) == spelling(name):
                return CHOOSERS[name]
        found = self._find("chooser", value, CHOOSERS, RESERVED_CHOOSERS)
        return found if isinstance(found, Chooser) else OwnChooser(found.name, function=found)


def _registry(info: ValidationInfo) -> MethodRegistry:
    return info.context.registry if info.context else MethodRegistry()


def _rules(value: Any, info: ValidationInfo) -> tuple[Rule, ...]:
    if not (found := items(value)):
        raise InputError("the list is empty")
    return tuple(dict.fromkeys(map(_registry(info).rule, found)))


def _chooser(value: Any, info: ValidationInfo) -> Chooser:
    return _registry(info).chooser(value)


def _any_name(built_in: Collection[str]) -> dict[str, Any]:
    return {"anyOf": [{"enum": list(built_in)}, {"type": "string"}]}


METHODS = (
    PlainValidator(_rules),
    WithJsonSchema({"anyOf": [_any_name(RULES), {"type": "array", "items": _any_name(RULES)}]}),
)
SAMPLING = PlainValidator(_chooser), WithJsonSchema(_any_name(CHOOSERS))
PAPERS_METHODS = (RULES["voting"], RULES["pcssl"])
