"""The objects through which all other code reaches the settings, the store and dsh.

A process has one `Hub`. Each tool call or command gets a `Call`, which adds who is acting. A
`Feature` lists the tools, event handlers and background tasks that `app` should run.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import anyio

from dsh_switchboard.core.ids import PERSON, SessionId
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.settings import Group, Settings
from dsh_switchboard.core.tools import Role, Tool
from dsh_switchboard.host.facets import Host
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.hub.events import Events
from dsh_switchboard.store import Store

T = TypeVar("T")

# When its model calls a tool from a script, Codex gives up after about 30 s, and the model may
# never see the result.
_PEER_WAIT_SECONDS = 25


@dataclass
class ConfigState:
    """The outcome of the last change to `config.toml` while this process ran."""

    problem: str | None = None
    """What is wrong with the file, and on which line. The last valid values stay in force."""


@dataclass(frozen=True)
class Hub:
    """One process's settings, store and connection to dsh."""

    settings: Settings
    store: Store
    host: Host
    """The dsh that this process serves. Outside dsh, it refuses every call."""
    process: Process
    events: Events = field(default_factory=Events)
    pushing: anyio.Lock = field(default_factory=anyio.Lock)
    """The lock to hold while reading state and sending it to dsh, so that old never follows new."""
    config: ConfigState = field(default_factory=ConfigState)
    _parts: dict[type, object] = field(default_factory=dict)

    def add(self, part: object) -> None:
        """Keep an object in which a service holds its state for this process.

        `app.open_hub` adds them all. They are not fields, because the services import the hub,
        so the hub cannot import their classes.
        """
        self._parts[type(part)] = part

    def get(self, kind: type[T]) -> T:
        """Return the added object of that class, as in `hub.get(Delivery)`."""
        return cast(T, self._parts[kind])


@dataclass(frozen=True)
class Call:
    """One tool call or command, and who makes it. By default that is the person.

    The caller's identity comes from the host, and never from a tool's arguments.
    """

    hub: Hub
    session_id: SessionId = PERSON
    role: Role = "person"
    cwd: str | None = None
    """The directory in which the caller works now, which it can change."""
    tool: str = ""
    call_id: str | None = None
    """dsh's id for this tool call, which ties an approval dialog to it."""
    work: int | None = None
    """A number that changes whenever the caller is prompted or uses a tool that does real work.

    Tools that only exchange messages leave it as it is, which is how the loop breaker spots
    sessions that do nothing else. It is None if the caller's client does not report this.
    """
    opened_in: str | None = None
    """The directory in which the caller's session was opened, if the host has said."""
    is_from_client: bool = False
    """Whether the caller is a Claude Code or a Codex that Switchboard has started."""

    @property
    def workspace(self) -> str | None:
        """The root of the caller's sandbox, which stays the same when `cwd` changes."""
        return self.opened_in or self.cwd

    def may_wait(self, seconds: float) -> float:
        """Return `seconds`, shortened to the time that the caller's client keeps a call open."""
        is_outside_dsh = self.role == "peer" or self.is_from_client
        return min(seconds, _PEER_WAIT_SECONDS) if is_outside_dsh else seconds

    @property
    def store(self) -> Store:
        return self.hub.store

    @property
    def host(self) -> Host:
        return self.hub.host

    @property
    def settings(self) -> Settings:
        return self.hub.settings


@dataclass(frozen=True)
class Feature:
    """The tools, event handlers and background tasks of one feature or service."""

    group: Group | None = None
    """The name by which a user disables the tools. The handlers and tasks run regardless."""
    tools: Sequence[Tool[Call, Any, Any]] = ()
    handlers: Mapping[type[Event], Callable[[Hub, Any], Awaitable[object]]] = field(
        default_factory=dict
    )
    tasks: Sequence[Callable[[Hub], Awaitable[object]]] = ()
    """Background tasks that run in every long-lived process, and are restarted if they fail."""
