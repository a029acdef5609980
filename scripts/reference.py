"""Generates docs/reference/tools.md, the reference of the tools, from their definitions."""

from inspect import signature
from pathlib import Path

from dsh_switchboard import app
from dsh_switchboard.services.hub.lean_profile import DAILY, LeanDispatcher

PATH = Path(__file__).parents[1] / "docs" / "reference" / "tools.md"
_ROLES = {"session": "top-level sessions", "subagent": "subagents", "peer": "MCP peers"}
_INTRODUCTION = """# Tools

This page lists the tools that Switchboard gives a session in dsh's chat. You do not call them yourself: you ask in plain words, and the model picks the tool. Use the page to see what a session can do, or to name a tool and its arguments in a prompt or a skill. For example, "What is the state of my message?" leads to a call of `message_status`. [Send mail](../how-to/send-mail.md) shows tools at work.

`make generate` writes this page from the tools' definitions.

Every result is one JSON object with `ok`. A failure has a stable `reason`, and an `error` that says what to do. A result that would pass dsh's size cap is paged, or cut and marked `truncated`.

The tools come in groups, and `[tools] disabled` in the [settings](settings.md) can turn a group off. `git` is off by default. Required arguments are in bold.
"""  # noqa: E501
_DETAILS = """## Details

Arguments are read as models write them: `"30"` is 30, `"false"` is false, a list may come as JSON text, `null` means absent, and the case of a name or a choice does not matter. A count that is too large is lowered to its limit. Wherever a session is named, its short id or its domain works too.

The results of `list_domain_sessions` and `team_create` say some things twice, in keys that dsh-forge and dsh-domain-bridge define. `brief` leaves those keys out, and is the default in the lean profile.
"""  # noqa: E501


def receipt_keys(tool):
    fields = signature(tool.run, eval_str=True).return_annotation.model_fields
    return [field.serialization_alias for field in fields.values()]


def _kind(schema):
    """Describe an argument's type in words, from its JSON Schema."""
    if "enum" in schema:
        return " or ".join(f"`{choice}`" for choice in schema["enum"])
    if schema["type"] == "array":
        return f"list of {_kind(schema['items'])}"
    if schema["type"] == "object":
        return "{" + ", ".join(_name(schema, name) for name in schema["properties"]) + "}"
    return schema["type"]


def _name(schema, name):
    """Return an argument's name, in bold if it is required."""
    return f"**{name}**" if name in schema.get("required", ()) else name


def _section(tool):
    defaults = {field.alias: field.default for field in tool.arguments.model_fields.values()}
    lines = [f"### {tool.name}", "", tool.description, ""]
    if properties := tool.schema["properties"]:
        lines += ["| Argument | Type | Default | |", "|---|---|---|---|"]
        for name, schema in properties.items():
            default = defaults[name] if isinstance(defaults[name], str | int) else ""
            cells = (_name(tool.schema, name), _kind(schema), str(default).lower())
            lines.append(f"| {' | '.join(cells)} | {schema.get('description', '')} |")
        lines.append("")
    roles = ", ".join(words for role, words in _ROLES.items() if role in tool.roles)
    keys = ", ".join(f"`{key}`" for key in receipt_keys(tool))
    return "\n".join([*lines, f"For {roles}. Its result may have {keys}.", ""])


def render():
    parts = [_INTRODUCTION]
    for feature in app.FEATURES:
        parts += [f"## {feature.group}\n", *map(_section, feature.tools)]
    daily = ", ".join(f"`{name}`" for name in DAILY)
    lean = f'With `[tools] profile = "lean"`, a session is offered {daily}, and this one.\n'
    return "\n".join(
        [*parts, "## The lean profile\n", lean, _section(LeanDispatcher(()).gateway), _DETAILS]
    )
