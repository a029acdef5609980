"""Reads the event that a client gives its hook, and builds answers in the form that it expects.

Every run of the hook loads this module, so it imports little.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from dsh_switchboard.core import agents

Json = dict[str, Any]

WAIT: Json = {"wait": True}
"""The server's answer that makes the hook ask again later.

Codex makes no model request until its hook has ended, so this keeps a held Codex waiting.
"""

_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
# A client names our tools `mcp__switchboard__NAME`, with a longer prefix if we are its plugin.
_OUR_TOOL = re.compile(r"mcp__(?:plugin_switchboard_)?switchboard__(\w+)")


def our_tool(event: Json) -> str | None:
    """Return the name of the Switchboard tool that the event is about, or None for any other."""
    found = _OUR_TOOL.fullmatch(str(event.get("tool_name")))
    return found[1] if found else None


def tool_input(event: Json) -> Json:
    given = event.get("tool_input")
    return given if isinstance(given, dict) else {}


def edited_paths(event: Json) -> Iterator[str]:
    """Return the full paths of the files that a call of an edit tool, or a patch, would change."""
    given, tool = tool_input(event), event.get("tool_name")
    names = []
    if tool in _EDITORS:
        names.append(given.get("file_path") or given.get("notebook_path"))
    # Codex also takes a patch from its shell.
    if tool == "apply_patch" or "apply_patch" in str(given.get("command")):
        names += agents.files_in_patch(str(given.get("command")))
    cwd = str(event.get("cwd") or "")
    # pathlib is slow to import.
    return (os.path.join(cwd, name) for name in names if isinstance(name, str))  # noqa: PTH118


def _output(event: Json, **fields: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **fields}}


def context(event: Json, text: str | None) -> Json | None:
    """Return the answer that shows `text` to the model, or None if there is no text."""
    return _output(event, additionalContext=text) if text else None


def denial(event: Json, reason: str) -> Json:
    """Return the answer that refuses a tool call, and gives the model the reason."""
    return _output(event, permissionDecision="deny", permissionDecisionReason=reason)


def is_denial(answer: object) -> bool:
    fields = answer.get("hookSpecificOutput", {}) if isinstance(answer, dict) else {}
    return bool(fields.get("permissionDecision") == "deny")


def held_tool(client: str | None, event: Json, reason: str) -> Json:
    """Return the answer that refuses a held session's tool, and in Claude Code ends its turn."""
    refusal = denial(event, f"{reason} End your turn. You are told when to go on.")
    if client == "claude-code":
        return refusal | {"continue": False, "stopReason": reason}
    return refusal


def held_prompt(event: Json, reason: str, *, is_answered: bool) -> Json:
    """Return the answer to a held session's prompt.

    With `is_answered`, the model may reply and is told that it has no tools. Otherwise the prompt
    is blocked, and no request is made.
    """
    if is_answered:
        return _output(
            event, additionalContext=f"{reason} You can answer, but every tool is refused."
        )
    return {"decision": "block", "reason": reason}
