"""Listing the shell commands that Claude Code or Codex is running, for a halt's receipt to name.

A halt does not suspend these commands, since each client keeps its own time limits on them.
"""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass

import psutil
from sqlalchemy import select

from dsh_switchboard.services.sessions import pids, processes
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.peers import conversations

# Each client wraps the model's command in a script of its own, and quotes it near the end, as in
# `... && eval 'make test'` or `exec /bin/bash -lc 'make test'`.
_QUOTED = re.compile(r"(?:&& eval|\nexec \S+ -l?c) (.+)", re.DOTALL)


@dataclass(frozen=True)
class Whereabouts:
    """What is needed to find a peer's commands among this machine's processes."""

    server_pid: int
    """The pid of the peer's MCP server, whose parent process is the client."""
    conversations: set[str]
    """The ids that the client has given to the peer's conversations."""


def whereabouts(tx: Transaction, peer: Session) -> Whereabouts | None:
    """Return where to look for a peer's commands, or None if they cannot be seen from here."""
    for process in processes.alive(tx):
        if process.id == peer.holder and process.pid_space == pids.space():
            own = select(conversations.c.id).where(conversations.c.peer == peer.id)
            return Whereabouts(process.pid, set(tx.execute(own).scalars()))
    return None


def _label(script: str) -> str:
    """Return the model's command from the script in which the client wrapped it."""
    if found := _QUOTED.search(script):
        with suppress(ValueError, IndexError):
            return shlex.split(found[1])[0]
    return script


def commands(where: Whereabouts) -> list[str]:
    """Return the text of each shell command that the peer is running now."""
    children = []
    found = []
    with suppress(psutil.Error):
        if client := psutil.Process(where.server_pid).parent():
            children = client.children()
    for child in children:
        with suppress(psutil.Error, IndexError):
            variables = child.environ()
            script = child.cmdline()[-1]
            # One Codex can serve several windows, so the conversation ("thread") must be this
            # peer's. Claude Code's children include hooks, which lack the wrapper script.
            is_of_codex = variables.get("CODEX_THREAD_ID") in where.conversations
            is_of_claude = "CLAUDE_CODE_CHILD_SESSION" in variables and _QUOTED.search(script)
            if is_of_codex or is_of_claude:
                found.append(_label(script))
    return found
