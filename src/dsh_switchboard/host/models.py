"""The host's models: what it offers, what each session uses, and single completions."""

from typing import Literal, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, has_effect, open_to


class Route(Data):
    provider: str
    model: str
    reasoning_effort: str | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


class Model(Data):
    id: str
    name: str | None = None
    description: str | None = None
    efforts: list[str]


class Provider(Data):
    id: str
    name: str | None = None
    models: list[Model]
    error: str | None = None
    """Why its models could not be listed."""


class Selection(Data):
    last_used: Route | None = None
    next: Route


class Turn(Data):
    role: Literal["user", "assistant"]
    text: str


class Usage(Data):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Failure(Data):
    code: str | None = None
    message: str = ""


class Completion(Data):
    finish: str
    text: str
    reasoning: str
    usage: Usage | None = None
    failure: Failure | None = None


class Models(Protocol):
    @open_to("any-process")
    async def providers(self) -> list[Provider]: ...

    @open_to("any-process")
    async def selection(self, session_id: SessionId) -> Selection:
        """Read without waking the session."""

    @open_to("any-process")
    @has_effect
    async def select(self, session_id: SessionId, route: Route) -> None:
        """Change a loaded top-level session's route, and no other's. Validates nothing."""

    @open_to("any-process")
    async def default(self) -> Route | None: ...

    @has_effect
    async def save_default(self, route: Route) -> None:
        """Some hosts silently keep the old one."""

    async def complete(
        self,
        session_id: SessionId,
        route: Route,
        turns: list[Turn],
        system: str | None,
        max_tokens: int | None,
        seconds: int = 600,
    ) -> Completion:
        """One reply with no tools, at the session's expense. Time under a hold is not counted."""

    async def reroute(self, providers: dict[str, str]) -> None:
        """From now on, send top-level sessions' requests for these models to these providers."""
