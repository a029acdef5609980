"""A captain in a call that forms its team or adds to it. It can hand on only what it has itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.members import CAPTAIN
from dsh_switchboard.services.agents import delegation
from dsh_switchboard.services.agents.delegation import Grant, MemberWishes
from dsh_switchboard.services.agents.delegation.rights import Holder
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.services.workspaces.authors import Author


@dataclass(frozen=True)
class Captain:
    call: Call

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
    def session(self) -> SessionId:
        return self.call.session_id

    async def require_unpaused(self) -> None:
        await self.call.store.read(pauses.require_unpaused, self.call.session_id)

    async def require_may_set_to_work(self) -> None:
        """Refuse if the captain may not have others change files, as in dsh's plan mode."""
        await delegation.require_not_planning(self.call)

    async def require_may_isolate(self) -> None:
        if self.call.role == "peer" or not self.call.cwd:
            raise Refusal("api-unavailable", "Only a session in dsh can form an isolated team.")

    async def grant(self, wishes: MemberWishes, name: str) -> Grant:
        """Return a new member's model, preset and sandbox, and which of those need approval."""
        member = Holder(f"member {name}", lambda: _("the member {name}", name=name))
        return await delegation.plan_member(self.call, wishes, member)

    async def get_approval(self, grant: Grant) -> None:
        await authorize(self.call, *grant.needs)

    async def author_of(self, scripts: Sequence[str]) -> Author:
        """Return the rights for shell commands that the captain has written, such as checks."""
        return await commands.author_of(self.call, scripts)
