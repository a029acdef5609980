"""The host's facet for giving dsh Switchboard's skills, and listing all that a session can use."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, open_to


class Skill(Data):
    """A skill that Switchboard registers with dsh."""

    name: str
    description: str
    content: str
    when_to_use: str | None = None
    model_invocable: bool = True
    user_invocable: bool = True
    always_inject: bool = False
    """Whether the content also goes into every session's system prompt."""


class Visible(Data):
    """A skill that a session can see, whichever plugin or folder provides it."""

    name: str
    provider: str
    """dsh's name for where the skill comes from, such as a plugin."""
    description: str
    model: bool
    """Whether the model may load the skill."""
    user: bool
    """Whether the person may invoke the skill."""
    ours: bool
    """Whether Switchboard registered the skill."""
    content: str | None = None


class Skills(Protocol):
    async def held(self) -> dict[str, str]:
        """Return the version of each skill that Switchboard has registered, by name."""

    async def put(self, skill: Skill, version: str) -> None:
        """Register a skill, in place of any earlier version."""

    async def drop(self, name: str) -> None: ...

    @open_to("any-process")
    async def visible(self, session_id: SessionId) -> list[Visible]: ...

    @open_to("any-process")
    async def get(self, session_id: SessionId, name: str) -> Visible | None:
        """Return the skill of that name that the session would load, with its content."""
