"""Reading a hook's event, and wording its answer. Every hook loads this, so it imports little."""

import os
import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

WAIT: Json = {"wait": True}
"""The answer that makes a hook ask again, and so keeps Codex's next request from starting."""

_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_PATCHED = re.compile(
    r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$", re.MULTILINE
)
_OUR_TOOL = re.compile(r"mcp__(?:plugin_switchboard_)?switchboard__(\w+)")


def our_tool(event: Json) -> str | None:
    found = _OUR_TOOL.fullmatch(str(event.get("tool_name")))
    return found[1] if found else None


def tool_input(event: Json) -> Json:
    given = event.get("tool_input")
    return given if isinstance(given, dict) else {}


def edited_paths(event: Json) -> Iterator[str]:
    given, tool = tool_input(event), event.get("tool_name")
    names = [given.get("file_path") or given.get("notebook_path")] if tool in _EDITORS else []
    # Codex also takes a patch from its shell.
    if tool == "apply_patch" or "apply_patch" in str(given.get("command")):
        names += _PATCHED.findall(str(given.get("command")))
    cwd = str(event.get("cwd") or "")
    # pathlib is slow to import.
    return (os.path.join(cwd, name) for name in names if isinstance(name, str))  # noqa: PTH118


def _output(event: Json, **fields: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **fields}}


def context(event: Json, text: str | None) -> Json | None:
    return _output(event, additionalContext=text) if text else None


def denial(event: Json, reason: str) -> Json:
    return _output(event, permissionDecision="deny", permissionDecisionReason=reason)


def is_denial(answer: object) -> bool:
    fields = answer.get("hookSpecificOutput", {}) if isinstance(answer, dict) else {}
    return bool(fields.get("permissionDecision") == "deny")


def held_tool(client: str | None, event: Json, reason: str) -> Json:
    """Refuse a held session's tool. Only in Claude Code can a hook also end the turn."""
    refusal = denial(event, f"{reason} End your turn. You are told when to go on.")
    return refusal | ({"continue": False, "stopReason": reason} if client == "claude-code" else {})


def held_prompt(event: Json, reason: str, *, is_answered: bool) -> Json:
    if is_answered:
        return _output(
            event, additionalContext=f"{reason} You can answer, but every tool is refused."
        )
    return {"decision": "block", "reason": reason}
