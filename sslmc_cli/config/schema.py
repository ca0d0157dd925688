"""The JSON Schema of a config, generated from the models, for editors."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from sslmc_cli.config.fields import Settings
from sslmc_cli.config.resolve import Kind


class _Quiet(GenerateJsonSchema):
    ignored_warning_kinds = {"non-serializable-default"}  # noqa: RUF012


def _properties(model: type[Settings], *, swept: bool) -> dict[str, Any]:
    properties = {}
    for key, field in model.model_json_schema(schema_generator=_Quiet)["properties"].items():
        about = {name: field.pop(name, None) for name in ("description", "default", "title")}
        forms = [field, {"type": "null"}]
        if swept and key != "name":
            forms.append({"type": "array", "items": field})
        properties[key] = {"description": about["description"], "anyOf": forms}
    return properties


def json_schema(kinds: Mapping[str, Kind]) -> dict[str, Any]:
    branches = []
    for place, (name, kind) in enumerate(kinds.items()):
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
        named = {
            "properties": {"experiment": {"const": name}},
            "required": ["experiment"] * bool(place),
        }
        branches.append({"if": named, "then": {"properties": keys, "additionalProperties": False}})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "sslmc config",
        "type": "object",
        "properties": {"experiment": {"description": "The kind of experiment.", "enum": [*kinds]}},
        "allOf": branches,
    }
