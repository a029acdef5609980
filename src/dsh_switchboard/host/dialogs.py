"""Asking the person, in dsh's own dialog."""

from typing import Literal, Protocol

from dsh_switchboard.core.ids import SessionId

Answer = Literal["allowed", "denied", "unanswered"]


class Dialogs(Protocol):
    async def ask(self, session_id: SessionId, tool: str, call_id: str | None, text: str) -> Answer:
        """Show the question until it is answered; cancelling the call takes it down.

        A subagent's question appears in its top-level session. Only a person's no is `denied`.
        """
