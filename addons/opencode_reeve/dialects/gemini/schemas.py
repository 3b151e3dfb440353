"""Between JSON Schema and the OpenAPI subset that Gemini's `parameters` is written in."""

from collections.abc import Callable
from typing import Any

from ...jsonio import Json

_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_INNER_SCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties")


def to_json_schema(schema: Any) -> Any:
    def convert(node: Json) -> None:
        node.pop("propertyOrdering", None)
        is_nullable = node.pop("nullable", None)
        if isinstance(kind := node.get("type"), str):
            node["type"] = [kind.lower(), "null"] if is_nullable else kind.lower()

    return _edited(schema, convert)


def for_gemini(schema: Json) -> Any:
    """JSON Schema, without the keywords that a call does not need and that some hosts refuse."""

    def strip(node: Json) -> None:
        node.pop("$schema", None)
        if not isinstance(node.get("additionalProperties"), dict):
            node.pop("additionalProperties", None)

    return _edited(schema, strip)


def _edited(schema: Any, edit: Callable[[Json], None]) -> Any:
    """A copy with `edit` applied to each schema in it. A property may be named like a keyword."""
    if isinstance(schema, list):
        return [_edited(item, edit) for item in schema]
    if not isinstance(schema, dict):
        return schema
    node = dict(schema)
    for key, value in schema.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            node[key] = {name: _edited(inner, edit) for name, inner in value.items()}
        elif key in _INNER_SCHEMAS:
            node[key] = _edited(value, edit)
    edit(node)
    return node
