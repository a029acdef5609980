"""Builds the configuration that tells a client how to start our server, and which hooks to run.

`mcp install` puts it into a plugin, and `mcp setup` prints it.
"""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsh_switchboard.core.text import compact_json

# This setting makes Codex wait for our server before its first turn. Marking the server `required`
# would do that too, but then a broken Switchboard would keep Codex from starting. On a busy
# machine the wait must cover two starts, since Codex starts a server again if it has taken 10 s.
CODEX_GRACE = "mcp_optional_startup_grace_ms = 60000"
# This variable tells the server that Claude Code has our hooks, since only a window with hooks is
# woken for mail. The server might never learn it from a hook: the first one runs before the server
# is up, and no other runs while the window is idle.
HAS_HOOKS = "SWITCHBOARD_HOOKS_INSTALLED"
# `-I` keeps a project's files, and PYTHONPATH, from shadowing our imports.
_COMMAND = ["-I", "-m", "dsh_switchboard", "mcp"]
_EVENTS_OF_BOTH_CLIENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "Stop",
    "SessionEnd",
)
_EVENTS_OF_ONE_CLIENT = {
    "claude-code": ("StopFailure", "PostToolUseFailure"),
    "codex": ("PostModelRequest",),
}
# `mcp setup` asks for the hooks to be put into these files of the project.
_PROJECT_HOOKS = {"claude-code": ".claude/settings.local.json", "codex": ".codex/hooks.json"}
# The `PreModelRequest` hook keeps a held Codex waiting. After this timeout, Codex makes the
# request.
_LONGEST_HOLD_SECONDS = 7 * 24 * 3600


def _shell_word(word: str, platform: str) -> str:
    """Quote one word of the hook's command line.

    On Windows the line may go to cmd, or to Git Bash, which would drop backslashes.
    """
    if platform != "win32":
        return shlex.quote(word)
    word = word.replace("\\", "/")
    needs_quotes = shlex.quote(word) != word
    return f'"{word}"' if needs_quotes else word


def hook_line(client: str, home: Path, platform: str = sys.platform) -> str:
    """Return the command that a client runs as its hook.

    Change it rarely: Codex skips a changed hook until the person has trusted it again.
    """
    words = [sys.executable, *_COMMAND, "hook", client, "--home", str(home)]
    return " ".join(_shell_word(each, platform) for each in words)


def hooks(client: str, home: Path) -> dict[str, Any]:
    """Return the contents of a client's hooks file."""
    hook = {"type": "command", "command": hook_line(client, home)}
    by_event: dict[str, Any] = dict.fromkeys(
        (*_EVENTS_OF_BOTH_CLIENTS, *_EVENTS_OF_ONE_CLIENT[client]), hook
    )
    if client == "codex":
        by_event["PreModelRequest"] = hook | {"timeout": _LONGEST_HOLD_SECONDS}
    return {"hooks": {event: [{"hooks": [each]}] for event, each in by_event.items()}}


def server(client: str, home: Path, name: str | None = None) -> dict[str, Any]:
    """Return the entry that makes a client start our MCP server, as the peer `name` if given."""
    environment = {"DSH_SWITCHBOARD_HOME": str(home)}
    arguments = [*_COMMAND, "--name", name] if name else [*_COMMAND]
    usual = {"command": sys.executable, "args": arguments, "env": environment}
    if client == "claude-code":
        # `alwaysLoad` shows the model our tools from the start, with no search for them.
        return usual | {"alwaysLoad": True, "env": {**environment, HAS_HOOKS: "1"}}
    return usual | {
        # Codex passes on only these variables. Their values are not written here, since the
        # database's URL may hold a password.
        "env_vars": ["DSH_SWITCHBOARD_DB", "SWITCHBOARD_NAME", "CODEX_HOME", "XDG_RUNTIME_DIR"],
        "default_tools_approval_mode": "approve",
        # Otherwise the model could reach the tools only through a search or a script.
        "omit_tools_from": ["deferred", "code_mode"],
    }


def files_for(client: str, name: str | None, home: Path, copies: Path) -> dict[str, str]:
    """Return what `mcp setup` prints: the text to merge into each file, by the file's name.

    `copies` is the folder in which peers work on teams' tasks.
    """
    entry = server(client, home, name)
    if client == "claude-code":
        rights = {"allow": ["mcp__switchboard"], "additionalDirectories": [str(copies)]}
        allowed = {"permissions": rights}
        allowed_server = {"enabledMcpjsonServers": ["switchboard"]}
        return {
            ".mcp.json": _json({"mcpServers": {"switchboard": entry}}),
            _PROJECT_HOOKS[client]: _json(allowed | allowed_server | hooks(client, home)),
        }
    # These values are written as JSON, which for strings and lists is valid TOML too.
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
        _PROJECT_HOOKS[client]: _json(hooks(client, home)),
        # Codex does not take this from a project's file.
        "~/.codex/config.toml": f"{CODEX_GRACE}  # Above any [table].",
    }


def wrong_project_hooks(project: Path) -> Iterator[tuple[str, Path]]:
    """Yield each client and file in which a project runs our hook with wrong arguments."""
    ours = " ".join([*_COMMAND, "hook"])
    for client, name in _PROJECT_HOOKS.items():
        with suppress(OSError, ValueError):
            text = (project / name).read_text(encoding="utf-8")
            correct_hooks = text.count(f"{ours} {client} --home ")
            if text.count(ours) != correct_hooks:
                yield client, project / name


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
