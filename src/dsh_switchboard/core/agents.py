"""The programs that can run an agent: dsh, and the two clients that Switchboard starts itself."""

import re
from typing import Literal, get_args

Client = Literal["claude-code", "codex"]
Agent = Literal["dsh", Client]

CLIENTS: tuple[Client, ...] = get_args(Client)
AGENTS: tuple[Agent, ...] = get_args(Agent)

TITLES: dict[Agent, str] = {"dsh": "dsh", "claude-code": "Claude Code", "codex": "Codex"}

SETTINGS = (".claude", ".codex", ".mcp.json")
"""The names under which a repository can give a client hooks, MCP servers and other programs."""

# This matches a line of a Codex patch that names a file, such as `*** Update File: a.py`.
_PATCHED = re.compile(
    r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$", re.MULTILINE
)


def files_in_patch(patch: str) -> list[str]:
    """Return the files that one of Codex's patches would change, as it names them."""
    return _PATCHED.findall(patch)


def of_route(route: str) -> Agent:
    """Return the program that serves a model. A client's are named as in `codex/gpt-6.1-sol`."""
    provider = route.partition("/")[0]
    return next((each for each in CLIENTS if each == provider), "dsh")
