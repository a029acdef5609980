"""What the host does for teams: it keeps captains quiet, and gives briefs."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data


class Watched(Data):
    team: str
    quiet: list[SessionId]
    """Subagents whose turn ends must not reach their parent. They stay so after they leave."""
    briefs: dict[str, str]
    """By session, for its next request after its context is compacted."""


class Teams(Protocol):
    async def watch(self, watched: Watched) -> None:
        """Replace what the host knows of one team."""

    async def next_input(self, session_id: SessionId) -> SessionId | None:
        """Wait until the inbox holds a message from another agent, or (None) from the person."""
