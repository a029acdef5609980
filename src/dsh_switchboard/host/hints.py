"""The host's facet that lets Python add a hint, one line, to the result of a failed command."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Words


class FailedCommand(Data):
    """A failed shell command, which the shim sends in a `hint` request.

    Python answers with the line to add, or with None.
    """

    session_id: SessionId
    directory: str | None
    command: Words
    output: Words
    """The command's output. Long output is cut to its start and its end."""


class Hints(Protocol):
    async def watch(self, patience_ms: int | None) -> None:
        """Have the shim ask for a hint after each failed command, and wait at most this long.

        None turns the asking off.
        """
