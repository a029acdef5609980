"""Stopping sessions before their next model request."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Event


class Holds(Protocol):
    async def halt(self, sessions: list[SessionId], parents: list[SessionId]) -> None:
        """Replace the halts: `sessions` with their descendants, and the descendants of `parents`.

        A held session makes no model request, except in a turn that a person's prompt opens.
        """

    async def among(self, sessions: list[SessionId], parents: list[SessionId | None]) -> list[bool]:
        """Whether each session, given with its parent, is held now for any reason."""


class TurnHeld(Event):
    """A hold ended a turn that had more to do."""

    session_id: SessionId
