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
MAX_PARAMETER_DEPTH = 2  # a matrix, such as cov
# SciPy's name for each parameter that users often call something else. It is only suggested.
SCIPY_NAMES = {"mean": "loc", "mu": "loc", "sigma": "scale", "sd": "scale", "std": "scale"}


def _priors(values: list[Any]) -> tuple[float, ...]:
    """Read class weights and check that they sum to 1. Return them as typed, not normalised."""
    weights = tuple(map(number, values))
    normalised(weights)
    return weights


def _priors_or_random(values: list[Any]) -> tuple[float, ...] | str:
    """Read class weights, or the word random."""
    if not any(isinstance(value, str) and spelling(value) == "random" for value in values):
        if len(values) == 1 and str(values[0]).isalpha():
            raise InputError("list each class's weight, as in [0.7, 0.3], or write random")
        return _priors(values)
    if len(values) > 1:
        raise InputError("random stands alone; to compare it with other priors, use cases")
    return "random"


def _parameter(value: Any, depth: int = 0) -> Any:
    """Read a distribution's parameter: a number, which may be infinite, a list or a matrix."""
    if (listed := as_sequence(value)) is None:
        if is_infinite(str(value).lstrip("-−")):
            return inf if is_infinite(value) else -inf
        return number(value)
    values: tuple[Any, ...] = ()
    if depth < MAX_PARAMETER_DEPTH:
        values = tuple(_parameter(item, depth + 1) for item in items(listed))
    row_lengths = {len(item) if isinstance(item, tuple) else None for item in values}
    if len(row_lengths) != 1:
        raise InputError("expected a number, a list of numbers, or rows of equal length")
    return values


def _component(given: Any) -> Component:
    """Read one component, given as {family: gamma, a: 2} or as a frozen SciPy distribution."""
    from sslmc_cli.models import families  # scipy.stats is slow to import

    if isinstance(given, Component):
        return given
    typed = given if isinstance(given, dict) else families.describe(given)
    family_keys = [key for key in typed if spelling(str(key)) == "family"]
    if len(family_keys) != 1:
        raise InputError("name one family, as in {family: gamma, a: 2}")
    family = families.family_named(str(typed[family_keys[0]]))
    required, optional = families.parameters_of(family)
    parameter_names = required + optional
    by_spelling = {spelling(name): name for name in parameter_names}
    parameters = {}
    for key in (key for key in typed if key not in family_keys):
        # As typed first: hypergeom has both n and N.
        name = str(key) if key in parameter_names else by_spelling.get(spelling(str(key)))
        if name is None:
            scipy_name = SCIPY_NAMES.get(spelling(str(key))) if "scale" in parameter_names else None
            advice = suggest(scipy_name or str(key), parameter_names)
            raise PlacedError(f"{family} has no parameter {key}; {advice}", key)
        if name in parameters:
            raise PlacedError(f"{name} is given twice", key)
        try:
            parameters[name] = _parameter(typed[key])
        except InputError as error:
            raise PlacedError(f"{key}: {error}", key) from None
    if missing := [name for name in required if name not in parameters]:
        raise InputError(f"{family} needs {' and '.join(missing)}")
    component = Component(family, tuple(sorted(parameters.items())))
    families.frozen(component)  # raises if the parameters are out of range
    return component


def _components(value: Any) -> tuple[Component, ...]:
    """Read the key `components`, and check that the components can form one mixture."""
    from sslmc_cli.models.families import check_components

    listed = as_sequence(value)
    if listed is None or not 2 <= len(listed) <= MAX_COMPONENTS:
        raise InputError(
            f"list one for each class, like {{family: gamma, a: 2}}; {MAX_COMPONENTS} at most"
        )
    components = []
    for position, given in enumerate(listed, 1):
        try:
            components.append(_component(given))
        except InputError as error:
            first_key = next(iter(given), None) if isinstance(given, dict) else given
            # The message gives the line of the faulty parameter, or else of the component.
            located = error if getattr(error, "where", None) else first_key
            raise PlacedError(f"component {position}: {error}", located) from None
    check_components(tuple(components))
    return tuple(components)


PRIORS = list_of(_priors, {"type": ["number", "string"]})
PRIORS_OR_RANDOM = list_of(_priors_or_random, {"type": ["number", "string"]})
_COMPONENT_SCHEMA = {
    "type": "object",
    "required": ["family"],
    "properties": {"family": {"type": "string"}},
}
COMPONENTS = (
    *kind(_components, {"type": "array", "minItems": 2, "items": _COMPONENT_SCHEMA}),
    Form.LIST,
)
