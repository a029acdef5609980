"""The command line with which Claude Code is started, and what its tools may then do.

Its shells run in dsh's own sandbox, through `CLAUDE_CODE_SHELL_PREFIX`. Its file tools run inside
the client, which asks before each call, and then checks that no link has changed since it asked.
"""

import os
import shlex
from pathlib import Path

from dsh_switchboard.core import credentials
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.services.agents.clients import programs
from dsh_switchboard.services.agents.clients.process import Json
from dsh_switchboard.services.agents.clients.sandbox import Sandbox, is_plain
from dsh_switchboard.services.agents.clients.turn import Turn

SERVER = "switchboard"
"""The name of the MCP server under which our tools are offered. It has no process of its own."""
TOOL_PREFIX = f"mcp__{SERVER}__"
SHELL_PREFIX = "CLAUDE_CODE_SHELL_PREFIX"

HEADLESS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    # The person's settings say where their provider is. Their hooks, plugins and MCP servers would
    # run outside the sandbox, on the agent's files, so none of those is loaded.
    *("--setting-sources", "user", "--safe-mode", "--strict-mcp-config"),
)
EDITING_TOOLS = ("Edit", "Write")
_OTHER_TOOLS = ("Bash", "Read", "Agent", "TaskStop")
_TURNED_OFF = (
    "IN_PROCESS_SHELL_READS",  # It would answer a command such as `cat` by itself, unconfined.
    "FILE_MENTIONS",  # `@path` in a message would bring that file in.
    # Otherwise each look at its usage would wait for the provider, with a halt queued behind it.
    "NONESSENTIAL_TRAFFIC",
    "AUTO_MEMORY",
    "BG_EXIT_HANDOFF",
    "SHELL_HEAD_START",
)


def _shell_script(sandbox: Sandbox) -> str:
    """Return the script that runs its argument in the sandbox, with only a shell's variables."""
    variables = sandbox.environment | {"CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1"}
    assignments = (f"{name}={value}" for name, value in variables.items())
    command = shlex.join(["/usr/bin/env", "-i", *assignments, *sandbox.enclosure.argv])
    return f'exec {command} "$1"'


def prepare(turn: Turn, conversation: str) -> tuple[list[str], dict[str, str]]:
    """Write the files that Claude Code needs, and return its command line and our variables."""
    script, instructions = turn.folder / "shell", turn.folder / "instructions.md"
    write_file(instructions, turn.instructions)
    variables = {
        SHELL_PREFIX: programs.write_script(script, _shell_script(turn.sandbox)),
        "CLAUDE_CODE_TMPDIR": str(turn.sandbox.temp),
        "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
        "CLAUDE_CODE_SHELL": programs.write_shell(
            turn.folder, f"*/{turn.folder.name}/{script.name}*"
        ),
        **{f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _TURNED_OFF},
    }
    settings = {
        "env": variables,  # Here they win over the person's settings.
        "disableAllHooks": True,
        "sandbox": {"enabled": False},
        "permissions": {"ask": ["Read", *EDITING_TOOLS], "allow": ["Bash", f"mcp__{SERVER}"]},
        "crossSessionInbound": "refuse",
    }
    route = turn.record.agent.rights.route
    server = {"type": "sdk", "name": SERVER, "alwaysLoad": True}
    options = {
        "--resume" if turn.record.conversation else "--session-id": conversation,
        "--model": route.model,
        "--effort": route.reasoning_effort,
        "--tools": ",".join((*_OTHER_TOOLS, *(EDITING_TOOLS if turn.record.may_edit else ()))),
        "--permission-mode": "manual",
        "--permission-prompt-tool": "stdio",
        "--settings": compact_json(settings),
        "--mcp-config": compact_json({"mcpServers": {SERVER: server}}),
        "--append-system-prompt-file": str(instructions),
    }
    given = [f"{flag}={value}" for flag, value in options.items() if value]
    streams = ["--include-partial-messages", "--replay-user-messages"]
    return [str(turn.program), *HEADLESS, *streams, *given], variables


def _is_own_output(path: Path, conversation: str) -> bool:
    """Return whether a file is a long result that Claude Code has saved for this conversation."""
    projects = Path(os.path.realpath(credentials.client_homes()[0] / "projects"))
    real = Path(os.path.realpath(path))
    return (
        is_plain(path)
        and real.is_relative_to(projects)
        and real.parent.match(f"{conversation}/tool-results")
    )


def why_refused(sandbox: Sandbox, conversation: str, tool: str, arguments: Json) -> str | None:
    """Return why a call for which Claude Code asks permission may not be made, or None."""
    if tool == "Agent" and arguments.get("isolation"):
        return "A subagent cannot have a place of its own here. Leave out `isolation`."
    if tool not in ("Read", *EDITING_TOOLS):
        is_offered = tool in _OTHER_TOOLS or tool.startswith(TOOL_PREFIX)
        return None if is_offered else "This tool cannot be used here."
    path = Path(str(arguments.get("file_path")).replace("\0", ""))
    if not is_plain(path):
        return "Give the file's absolute path, with no `..`, and outside /proc and /dev."
    if tool == "Read":
        may_read = sandbox.may_read(path) or _is_own_output(path, conversation)
        return None if may_read else f"{path} is hidden from your sandbox."
    if sandbox.may_write(path):
        return None
    return f"Your sandbox cannot write {path}. Your temp directory is {sandbox.temp}."
