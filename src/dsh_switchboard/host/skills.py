"""The host's skills: ours, which are pushed to it, and all that a session can see."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, open_to


class Skill(Data):
    name: str
    description: str
    content: str
    when_to_use: str | None = None
    model_invocable: bool = True
    user_invocable: bool = True
    always_inject: bool = False


class Visible(Data):
    name: str
    provider: str
    description: str
    model: bool
    user: bool
    ours: bool
    content: str | None = None


class Skills(Protocol):
    async def held(self) -> dict[str, str]:
        """The version of each skill that was pushed."""

    async def put(self, skill: Skill, version: str) -> None: ...

    async def drop(self, name: str) -> None: ...

    @open_to("any-process")
    async def visible(self, session_id: SessionId) -> list[Visible]: ...

    @open_to("any-process")
    async def get(self, session_id: SessionId, name: str) -> Visible | None:
        """The skill of that name that the session would load, with its content."""
