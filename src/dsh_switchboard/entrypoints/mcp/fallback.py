"""What a hook does when its window's server has died: it asks the store itself about holds.

That takes a second, so it is only for a window that would otherwise escape a halt.
"""

from contextlib import closing
from pathlib import Path

import anyio

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import PEER_PREFIX
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.services.pauses import Holds
from dsh_switchboard.services.peers import conversations
from dsh_switchboard.services.presence import roster
from dsh_switchboard.store import Transaction, open_store


def _cause(tx: Transaction, conversation: str) -> str | None:
    name, holds = conversations.name_of(tx, conversation), Holds(tx)
    if session := name and roster.find(tx, PEER_PREFIX + name):
        return hold.cause if (hold := holds.on(session)) else None
    is_halted = any(halt.scope == "global" for halt in holds.pauses.halts)
    return "the halt on everything" if is_halted else None


def held_by(home: str, conversation: str) -> str | None:
    """None also if the store cannot be read."""

    async def look() -> str | None:
        with closing(await open_store(load_settings(Path(home)))) as store:
            return await store.read(_cause, conversation)

    try:
        return anyio.run(look)
    except SwitchboardError:
        return None
