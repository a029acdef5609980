"""The host's facet for reading a session's log, without waking or locking the session."""

from typing import Any, Literal, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event, open_to


class Line(Data):
    """One message or tool call of a transcript."""

    seq: int
    """The number of its event in the log."""
    type: Literal["user", "mail", "task", "context", "assistant", "tool"]
    """Who is speaking.

    Only `user` is what the person typed. A `task` is the prompt that started a subagent, and
    `context` is what dsh or a plugin added. A raw `user/message` event has this value as `speaker`.
    """
    time: int
    text: str
    tool: str | None = None
    """The tool's name, if the line is the assistant's call of a tool."""


class LinesAdded(Event):
    """An agent that Switchboard has started has said or done these things."""

    session_id: SessionId
    lines: list[Line]


class ConversationOpened(Event):
    """Claude Code or Codex keeps this session's conversation, which `command` opens there."""

    session_id: SessionId
    command: str


class Transcript(Data):
    """The last lines of a conversation, and how many it has in all."""

    total: int
    lines: list[Line]


class Entry(Data):
    """One raw event of the log, with its readable text."""

    event: dict[str, Any]
    text: str
    """What was said, or the tool call. Empty for the host's bookkeeping."""


class EventPage(Data):
    """A run of consecutive events, and how many the log has in all."""

    total: int
    entries: list[Entry]


class Window(Data):
    """The events around one event, with the header of their session."""

    session: dict[str, Any]
    events: list[dict[str, Any]]


class Listing(Data):
    """The last events that match a search, and how many match in all."""

    total: int
    events: list[dict[str, Any]]


class Trace(Data):
    """A session's ancestors and descendants, as dsh traces them."""

    target: dict[str, Any]
    """The session that was asked about."""
    ancestors: list[dict[str, Any]]
    descendants: list[dict[str, Any]]
    complete: bool
    """False if an ancestor could not be found. `unresolved_parent_id` then names it."""
    unresolved_parent_id: str | None = None


class Proof(Data):
    """The type of an event, and the SHA-256 of its JSON."""

    type: str
    hash: str


class Logs(Protocol):
    @open_to("shared-logs")
    async def transcript(self, session_id: SessionId, last: int, longest: int) -> Transcript:
        """Return the `last` messages and tool calls, each cut to `longest` characters."""

    @open_to("shared-logs")
    async def page(self, session_id: SessionId, start: int, most: int) -> EventPage:
        """Return up to `most` raw events from position `start`, or fewer if they are large."""

    @open_to("shared-logs")
    async def window(self, session_id: SessionId, seq: int, before: int, after: int) -> Window:
        """Return event number `seq`, with that many events before and after it."""

    @open_to("shared-logs")
    async def index(
        self, session_id: SessionId, types: list[str], text: str | None, last: int, longest: int
    ) -> Listing:
        """Return the `last` events that have one of these types and contain the text.

        Each comes with up to `longest` characters of its text, from around the match.
        """

    @open_to("shared-logs")
    async def trace(self, session_id: SessionId) -> Trace: ...

    @open_to("any-process")
    async def proof(self, session_id: SessionId, seq: int) -> Proof:
        """Return evidence that an event exists, which reveals nothing of what the event says."""
