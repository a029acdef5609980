"""What a tool, a command or a background task has to work with."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import anyio

from dsh_switchboard.core.ids import PERSON, SessionId
from dsh_switchboard.core.settings import Group, Settings
from dsh_switchboard.core.tools import Role, Tool
from dsh_switchboard.host import Host
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.hub.events import Events
from dsh_switchboard.services.hub.process import Process
from dsh_switchboard.store import Store

T = TypeVar("T")

# Codex gives up on a script's call after about 30 s, and its model may never see the result.
_PEER_WAIT_SECONDS = 25


@dataclass
class ConfigState:
    """What became of the last change to `config.toml` while this process ran."""

    problem: str | None = None
    """What is wrong with the file, and on which line. The values from before it broke stay."""


@dataclass(frozen=True)
class Hub:
    """One process's view of Switchboard. Outside dsh, `host` refuses every call."""

    settings: Settings
    store: Store
    host: Host
    process: Process
    events: Events = field(default_factory=Events)
    pushing: anyio.Lock = field(default_factory=anyio.Lock)
    """Held from reading state to giving it to the host, so that the old never follows the new."""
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
    """Who is acting. The host vouches for this; it never comes from a tool's arguments."""

    hub: Hub
    session_id: SessionId = PERSON
    role: Role = "person"
    cwd: str | None = None
    tool: str = ""
    call_id: str | None = None
    work: int | None = None
    """Changes whenever the caller has done something other than talk. None when unknown."""
    opened_in: str | None = None

    @property
    def workspace(self) -> str | None:
        """The root of the caller's sandbox. `cwd` is where it works, which it can change."""
        return self.opened_in or self.cwd

    def may_wait(self, seconds: float) -> float:
        """As much of that time as the caller's client will hold a call open."""
        return min(seconds, _PEER_WAIT_SECONDS) if self.role == "peer" else seconds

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
    """Disabling a group hides its tools. Its handlers and tasks stay."""

    group: Group | None = None
    tools: Sequence[Tool[Call, Any, Any]] = ()
    handlers: Mapping[type[Event], Callable[[Hub, Any], Awaitable[object]]] = field(
        default_factory=dict
    )
    tasks: Sequence[Callable[[Hub], Awaitable[object]]] = ()
    """Run in every long-lived process, and started again if they fail."""
