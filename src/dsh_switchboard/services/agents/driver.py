"""What Switchboard can do to an agent that it starts, whichever program runs that agent.

A driver carries no prompts but a subagent's first. Tasks and notices are mail, which is stored in
the transaction that causes it, so none is lost if the agent is not running at that moment.
"""

from enum import Enum, auto
from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.agents import NewAgent, Rights


class Start(Enum):
    """What has become of a start that a crash may have cut off."""

    NOT_BEGUN = auto()
    DONE = auto()
    HALF_DONE = auto()
    """The session exists, but perhaps without its sandbox. It must be replaced by a new one."""


class Driver(Protocol):
    async def start(self, agent: NewAgent) -> None:
        """Start an agent with the given rights, in its confinement's directory if it has one."""

    async def check_start(self, session_id: SessionId) -> Start:
        """Ask the agent's program what became of an earlier call to `start`."""

    async def resume(self, session_id: SessionId, rights: Rights) -> None:
        """Make an agent ready for mail after a restart, and run no turn.

        It keeps its sandbox and tools, and moves to `rights.route` if its program allows. This
        raises `Refusal` if its conversation is missing or cannot be loaded.
        """

    async def interrupt(self, sessions: list[SessionId]) -> None:
        """End these agents' turns, subagents and commands. Later mail starts a new turn."""

    async def stop(self, sessions: list[SessionId]) -> None:
        """Interrupt these agents for good. Their conversations can still be read."""
