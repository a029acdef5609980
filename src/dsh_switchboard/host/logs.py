"""Reading a session's log, without waking or locking it."""

from typing import Any, Literal, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, open_to


class Line(Data):
    seq: int
    type: Literal["user", "mail", "task", "context", "assistant", "tool"]
    """Only `user` is what the person typed. A `task` is the prompt that started a subagent, and
    `context` is what dsh or a plugin added. Raw `user/message` events have this as `speaker`."""
    time: int
    text: str
    tool: str | None = None
    """Set for the assistant's call of a tool."""


class Transcript(Data):
    total: int
    lines: list[Line]


class Entry(Data):
    event: dict[str, Any]
    text: str
    """What was said, or the tool call. Empty for the host's bookkeeping."""


class EventPage(Data):
    total: int
    entries: list[Entry]


class Window(Data):
    session: dict[str, Any]
    events: list[dict[str, Any]]


class Listing(Data):
    total: int
    events: list[dict[str, Any]]


class Trace(Data):
    target: dict[str, Any]
    ancestors: list[dict[str, Any]]
    descendants: list[dict[str, Any]]
    complete: bool
    unresolved_parent_id: str | None = None


class Proof(Data):
    type: str
    hash: str


class Logs(Protocol):
    @open_to("shared-logs")
    async def transcript(self, session_id: SessionId, last: int, longest: int) -> Transcript:
        """The last messages and tool calls, each cut to `longest` characters."""

    @open_to("shared-logs")
    async def page(self, session_id: SessionId, start: int, most: int) -> EventPage:
        """Raw events from position `start`: up to `most`, and as many as fit a frame."""

    @open_to("shared-logs")
    async def window(self, session_id: SessionId, seq: int, before: int, after: int) -> Window: ...

    @open_to("shared-logs")
    async def index(
        self, session_id: SessionId, types: list[str], text: str | None, last: int, longest: int
    ) -> Listing:
        """The last matching events, with `longest` characters of text around each match."""

    @open_to("shared-logs")
    async def trace(self, session_id: SessionId) -> Trace: ...

    @open_to("any-process")
    async def proof(self, session_id: SessionId, seq: int) -> Proof:
        """Shows that an event exists, and nothing of what it says."""
