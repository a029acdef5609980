"""A team's sponsor: whoever forms it or adds to it, and so gives members and checks their rights.

That is usually the captain, which can hand on only what it has itself. The person can also form a
team directly, which then has no captain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.features.teams.actors import THE_PERSON, Actor
from dsh_switchboard.features.teams.members import CAPTAIN
from dsh_switchboard.host.agents import Rights
from dsh_switchboard.services.agents import delegation
from dsh_switchboard.services.agents.delegation import Grant, Wishes
from dsh_switchboard.services.approvals import authorize
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.services.workspaces.commands import Author


class Sponsor(Protocol):
    @property
    def hub(self) -> Hub: ...

    @property
    def actor(self) -> Actor: ...

    @property
    def directory(self) -> str | None:
        """The directory in which the team is to work."""

    @property
    def captain(self) -> SessionId | None:
        """The session that leads a team which this sponsor forms."""

    @property
    def process(self) -> ProcessId | None:
        """The dsh that schedules such a team, if it has no captain."""

    async def require_unpaused(self) -> None:
        """Refuse if the sponsor may start nothing at the moment."""

    async def require_may_set_to_work(self) -> None:
        """Refuse if the sponsor may not have others change files, as in dsh's plan mode."""

    async def require_may_isolate(self) -> None:
        """Refuse if the sponsor has no directory in dsh from which a branch could be made."""

    async def grant(self, wishes: Wishes, name: str) -> Grant:
        """Return a new member's model, preset and sandbox, and which of those need approval.

        `wishes` are those that were asked for, in place of the sponsor's own.
        """

    async def get_approval(self, grant: Grant) -> None:
        """Return once the person has approved what a new member's rights need, or refuse."""

    async def author_of(self, scripts: Sequence[str]) -> Author:
        """Return the rights for shell commands that the sponsor has written, such as checks."""


@dataclass(frozen=True)
class Captain:
    """A session that sponsors its own team, in a call of a tool."""

    call: Call
    process = None

    @property
    def hub(self) -> Hub:
        return self.call.hub

    @property
    def actor(self) -> Actor:
        return Actor("captain", CAPTAIN, self.call.session_id, CAPTAIN)

    @property
    def directory(self) -> str | None:
        return self.call.cwd

    @property
    def captain(self) -> SessionId:
        return self.call.session_id

    async def require_unpaused(self) -> None:
        await self.call.store.read(pauses.require_unpaused, self.call.session_id)

    async def require_may_set_to_work(self) -> None:
        await delegation.require_not_planning(self.call)

    async def require_may_isolate(self) -> None:
        if self.call.role == "peer" or not self.call.cwd:
            raise Refusal("api-unavailable", "Only a session in dsh can form an isolated team.")

    async def grant(self, wishes: Wishes, name: str) -> Grant:
        return await delegation.plan(self.call, wishes, f"the member {name}")

    async def get_approval(self, grant: Grant) -> None:
        await authorize(self.call, *grant.needs)

    async def author_of(self, scripts: Sequence[str]) -> Author:
        return await commands.author_of(self.call, scripts)


@dataclass(frozen=True)
class Person:
    """The person, who forms a team with no captain, and needs nobody's approval for it."""

    hub: Hub
    process: ProcessId
    directory: str
    rights: Rights
    """The model, preset and sandbox that each member gets."""
    actor = THE_PERSON
    captain = None

    async def require_unpaused(self) -> None:
        """Allow it. A pause still keeps the team's tasks from reaching its members."""

    async def require_may_set_to_work(self) -> None:
        """Allow it, since only a session can be in plan mode."""

    async def require_may_isolate(self) -> None:
        """Allow it, since the person has named the directory."""

    async def grant(self, wishes: Wishes, name: str) -> Grant:
        if wishes.asks_for_rights:
            raise Refusal("invalid-argument", f"{name} cannot have other rights than its team.")
        return Grant(self.rights, needs=[])

    async def get_approval(self, grant: Grant) -> None:
        """Allow it, since the person has chosen the rights."""

    async def author_of(self, scripts: Sequence[str]) -> Author:
        return commands.author_with(self.rights.sandbox, self.directory)
