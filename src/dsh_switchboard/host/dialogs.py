"""The host's facet for asking the person a yes-or-no question in dsh's own dialog."""

from typing import Literal, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data

Answer = Literal["allowed", "denied", "unanswered"]


class Wording(Data):
    """A question with its two answers, in the language of the person's settings."""

    text: str
    yes: str
    no: str
    by_language: dict[str, str]
    """The question in each language, for a dialog that follows the language of dsh's page."""


class Dialogs(Protocol):
    async def ask(
        self, session_id: SessionId, tool: str, call_id: str | None, wording: Wording
    ) -> Answer:
        """Show a question until the person answers. Cancelling the call takes the question down.

        `tool` and `call_id` name the tool call that the question is about. A subagent's question
        appears in its top-level session. The answer is `denied` only if the person refused, and
        `unanswered` if the dialog ended without a choice.
        """
