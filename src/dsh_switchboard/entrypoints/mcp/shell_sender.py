"""Finds the sender when an agent runs `switchboard send` in its shell.

Such mail must come from the agent, and never from the person.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from dsh_switchboard.core import agent_shell
from dsh_switchboard.core.ids import PEER_PREFIX, SessionId
from dsh_switchboard.entrypoints.mcp import forwarding
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.peers import conversations, name_lock
from dsh_switchboard.services.sessions import processes

_NAME_IF_UNKNOWN = "agent-shell"


def _conversation(home: str) -> str | None:
    """Return the id of the client's chat that ran this command, if that client has our server.

    A command can set any variable. So `CODEX_THREAD_ID` only chooses among the threads of the Codex
    that is really above this process.
    """
    ancestor_pids = {process.pid for process in agent_shell.ancestors()}
    # A server's parent is the client that started it.
    servers = (each for each in forwarding.servers(home) if each["parent"] in ancestor_pids)
    found: list[str] = [each for server in servers for each in server["conversations"]]
    if len(found) == 1:
        return found[0]
    thread = os.environ.get("CODEX_THREAD_ID")
    return thread if thread in found else None


@asynccontextmanager
async def acting(call: Call) -> AsyncIterator[Call]:
    """Yield the call as made by the client's peer, or by `agent-shell` if that is not known."""
    conversation = _conversation(str(call.settings.home))
    name = await call.store.read(conversations.name_of, conversation) if conversation else None
    if name:
        yield replace(call, session_id=SessionId(PEER_PREFIX + name), role="peer")
        return
    # A peer is registered for this one command, and goes offline again after it.
    lock = await name_lock.first_free(call.hub, _NAME_IF_UNKNOWN, str(call.cwd))
    try:
        yield replace(call, session_id=lock.id, role="peer")
    finally:
        await lock.release()
        await call.store.write(processes.sign_off, call.hub.process.id)
