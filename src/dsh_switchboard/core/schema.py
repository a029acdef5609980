"""Builds the JSON Schema of a tool's arguments, using only the simplest keywords.

dsh's `ptc` preset, in which the model calls tools from a program, gives up on a tool whose schema
uses `$ref`, `anyOf` or a bound. Some providers reject the whole request. So a schema gives only the
shapes of the arguments, and Python checks the rest.
"""

from typing import Any

from pydantic import BaseModel

_KEPT = ("type", "description", "enum", "required")


def plain_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Return a model's schema with references inlined, and without bounds or `null` choices."""
    schema = model.model_json_schema()
    definitions = schema.get("$defs", {})

    def flatten(node: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in node:
            node = next(arm for arm in node["anyOf"] if arm.get("type") != "null") | node
        if "$ref" in node:
            node = _without_docstring(definitions[node["$ref"].rpartition("/")[2]]) | node
        plain = {key: node[key] for key in _KEPT if key in node}
        if "const" in node:
            plain["enum"] = [node["const"]]
        if "items" in node:
            plain["items"] = flatten(node["items"])
        if "properties" in node:
            plain["properties"] = {name: flatten(sub) for name, sub in node["properties"].items()}
        return plain

    return flatten(_without_docstring(schema))


def _without_docstring(node: dict[str, Any]) -> dict[str, Any]:
    """Drop a class's docstring from its schema, since it would cost tokens in every request."""
    return {key: value for key, value in node.items() if key != "description"}
