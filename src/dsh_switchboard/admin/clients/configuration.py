"""What a client must be told: how to start the server, and which hooks to run."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any

from dsh_switchboard.core.text import compact_json

# Without it, Codex starts a turn before the server is up. `required` would do too, but then a
# broken Switchboard would keep Codex from starting.
CODEX_GRACE = "mcp_optional_startup_grace_ms = 15000"
# Claude Code runs its first hook before the server is up, and may then be idle for long.
HAS_HOOKS = "SWITCHBOARD_HAS_HOOKS"
_COMMAND = ["-I", "-m", "dsh_switchboard", "mcp"]
_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd")
_OWN_EVENTS = {"claude-code": ("StopFailure", "PostToolUseFailure"), "codex": ("PostModelRequest",)}
# This hook keeps a held Codex waiting. When its time is up, Codex makes the request.
_LONGEST_HOLD_SECONDS = 7 * 24 * 3600


def _shell_word(word: str, platform: str) -> str:
    """On Windows the line may go to Git Bash, which eats backslashes, or to cmd."""
    if platform != "win32":
        return shlex.quote(word)
    word = word.replace("\\", "/")
    return word if shlex.quote(word) == word else f'"{word}"'


def hook_line(client: str, home: Path, platform: str = sys.platform) -> str:
    """Codex asks the person again whenever this changes. An older Switchboard ignores it."""
    words = [sys.executable, *_COMMAND, "hook", str(home), client]
    return " ".join(_shell_word(each, platform) for each in words)


def hooks(client: str, home: Path) -> dict[str, Any]:
    hook = {"type": "command", "command": hook_line(client, home)}
    by_event: dict[str, Any] = dict.fromkeys((*_EVENTS, *_OWN_EVENTS[client]), hook)
    if client == "codex":
        by_event["PreModelRequest"] = hook | {"timeout": _LONGEST_HOLD_SECONDS}
    return {"hooks": {event: [{"hooks": [each]}] for event, each in by_event.items()}}


def server(client: str, home: Path, name: str | None = None) -> dict[str, Any]:
    environment = {"DSH_SWITCHBOARD_HOME": str(home)}
    usual = {
        "command": sys.executable,
        "args": [*_COMMAND, *(["--name", name] if name else [])],
        "env": environment,
    }
    if client == "claude-code":
        return usual | {"alwaysLoad": True, "env": {**environment, HAS_HOOKS: "1"}}
    return usual | {
        # By name only, since the URL may hold a password.
        "env_vars": ["DSH_SWITCHBOARD_DB", "SWITCHBOARD_NAME", "CODEX_HOME", "XDG_RUNTIME_DIR"],
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred", "code_mode"],
    }


def files_for(client: str, name: str | None, home: Path, copies: Path) -> dict[str, str]:
    """Return the text to merge into each file. `copies` is where peers work on teams' tasks."""
    entry = server(client, home, name)
    if client == "claude-code":
        rights = {"allow": ["mcp__switchboard"], "additionalDirectories": [str(copies)]}
        allowed = {"permissions": rights}
        allowed_server = {"enabledMcpjsonServers": ["switchboard"]}
        return {
            ".mcp.json": _json({"mcpServers": {"switchboard": entry}}),
            ".claude/settings.local.json": _json(allowed | allowed_server | hooks(client, home)),
        }
    variables = (f"env.{key} = {compact_json(value)}" for key, value in entry.pop("env").items())
    values = (f"{key} = {compact_json(value)}" for key, value in entry.items())
    lines = (
        "[mcp_servers.switchboard]",
        *values,
        *variables,
        "",
        "[sandbox_workspace_write]",
        f"writable_roots = {compact_json([str(copies)])}  # Keep those that you already have.",
    )
    return {
        ".codex/config.toml": "\n".join(lines),
        ".codex/hooks.json": _json(hooks(client, home)),
        # Codex does not take this from a project's file.
        "~/.codex/config.toml": f"{CODEX_GRACE}  # Above any [table].",
    }


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
