"""Reading a session's log, without waking or locking it."""

from typing import Any, Literal, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, open_to


class Line(Data):
    seq: int
    type: Literal["user", "assistant", "tool"]
    time: int
    text: str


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


class Logs(Protocol):
    @open_to("shared-logs")
    async def transcript(self, session_id: SessionId, last: int, longest: int) -> Transcript:
        """The last messages, each cut to `longest` characters."""

    @open_to("shared-logs")
    async def page(self, session_id: SessionId, start: int, most: int) -> EventPage:
        """Raw events from position `start`: up to `most`, and as many as fit a frame."""
