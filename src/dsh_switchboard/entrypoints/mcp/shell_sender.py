"""Who sends the mail when an agent runs `switchboard send` in its shell."""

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
    """Return the conversation of the client above this process, if that has a server.

    A command can set any variable, so one only chooses among the threads of the same Codex.
    """
    above = {process.pid for process in agent_shell.ancestors()}
    servers = (each for each in forwarding.servers(home) if each["parent"] in above)
    found = [conversation for server in servers for conversation in server["conversations"]]
    thread = os.environ.get("CODEX_THREAD_ID")
    return found[0] if len(found) == 1 else thread if thread in found else None


@asynccontextmanager
async def acting(call: Call) -> AsyncIterator[Call]:
    """Turn the person's call into that of the client's peer, or of one that stands for a shell."""
    conversation = _conversation(str(call.settings.home))
    if name := conversation and await call.store.read(conversations.name_of, conversation):
        yield replace(call, session_id=SessionId(PEER_PREFIX + name), role="peer")
        return
    lock = await name_lock.first_free(call.hub, _NAME_IF_UNKNOWN, str(call.cwd))
    try:
        yield replace(call, session_id=lock.id, role="peer")
    finally:
        await lock.release()
        await call.store.write(processes.sign_off, call.hub.process.id)
