"""Failed commands, which the host shows to Python so that it can add a line to their results."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Words


class FailedCommand(Data):
    """What the shim sends with a `hint` request. The answer is a line, or None."""

    session_id: SessionId
    directory: str | None
    command: Words
    output: Words
    """Its start and its end, if it is long."""


class Hints(Protocol):
    async def watch(self, patience_ms: int | None) -> None:
        """Ask about each failed command, and wait that long at most. With None, never ask."""
