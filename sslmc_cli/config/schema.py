"""The JSON Schema of a config, generated from the models, for editors."""

import ast
import inspect
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from sslmc_cli.config.fields import Settings
from sslmc_cli.config.resolve import Kind


class _Quiet(GenerateJsonSchema):
    """A schema generator that does not warn about defaults that JSON cannot hold."""

    ignored_warning_kinds = {"non-serializable-default"}  # noqa: RUF012


@cache
def _descriptions(model: type[Settings]) -> dict[str, str]:
    """Read the docstring under each key that a class of settings declares or inherits.

    pydantic can do that too, but then every command and worker would parse the source on import.
    """
    descriptions: dict[str, str] = {}
    for parent in reversed(model.__bases__):
        if issubclass(parent, Settings):
            descriptions |= _descriptions(parent)
    definition: Any = ast.parse(inspect.getsource(model)).body[0]
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(ast.Constant(str(text))):
                descriptions[key] = inspect.cleandoc(text)
    return descriptions


def _properties(model: type[Settings], *, swept: bool) -> dict[str, Any]:
    """Return the schema of each key. A key may be blank and, if `swept`, a list of values."""
    properties = {}
    for key, field in model.model_json_schema(schema_generator=_Quiet)["properties"].items():
        description = _descriptions(model).get(key)
        field.pop("default", None)
        field.pop("title", None)
        forms = [field, {"type": "null"}]
        if swept and key != "name":
            forms.append({"type": "array", "items": field})
        properties[key] = {"description": description, "anyOf": forms}
    return properties


def json_schema(kinds: Mapping[str, Kind]) -> dict[str, Any]:
    """Build the JSON Schema of a config, with a branch of keys for each experiment."""
    branches = []
    for position, (name, kind) in enumerate(kinds.items()):
        case = {"properties": _properties(kind.case, swept=True), "additionalProperties": False}
        keys = {
            "experiment": {},
            "cases": {
                "description": "Each overrides the keys above.",
                "type": "array",
                "items": case,
            },
            **_properties(kind.case, swept=True),
            **_properties(kind.figure_settings, swept=False),
        }
        is_this_experiment = {
            "properties": {"experiment": {"const": name}},
            "required": [] if position == 0 else ["experiment"],  # the first is the default
        }
        branches.append(
            {"if": is_this_experiment, "then": {"properties": keys, "additionalProperties": False}}
        )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "sslmc config",
        "type": "object",
        "properties": {"experiment": {"description": "The kind of experiment.", "enum": [*kinds]}},
        "allOf": branches,
    }
