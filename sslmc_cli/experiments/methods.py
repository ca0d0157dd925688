"""The setting `methods`: names of built-in rules, and users' own functions."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from sslmc_cli.config.fields import spelling
from sslmc_cli.config.numbers import items
from sslmc_cli.config.text import PlacedError
from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.rules import RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.own import OwnRule, RuleFunction
from sslmc_cli.rules.user_function import UserFunction

BUILT_IN = {spelling(name): rule for name, rule in RULES.items()}


class RuleBook:
    """The rules that one config can name. A config never names code to import.

    With only_names, as for drawing a stored table, any name stands for a rule that cannot run.
    """

    def __init__(
        self, functions: Mapping[str, RuleFunction] | None = None, *, only_names: bool = False
    ) -> None:
        self.functions, self.only_names = functions or {}, only_names
        self._own: dict[str, OwnRule] = {}

    def _own_rule(self, name: str, function: Callable[..., Any] | None) -> OwnRule:
        if spelling(name) in BUILT_IN:
            raise InputError(f"{name} is a built-in rule; give your function another name")
        if isinstance(function, type):
            raise InputError(f"{name} is a class; give a function, or a callable instance of it")
        rule = self._own.setdefault(name, OwnRule(name, name, UserFunction("rule", name, function)))
        if rule.function.function != function:
            raise InputError(f"two functions are named {name}; give each a __name__ of its own")
        return rule

    def rule(self, value: Any) -> Rule:
        if isinstance(value, Rule):
            return value
        if callable(value):
            if not isinstance(name := getattr(value, "__name__", None), str):
                raise InputError(f"{quoted(value)} has no __name__; set one, or wrap it in a def")
            return self._own_rule(name, value)
        if (name := str(value).strip()) in self.functions:
            return self._own_rule(name, self.functions[name])
        if spelling(name) in BUILT_IN:
            return BUILT_IN[spelling(name)]
        if self.only_names:
            return self._own_rule(name, None)
        raise PlacedError(
            f"no rule is named {quoted(value)}; {suggest(name, [*RULES, *self.functions])} "
            "(a rule of your own needs --rules FILE.py, or from Python its function in methods)",
            value,
        )


def _read(value: Any, info: ValidationInfo) -> tuple[Rule, ...]:
    book = info.context or RuleBook()
    if not (found := items(value)):
        raise InputError("the list is empty")
    return tuple(dict.fromkeys(map(book.rule, found)))


_NAME = {"anyOf": [{"enum": list(RULES)}, {"type": "string"}]}
METHODS = (
    PlainValidator(_read),
    WithJsonSchema({"anyOf": [_NAME, {"type": "array", "items": _NAME}]}),
)
PAPERS_METHODS = (RULES["voting"], RULES["pcssl"])
