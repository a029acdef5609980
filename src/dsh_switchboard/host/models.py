"""The host's facet for models: listing them, choosing a session's, and asking one directly."""

from typing import Literal, Protocol

from dsh_switchboard.core import agents
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, has_effect, open_to


class Route(Data):
    """A model, with the provider that serves it and how hard it should reason."""

    provider: str
    model: str
    reasoning_effort: str | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def agent(self) -> agents.Agent:
        """The program that runs an agent on this route."""
        return agents.of_route(str(self))


class Model(Data):
    id: str
    name: str | None = None
    description: str | None = None
    efforts: list[str]
    """The values of `reasoning_effort` that the model accepts."""


class Provider(Data):
    id: str
    name: str | None = None
    models: list[Model]
    error: str | None = None
    """The reason why the provider's models could not be listed, if they could not."""
    key_variable: str | None = None
    """The variable that it takes its key from. Only `Models.provider` gives this."""


class Selection(Data):
    """The route of a session's last request, and the route that its next request will take."""

    last_used: Route | None = None
    next: Route


class Turn(Data):
    """One message of the conversation that is given to `Models.complete`."""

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
    """A model's reply to `Models.complete`."""

    finish: str
    """dsh's word for how the reply ended, or `stream-failed` if it broke off without one."""
    text: str
    reasoning: str
    usage: Usage | None = None
    failure: Failure | None = None


class Models(Protocol):
    @open_to("any-process")
    async def providers(self) -> list[Provider]: ...

    async def provider(self, id: str) -> Provider | None:
        """Return one provider, if dsh has it. It has no models if its key is missing."""

    @open_to("any-process")
    async def selection(self, session_id: SessionId) -> Selection:
        """Return which model a session uses, without waking the session."""

    @open_to("any-process")
    @has_effect
    async def select(self, session_id: SessionId, route: Route) -> None:
        """Set the route of one loaded top-level session. The route is not validated."""

    @open_to("any-process")
    async def default(self) -> Route | None:
        """Return the route that new sessions start with."""

    @has_effect
    async def save_default(self, route: Route) -> None:
        """Set the route that new sessions start with.

        Some dsh profiles silently keep the old one, so the caller must read it back.
        """

    async def complete(
        self,
        session_id: SessionId,
        route: Route,
        turns: list[Turn],
        system: str | None,
        max_tokens: int | None,
        seconds: int = 600,
    ) -> Completion:
        """Ask a model for one reply, with no tools, and charge it to the session.

        The time that the request waits under a halt or a cap does not count towards `seconds`.
        """

    async def reroute(self, providers: dict[str, str]) -> None:
        """Send top-level sessions' requests through other providers, given by model id.

        This replaces the mapping of any earlier call.
        """
