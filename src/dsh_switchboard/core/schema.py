"""Builds the JSON Schema of a tool's arguments, using only the simplest keywords.

dsh's `ptc` preset, in which the model calls tools from a program, gives up on a tool whose schema
uses `$ref`, `anyOf` or a bound such as `maxLength`. Some providers reject a whole request for such
a schema. So ours give only the shapes of the arguments, and Python checks the rest.
"""

from typing import Any

from pydantic import BaseModel

_KEPT_KEYWORDS = ("type", "description", "enum", "required")


def plain_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Return a model's schema with references inlined, and without bounds or `null` choices."""
    schema = model.model_json_schema()
    definitions = schema.get("$defs", {})

    def flatten(node: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in node:
            not_null = next(choice for choice in node["anyOf"] if choice.get("type") != "null")
            node = not_null | node
        if "$ref" in node:
            class_name = node["$ref"].rpartition("/")[2]  # A reference is `#/$defs/ClassName`.
            node = _without_docstring(definitions[class_name]) | node
        plain = {key: node[key] for key in _KEPT_KEYWORDS if key in node}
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
