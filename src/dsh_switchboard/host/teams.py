"""What the host does for teams: it counts tokens, keeps captains quiet, and gives briefs."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event


class Watched(Data):
    id: str
    quiet: list[SessionId]
    """Subagents whose turn ends must not reach their parent."""
    metered: dict[SessionId, int]
    """Sessions that spend the budget, with their descendants, and from what time."""
    budget: int | None
    spent: dict[str, int]
    """What the store knows, by meter. The host adds what it has seen since."""
    briefs: dict[str, str]
    """By session, for its next request after its context is compacted."""


class Teams(Protocol):
    async def watch(self, teams: list[Watched]) -> None:
        """Replace the teams. The metered sessions of one that is over its budget are held."""

    async def next_input(self, session_id: SessionId) -> SessionId | None:
        """Wait until the inbox holds a message from another agent, or (None) from the person."""


class TokensUsed(Event):
    team: str
    meter: str
    """A session, or a single model call."""
    member: SessionId
    totals: dict[str, int]
    """So far, by `provider/model`."""
