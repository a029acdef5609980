"""The host's facet for teams.

It keeps a member's finished turn from waking the captain, and reminds a session of its team after
dsh has compacted its context.
"""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data


class Watched(Data):
    """What the shim needs to know about one team."""

    team: str
    quiet: list[SessionId]
    """The subagents whose parent dsh must not notify when they end a turn.

    The shim goes on suppressing those notices after a subagent has left the list.
    """
    briefs: dict[str, str]
    """Each session's brief, which is added to its first request after a compaction."""


class Teams(Protocol):
    async def watch(self, watched: Watched) -> None:
        """Replace what the host knows of one team."""

    async def next_input(self, session_id: SessionId) -> SessionId | None:
        """Wait until a session's inbox holds a message that did not come through Switchboard.

        Returns the id of the agent that sent it, or None if the person did.
        """
