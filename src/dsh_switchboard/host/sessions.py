"""The host's facet for listing, waking, creating and archiving sessions, and their events."""

from typing import Literal, Protocol

from pydantic import Field

from dsh_switchboard.core import clock
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event, Words, has_effect, open_to


class SessionInfo(Data):
    """What dsh knows about one session."""

    id: SessionId
    created_at: int
    cwd: str | None = None
    """The session's workspace: where it was opened, and the root of its sandbox."""
    directory: str | None = None
    """The directory in which a loaded session works now."""
    title: Words | None = None
    parent: SessionId | None = None
    """The parent of a subagent. A fork has none, since it is a top-level session."""
    forked_from: SessionId | None = None
    loaded: bool = False
    """Whether this dsh has the session in memory."""
    running: bool = False
    """Whether the session is in the middle of a turn."""
    archived: bool = False
    client: str | None = None
    """The client that runs the session in place of dsh, if one does."""


class Woken(Data):
    """The model that a session which was just woken will use, if dsh says."""

    provider: str | None = None
    model: str | None = None


class Workspace(Data):
    """A directory that is registered in dsh's sidebar."""

    id: str
    title: str | None = None


class Permissions(Data):
    """A session's permission preset, such as `read-only`, and all the presets that dsh offers."""

    current: str | None
    available: list[str]


class Sessions(Protocol):
    async def stored(self) -> list[SessionInfo]:
        """Return every session in this dsh's home. A thousand sessions take half a second."""

    async def loaded(self) -> list[SessionInfo]:
        """Return the sessions that this dsh has in memory."""

    async def exists(self, session_id: SessionId) -> bool: ...

    @open_to("any-process")
    @has_effect
    async def wake(self, session_id: SessionId) -> Woken:
        """Load a top-level session, with the model and tools that it had, and run no turn."""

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
    async def pin(self, session_id: SessionId) -> None:
        """Pin a session in dsh's sidebar."""

    async def permissions(self, session_id: SessionId) -> Permissions: ...

    @has_effect
    async def set_permission(self, session_id: SessionId, preset: str) -> Permissions:
        """Set a loaded session's permission preset, and read it back."""


class Connected(Event):
    """The sidecar has started. dsh opens no session until this has been handled."""


class HostStarted(Event):
    """dsh has loaded all its plugins. A sidecar that restarts gets this event again."""

    version: str | None = None
    services: list[str]
    """The names of the dsh services that are present, among those that Switchboard uses."""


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
    """A session was archived or unarchived. `archived` lists all that are archived now."""

    archived: list[SessionId]


class PersonPrompted(Event):
    """The session is about to read a person's message."""

    session_id: SessionId


class StepEnded(Event):
    """A session that has a `Toolset` has the results of one step's tool calls."""

    session_id: SessionId
    digest: str
    """A hash of the calls and their results. It leaves out each call's `description`."""
    tools: list[str] = []
    """The names of the tools that were called."""
    seconds: float = 0
    """How long those calls took."""


class TurnEnded(Event):
    session_id: SessionId
    outcome: Literal["completed", "stopped", "aborted", "blocked", "error", "max-tokens"] | str
    """How the turn ended.

    `stopped` means that a person pressed Stop. `aborted` is any other cancellation, such as an
    exit.
    """
    error: Words | None = None
    error_code: str | None = None
    resets_at: int | None = None
    """When a subscription can be used again, if the code is `USAGE_LIMIT` and a time is stated."""
    last_words: Words | None = None
    """The text of the assistant's last message in the turn.

    It is cut after 16,000 characters, or after 65,536 in a session that has a `Toolset`.
    """
    jobs: list[Words] = []
    """The labels of the session's background jobs that are still running."""
    read: list[str] = []
    """The handles of the mail that the session read in this turn. See `host.mail.Mail`."""
    work: int | None = None
    """A number that changes when the session does real work or the person prompts it.

    If it has not changed since the last turn, the session has only talked. That is how the loop
    breaker finds sessions that do nothing but mail each other.
    """
    at: int = Field(default_factory=lambda: clock.now_ms())
    """When the turn ended, by this machine's clock."""
