"""The settings `methods` and `sampling`: built-in rules and choosers, and users' own functions."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from sslmc_cli.choosers import CHOOSERS, RESERVED_CHOOSERS
from sslmc_cli.choosers.base import Chooser
from sslmc_cli.choosers.own import OwnChooser
from sslmc_cli.config.fields import spelling
from sslmc_cli.config.numbers import items
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.errors import InputError, quoted, require_extra, suggest
from sslmc_cli.estimators import last_step
from sslmc_cli.rules import CLASSIFIERS, RESERVED, RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.own import OwnRule
from sslmc_cli.rules.own_classifier import Classifier, OwnClassifier, is_classifier_like
from sslmc_cli.user_function import UserFunction

ALL_METHODS = RULES | CLASSIFIERS


def _name_of(given: Any) -> str:
    if not is_classifier_like(given) or isinstance(given, type):
        if not isinstance(name := getattr(given, "__name__", None), str):
            raise InputError(f"{quoted(given)} has no __name__; set one, or wrap it in a def")
        return name
    require_extra("learn", "sklearn")
    if isinstance(given, Classifier) and given.name is not None:
        if not (name := " ".join(str(given.name).split())):
            raise InputError("a Classifier's name is empty")
        return name
    return type(last_step(given.estimator if isinstance(given, Classifier) else given)).__name__


def _as_method(role: str, name: str, given: Any) -> Rule | Chooser:
    if role == "rule" and is_classifier_like(given):
        require_extra("learn", "sklearn")
        return OwnClassifier.of(name, given if isinstance(given, Classifier) else Classifier(given))
    if isinstance(given, type):
        raise InputError(f"{name} is a class; give a function, or a callable instance of it")
    if given is not None and not callable(given):
        raise InputError(f"{name} is an estimator, and a chooser is a function")
    function = UserFunction(role, name, given)
    return OwnRule(name, name, function) if role == "rule" else OwnChooser(name, function=function)


class MethodRegistry:
    """The rules and choosers that one command can name. A config never names code to import.

    With only_names, as for drawing a stored table, any name stands for a function that cannot run.
    """

    def __init__(
        self,
        functions: Mapping[str, Any] | None = None,
        *,
        only_names: bool = False,
        stored: Collection[str] = (),
    ) -> None:
        self.functions, self.only_names = functions or {}, only_names
        self._own: dict[tuple[str, str], tuple[Any, Any]] = {}  # as given, and as it serves
        self._built_in: set[tuple[str, str]] = set()
        self.stored = stored  # the names that were a user's own in a manifest

    def _adopt(self, role: str, name: str, given: Any, reserved: Collection[str]) -> Any:
        if spelling(name) in map(spelling, reserved) or (role, name) in self._built_in:
            raise InputError(f"{name} is a built-in {role}; give your function another name")
        if (role, name) not in self._own:
            self._own[role, name] = given, _as_method(role, name, given)
        earlier, method = self._own[role, name]
        if is_classifier_like(given) and earlier is not given:
            raise InputError(
                f"two methods are named {name}; name each, as in "
                'sslmc_cli.Classifier(estimator, name="mine")'
            )
        if earlier != given:
            raise InputError(f"two functions are named {name}; give each a __name__ of its own")
        return method

    def _find(
        self, role: str, value: Any, built_in: Mapping[str, Any], reserved: Collection[str]
    ) -> Any:
        if callable(value) or is_classifier_like(value):
            return self._adopt(role, _name_of(value), value, reserved)
        if (name := str(value).strip()) in self.functions:
            return self._adopt(role, name, self.functions[name], reserved)
        if (role, name) in self._own:
            return self._own[role, name][1]
        if found := next((own for own in built_in if spelling(own) == spelling(name)), None):
            if name in self.stored:
                raise InputError(
                    f"the manifest's {name} was a function of your own; "
                    "give it with --rules FILE.py"
                )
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
        return (
            value if isinstance(value, Rule) else self._find("rule", value, ALL_METHODS, RESERVED)
        )

    def chooser(self, value: Any) -> Chooser:
        if isinstance(value, Chooser):
            return value
        for name in RESERVED_CHOOSERS:  # a file of rules may well import a `random`
            if isinstance(value, str) and spelling(value) == spelling(name):
                return CHOOSERS[name]
        return self._find("chooser", value, CHOOSERS, RESERVED_CHOOSERS)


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
    WithJsonSchema(
        {"anyOf": [_any_name(ALL_METHODS), {"type": "array", "items": _any_name(ALL_METHODS)}]}
    ),
)
METHOD = (
    PlainValidator(lambda value, info: _registry(info).rule(value)),
    WithJsonSchema(_any_name(ALL_METHODS)),
)
SAMPLING = PlainValidator(_chooser), WithJsonSchema(_any_name(CHOOSERS))
PAPERS_METHODS = (RULES["voting"], RULES["pcssl"])
