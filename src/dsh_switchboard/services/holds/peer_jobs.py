"""Finding the shell commands that Claude Code or Codex is running, for a halt's receipt to name.

They are not suspended, since each client keeps its own time limits on them.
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

# Each client wraps the model's command in a script of its own, and quotes it near the end.
_QUOTED = re.compile(r"(?:&& eval|\nexec \S+ -l?c) (.+)", re.DOTALL)


@dataclass(frozen=True)
class Whereabouts:
    server_pid: int
    """The peer's MCP server, whose parent is the client."""
    conversations: set[str]


def whereabouts(tx: Transaction, peer: Session) -> Whereabouts | None:
    """None if the peer's processes cannot be seen from here."""
    for process in processes.alive(tx):
        if process.id == peer.holder and process.pid_space == pids.space():
            own = select(conversations.c.id).where(conversations.c.peer == peer.id)
            return Whereabouts(process.pid, set(tx.execute(own).scalars()))
    return None


def _label(script: str) -> str:
    if found := _QUOTED.search(script):
        with suppress(ValueError, IndexError):
            return shlex.split(found[1])[0]
    return script


def commands(where: Whereabouts) -> list[str]:
    children = []
    found = []
    with suppress(psutil.Error):
        if client := psutil.Process(where.server_pid).parent():
            children = client.children()
    for child in children:
        with suppress(psutil.Error, IndexError):
            variables = child.environ()
            script = child.cmdline()[-1]
            # One Codex can serve several windows, so the thread must be this peer's. Claude Code
            # also starts hooks, which lack the wrapper script.
            is_of_codex = variables.get("CODEX_THREAD_ID") in where.conversations
            is_of_claude = "CLAUDE_CODE_CHILD_SESSION" in variables and _QUOTED.search(script)
            if is_of_codex or is_of_claude:
                found.append(_label(script))
    return found
