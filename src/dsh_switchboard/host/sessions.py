"""Listing, waking, creating and archiving sessions, and their lifecycle events."""

from typing import Literal, Protocol

from pydantic import Field

from dsh_switchboard.core import clock
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event, Words, has_effect, open_to


class SessionInfo(Data):
    id: SessionId
    created_at: int
    cwd: str | None = None
    directory: str | None = None
    """Where a loaded session works now. `cwd` stays the root of its sandbox."""
    title: Words | None = None
    parent: SessionId | None = None
    """Set for a subagent only. A fork is a top-level session."""
    forked_from: SessionId | None = None
    loaded: bool = False
    running: bool = False
    archived: bool = False


class Woken(Data):
    provider: str | None = None
    model: str | None = None


class Workspace(Data):
    id: str
    title: str | None = None


class Permissions(Data):
    current: str | None
    available: list[str]


class Sessions(Protocol):
    async def stored(self) -> list[SessionInfo]:
        """Every session of this dsh home. Slow: half a second for a thousand."""

    async def loaded(self) -> list[SessionInfo]:
        """The sessions that this host holds."""

    async def exists(self, session_id: SessionId) -> bool: ...

    @open_to("any-process")
    @has_effect
    async def wake(self, session_id: SessionId) -> Woken:
        """Load a top-level session, on its own model and preset, without running a turn."""

    @has_effect
    async def set_archived(self, session_id: SessionId, archived: bool) -> None: ...

    async def workspace_at(self, path: str) -> Workspace | None: ...

    @has_effect
    async def create(
        self, session_id: SessionId, cwd: str, workspace_id: str | None, preset: str | None
    ) -> SessionInfo:
        """Create a top-level session, in the workspace when one is named."""

    @has_effect
    async def rename(self, session_id: SessionId, title: str) -> None: ...

    @has_effect
    async def pin(self, session_id: SessionId) -> None: ...

    async def permissions(self, session_id: SessionId) -> Permissions: ...

    @has_effect
    async def set_permission(self, session_id: SessionId, preset: str) -> Permissions:
        """Set a loaded session's permission preset, and read it back."""


class Connected(Event):
    """The sidecar has started. dsh opens no session until this has been handled."""


class HostStarted(Event):
    """Every plugin has loaded. Sent again to a sidecar that restarts."""

    version: str | None = None
    services: list[str]


class SessionLoaded(Event):
    session: SessionInfo


class SessionUnloaded(Event):
    session_id: SessionId


class RunningChanged(Event):
    session_id: SessionId
    running: bool


class DirectoryChanged(Event):
    session_id: SessionId
    directory: str


class TitleChanged(Event):
    session_id: SessionId
    title: Words


class ArchiveChanged(Event):
    archived: list[SessionId]


class PersonPrompted(Event):
    """The session is about to read a person's message."""

    session_id: SessionId


class TurnEnded(Event):
    session_id: SessionId
    outcome: Literal["completed", "stopped", "aborted", "blocked", "error", "max-tokens"] | str
    """`stopped` is a person's Stop; `aborted` is any other cancellation, an exit included."""
    error: Words | None = None
    error_code: str | None = None
    last_words: Words | None = None
    jobs: list[Words] = []
    """The labels of its background jobs that are still running."""
    read: list[str] = []
    """The handles of the mail that it read."""
    work: int | None = None
    at: int = Field(default_factory=lambda: clock.now_ms())
    """By this machine's clock."""
