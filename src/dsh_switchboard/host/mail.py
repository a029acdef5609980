"""The host's facet for putting mail in a session's inbox, and learning what became of it."""

from typing import Literal, Protocol

from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.host.wire import Data, Event, has_effect

Mode = Literal["steer", "followup", "inject"]
"""When a session reads a message: `followup` in a new turn, and the others at its next step."""

# A fate says where a message is now, as far as dsh knows.
Fate = Literal[
    "read",  # In the session's history, and on disk.
    "waiting",  # In its inbox, or taken for a step that is about to run.
    "missing",  # In neither place: never handed over, or dropped when dsh exited.
    "stopped",  # Dropped when a person pressed Stop or the turn failed.
    "removed",  # A person took it out of the inbox.
    "refused",  # Not accepted just now: the session is archived, or cannot be loaded yet.
]
Fates = dict[str, Fate]
"""The fate of each message, by its handle. `Mail` says what a handle is."""


class Letter(Data):
    """A message in the form in which it is handed to dsh."""

    id: MessageId
    text: str
    mode: Mode
    wakes: bool
    """Whether the message starts a turn in a session that is idle."""
    resumes: bool
    """Whether a subagent that dsh has unloaded is loaded again to read the message."""
    resumes_goal: bool = False
    """Whether to resume the session's goal too, an aim for which dsh keeps starting new turns.

    dsh stops pursuing a goal when dsh itself restarts.
    """
    caps: list[str] = []
    """The ids of the spending caps that apply to a turn which this message starts."""
    gives_work: bool = False
    """Whether the message assigns work, so that `caps` also replace those of a running turn."""


class Mail(Protocol):
    """Delivers mail to the sessions of this dsh.

    Mail is tracked by handles. A handle is a message's id or, for messages that a tool returned in
    its result, the id of that batch.
    """

    @has_effect
    async def deliver(
        self,
        session_id: SessionId,
        parent_id: SessionId | None,
        earlier: list[str],
        letters: list[Letter],
    ) -> Fates:
        """Hand over the letters that the session lacks, and return the fate of every handle.

        `earlier` holds the handles of mail that was handed over before and is not known to be read.
        If one of those was lost, nothing is handed over, which keeps the mail in order. The
        session's log is flushed to disk before this returns.
        """

    async def recall(self, session_id: SessionId, handles: list[str], batch: str) -> Fates:
        """Take Switchboard's mail back out of the inbox, and return the fates of `handles`.

        The running tool call is about to return that mail itself, under the id `batch`.
        """


class MailRead(Event):
    """The mail with these handles is now in the session's log on disk."""

    session_id: SessionId
    handles: list[str]


class MailDropped(Event):
    """Some of the session's mail has left its inbox unread."""

    session_id: SessionId
