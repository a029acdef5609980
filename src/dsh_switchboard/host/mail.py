"""Handing mail to a session, and learning what became of it."""

from typing import Literal, Protocol

from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.host.wire import Data, Event, has_effect

Mode = Literal["steer", "followup", "inject"]

Fate = Literal[
    "read",  # In the session's history, and on disk.
    "waiting",  # In its inbox, or taken for a step that is about to run.
    "missing",  # In neither: never handed over, or dropped by an exit.
    "stopped",  # Dropped when a person pressed Stop or the turn failed.
    "removed",  # A person took it out of the inbox.
    "refused",  # Not accepted just now: the session is archived or has no free slot.
]
Fates = dict[str, Fate]


class Letter(Data):
    id: MessageId
    text: str
    mode: Mode
    wakes: bool
    resumes: bool
    resumes_goal: bool = False
    """Also rearm the session's goal, which dsh disarms when it restarts."""
    caps: list[str] = []
    """The caps that a turn is under if this starts it."""
    gives_work: bool = False
    """Its caps also replace those of a turn that is already under way."""


class Mail(Protocol):
    """A handle is a message's id, or the batch id in the tool result that carried it."""

    @has_effect
    async def deliver(
        self,
        session_id: SessionId,
        parent_id: SessionId | None,
        earlier: list[str],
        letters: list[Letter],
    ) -> Fates:
        """Hand over the letters that the session lacks, flush, and give every handle's fate.

        If one of the `earlier` handles was lost, nothing is handed over, which keeps the order.
        A subagent that is not loaded is resumed for a letter that `resumes`.
        """

    async def recall(self, session_id: SessionId, handles: list[str], batch: str) -> Fates:
        """Take our mail out of the inbox, because the running tool call will return `batch`."""


class MailRead(Event):
    session_id: SessionId
    handles: list[str]


class MailDropped(Event):
    """Some of the session's mail has left its inbox unread."""

    session_id: SessionId
