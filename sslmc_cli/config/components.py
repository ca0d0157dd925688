"""The settings that describe a mixture: its priors and its components."""

from math import inf
from typing import Any

from sslmc_cli.config.fields import kind, list_of, spelling
from sslmc_cli.config.roles import Form
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.config.typed_numbers import as_sequence, is_infinite, items, number
from sslmc_cli.errors import InputError, suggest
from sslmc_cli.models.base import Component
from sslmc_cli.models.priors import normalised

MAX_COMPONENTS = 256
USUAL_NAMES = {"mean": "loc", "mu": "loc", "sigma": "scale", "sd": "scale", "std": "scale"}


def _priors(values: list[Any]) -> tuple[float, ...]:
    weights = tuple(map(number, values))
    normalised(weights)
    return weights


def _parameter(value: Any, depth: int = 0) -> Any:
    if (listed := as_sequence(value)) is None:
        if is_infinite(str(value).lstrip("-−")):
            return inf if is_infinite(value) else -inf
        return number(value)
    values = tuple(_parameter(item, depth + 1) for item in items(listed)) if depth < 2 else ()
    if len({len(item) if isinstance(item, tuple) else None for item in values}) != 1:
        raise InputError("expected a number, a list of numbers, or rows of equal length")
    return values


def _component(given: Any) -> Component:
    from sslmc_cli.models import families  # scipy.stats is slow to import

    if isinstance(given, Component):
        return given
    typed = given if isinstance(given, dict) else families.describe(given)
    named = [key for key in typed if spelling(str(key)) == "family"]
    if len(named) != 1:
        raise InputError("name one family, as in {family: gamma, a: 2}")
    family = families.family_named(str(typed[named[0]]))
    required, optional = families.parameters_of(family)
    known = required + optional
    by_spelling = {spelling(name): name for name in known}
    parameters = {}
    for key in (key for key in typed if key not in named):
        # As typed first: hypergeom has both n and N.
        name = str(key) if key in known else by_spelling.get(spelling(str(key)))
        if name is None:
            usual = USUAL_NAMES.get(spelling(str(key))) if "scale" in known else None
            mend = suggest(usual or str(key), known)
            raise PlacedError(f"{family} has no parameter {key}; {mend}", key)
        if name in parameters:
            raise PlacedError(f"{name} is given twice", key)
        try:
            parameters[name] = _parameter(typed[key])
        except InputError as error:
            raise PlacedError(f"{key}: {error}", key) from None
    if missing := [name for name in required if name not in parameters]:
        raise InputError(f"{family} needs {' and '.join(missing)}")
    component = Component(family, tuple(sorted(parameters.items())))
    families.frozen(component)
    return component


def _components(value: Any) -> tuple[Component, ...]:
    from sslmc_cli.models.families import check_components

    listed = as_sequence(value)
    if listed is None or not 2 <= len(listed) <= MAX_COMPONENTS:
        raise InputError(
            f"list from 2 to {MAX_COMPONENTS} components, like {{family: gamma, a: 2}}"
        )
    components = []
    for place, given in enumerate(listed, 1):
        try:
            components.append(_component(given))
        except InputError as error:
            line = next(iter(given), None) if isinstance(given, dict) else given
            at = error if getattr(error, "where", None) else line
            raise PlacedError(f"component {place}: {error}", at) from None
    check_components(tuple(components))
    return tuple(components)


PRIORS = list_of(_priors, {"type": ["number", "string"]})
_COMPONENT_SCHEMA = {
    "type": "object",
    "required": ["family"],
    "properties": {"family": {"type": "string"}},
}
COMPONENTS = (
    *kind(_components, {"type": "array", "minItems": 2, "items": _COMPONENT_SCHEMA}),
    Form.LIST,
)
