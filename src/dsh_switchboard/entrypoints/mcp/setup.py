"""The configuration that attaches a client, with its hooks."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from dsh_switchboard.core.ids import PEER_PREFIX
from dsh_switchboard.core.text import compact_json

_COMMAND = ["-I", "-m", "dsh_switchboard", "mcp"]


def files_for(client: str, name: str, home: Path) -> dict[str, str]:
    """The text to merge into each of the project's files."""
    words = [sys.executable, *_COMMAND, "hook", str(home), PEER_PREFIX + name]
    line = subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
    runs_hook = [{"hooks": [{"type": "command", "command": line}]}]
    hooks = _json({"hooks": dict.fromkeys(("UserPromptSubmit", "PostToolUse", "Stop"), runs_hook)})
    arguments = [*_COMMAND, "--name", name]
    if client == "claude-code":
        environment = {"DSH_SWITCHBOARD_HOME": str(home)}
        server = {"command": sys.executable, "args": arguments, "env": environment}
        return {
            ".mcp.json": _json({"mcpServers": {"switchboard": server}}),
            ".claude/settings.local.json": hooks,
        }
    lines = (
        "[mcp_servers.switchboard]",
        f"command = {compact_json(sys.executable)}",
        f"args = {compact_json(arguments)}",
        f"env = {{ DSH_SWITCHBOARD_HOME = {compact_json(str(home))} }}",
        # By name only, since the URL may hold a password.
        'env_vars = ["DSH_SWITCHBOARD_DB"]',
    )
    return {".codex/config.toml": "\n".join(lines), ".codex/hooks.json": hooks}


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
