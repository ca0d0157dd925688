"""The settings `methods` and `sampling`: built-in rules and choosers, and users' own functions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from sslmc_cli.choosers import CHOOSERS
from sslmc_cli.choosers.base import Chooser
from sslmc_cli.choosers.user_chooser import UserChooser
from sslmc_cli.config.fields import spelling
from sslmc_cli.config.roles import Form
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.config.typed_numbers import items
from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.estimators import last_step
from sslmc_cli.models.metrics import METRICS, Metric
from sslmc_cli.rules import CLASSIFIERS, RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.user_classifier import Classifier, UserClassifier, is_classifier_like
from sslmc_cli.rules.user_rule import UserRule
from sslmc_cli.user_function import UserFunction

ALL_METHODS = RULES | CLASSIFIERS
BUILT_IN_NAMES = {*ALL_METHODS, *CHOOSERS, *METRICS}


def _name_of(given: Any) -> str:
    """Return the name that a user's function or classifier has in the results."""
    if not is_classifier_like(given) or isinstance(given, type):
        if not isinstance(name := getattr(given, "__name__", None), str):
            raise InputError(f"{quoted(given)} has no __name__; set one, or wrap it in a def")
        return name
    if isinstance(given, Classifier) and given.name is not None:
        if not (name := " ".join(str(given.name).split())):
            raise InputError("a Classifier's name is empty")
        return name
    return type(last_step(given.estimator if isinstance(given, Classifier) else given)).__name__


def _as_method(role: str, name: str, given: Any) -> Rule | Chooser | Metric:
    """Wrap a user's function or classifier as the rule, chooser or metric that role names."""
    if role == "rule" and is_classifier_like(given):
        return UserClassifier.of(
            name, given if isinstance(given, Classifier) else Classifier(given)
        )
    if isinstance(given, type):
        raise InputError(f"{name} is a class; give a function, or a callable instance of it")
    if given is not None and not callable(given):
        raise InputError(f"{name} is an estimator, and a {role} is a function")
    function = UserFunction(role, name, given)
    if role == "metric":
        return Metric(name, name, function.score, function=function)
    return (
        UserRule(name, name, function) if role == "rule" else UserChooser(name, function=function)
    )


@dataclass
class MethodRegistry:
    """The rules and choosers that one command can name. A user's wins over a built-in of its name.

    A config never names code to import. With only_names, as for drawing a stored table, any name
    stands for a function that cannot run.
    """

    functions: Mapping[str, Any] = field(default_factory=dict)
    only_names: bool = False
    stored: Collection[str] = ()  # the names that were a user's own in a manifest
    imported: Collection[str] = ()  # functions that can be named, but are never suggested
    # By role and name: what the user gave, and the method that was made of it.
    _adopted: dict[tuple[str, str], tuple[Any, Any]] = field(default_factory=dict)
    _built_in: set[tuple[str, str]] = field(default_factory=set)

    def _adopt(self, role: str, name: str, given: Any) -> Any:
        """Register a user's function or classifier, and refuse a second one of its name."""
        if (role, name) in self._built_in:
            raise InputError(f"the built-in {role} {name} is listed too; give yours another name")
        if (role, name) not in self._adopted:
            self._adopted[role, name] = given, _as_method(role, name, given)
        earlier, method = self._adopted[role, name]
        if is_classifier_like(given) and earlier is not given:
            raise InputError(
                f"two methods are named {name}; name each, as in "
                'sslmc_cli.Classifier(estimator, name="mine")'
            )
        if earlier != given:
            raise InputError(f"two functions are named {name}; give each a __name__ of its own")
        return method

    def _find(self, role: str, value: Any, built_in: Mapping[str, Any]) -> Any:
        """Return the method that a value is or names. A user's wins over a built-in one."""
        if callable(value) or is_classifier_like(value):
            return self._adopt(role, _name_of(value), value)
        if (name := str(value).strip()) in self.functions:
            given = self.functions[name]
            is_named = isinstance(given, Classifier) and given.name
            return self._adopt(role, _name_of(given) if is_named else name, given)
        if (role, name) in self._adopted:
            return self._adopted[role, name][1]
        if known := next((key for key in built_in if spelling(key) == spelling(name)), None):
            if name in self.stored:
                raise InputError(
                    f"the manifest's {name} was a function of your own; "
                    "give it with --rules FILE.py"
                )
            self._built_in.add((role, known))
            return built_in[known]
        if self.only_names:
            return self._adopt(role, name, None)
        offered = [*built_in, *(key for key in self.functions if key not in self.imported)]
        raise PlacedError(
            f"no {role} is named {quoted(value)}; {suggest(name, offered)} "
            f"(a {role} of your own needs --rules FILE.py, or from Python the function itself)",
            value,
        )

    def rule(self, value: Any) -> Rule:
        return value if isinstance(value, Rule) else self._find("rule", value, ALL_METHODS)

    def metric(self, value: Any) -> Metric:
        return self._find("metric", value, METRICS)

    def chooser(self, value: Any) -> Chooser:
        return value if isinstance(value, Chooser) else self._find("chooser", value, CHOOSERS)


def _registry(info: ValidationInfo) -> MethodRegistry:
    return info.context.registry if info.context else MethodRegistry()


def _rules(value: Any, info: ValidationInfo) -> tuple[Rule, ...]:
    """Read the key methods as rules, each once."""
    if not (names := items(value)):
        raise InputError("the list is empty")
    return tuple(dict.fromkeys(map(_registry(info).rule, names)))


def _chooser(value: Any, info: ValidationInfo) -> Chooser:
    return _registry(info).chooser(value)


def _any_name(built_in: Collection[str]) -> dict[str, Any]:
    """Build a JSON schema that suggests the built-in names, and accepts any other."""
    return {"anyOf": [{"enum": list(built_in)}, {"type": "string"}]}


METHODS = (
    PlainValidator(_rules),
    WithJsonSchema(
        {"anyOf": [_any_name(ALL_METHODS), {"type": "array", "items": _any_name(ALL_METHODS)}]}
    ),
    Form.LIST,
)
METHOD = (
    PlainValidator(lambda value, info: _registry(info).rule(value)),
    WithJsonSchema(_any_name(ALL_METHODS)),
)
METRIC = (
    PlainValidator(lambda value, info: _registry(info).metric(value)),
    WithJsonSchema(_any_name(METRICS)),
)
SAMPLING = PlainValidator(_chooser), WithJsonSchema(_any_name(CHOOSERS))
PAPERS_METHODS = (RULES["voting"], RULES["pcssl"])
