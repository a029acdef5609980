"""Deciding the rights of a team's member, which Claude Code or Codex may run in place of dsh."""

from typing import cast

from anyio import to_thread
from pydantic import Field

from dsh_switchboard.core import agent_names
from dsh_switchboard.core.agents import AGENTS, TITLES, Agent, Client
from dsh_switchboard.core.arguments import Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import fold
from dsh_switchboard.host.agents import Rights, Sandbox
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents.delegation import planning, rights
from dsh_switchboard.services.agents.delegation.planning import Grant, Wishes
from dsh_switchboard.services.hub import Call


# Only a team's member can be run by a client, so the tools that spawn subagents lack this argument.
class MemberWishes(Wishes):
    # `plan_member` checks this value, so that one member's mistake does not fail a whole list.
    agent: Name | None = Field(
        None, description="Runs it.", json_schema_extra={"enum": list(AGENTS)}
    )

    @property
    def asks_for_rights(self) -> bool:
        return super().asks_for_rights or self.agent is not None

    def named_agent(self) -> Agent | None:
        """Return the agent that the arguments name or imply, if they do and it exists."""
        if self.agent:
            return agent_names.find(self.agent)
        if self.provider or self.mode:
            return "dsh"
        return agent_names.client_named_in(self.model or "")


async def plan_member(call: Call, wishes: MemberWishes, child: rights.Holder) -> Grant:
    """Check the caller's wishes for a new member, and return its rights, as `plan` does."""
    agent = wishes.named_agent()
    if wishes.agent and agent is None:
        message = f"{agent_names.unknown(wishes.agent)}."
        raise Refusal("invalid-argument", message, allowed=list(AGENTS))
    if agent is None or agent == "dsh":
        return await planning.plan(call, wishes, child)
    if wishes.provider or wishes.mode:
        raise Refusal(
            "invalid-argument",
            f"provider and mode are only for dsh, and {TITLES[agent]} has its own. Leave them out.",
        )
    own = await call.host.agents.rights(call.session_id)
    sandbox = _sandbox(agent, own.sandbox, wishes.sandbox)
    if sandbox != "read-only":
        await planning.require_not_planning(call)
    route = await _route(agent, wishes)
    needs = [
        *rights.route_needs(call.settings, own.route, route, child),
        *rights.sandbox_needs(own.sandbox, sandbox, child),
    ]
    return Grant(Rights(route=route, sandbox=sandbox), planning.tied_to(wishes, needs))


def _sandbox(client: Client, callers: Sandbox, wanted: str | None) -> Sandbox:
    if wanted is None:
        return rights.narrower(callers, "workspace-write")
    name = rights.one_of(wanted, rights.SANDBOXES, "a sandbox", "invalid-sandbox")
    if name == "danger-full-access":
        message = f"{TITLES[client]} is always confined. Give workspace-write or read-only."
        raise Refusal("invalid-argument", message)
    return cast(Sandbox, name)


async def _route(client: Client, wishes: Wishes) -> Route:
    from dsh_switchboard.services.agents import installed

    model = wishes.model
    if model and agent_names.agent_for(model, [client], is_beside=True) is None:
        raise Refusal("invalid-model", f"{agent_names.mismatch(model, [client])}.")
    name = agent_names.for_client(model) if model else None
    route = await to_thread.run_sync(installed.route, client, name)
    if wishes.reasoning_effort:
        return route.model_copy(update={"reasoning_effort": fold(wishes.reasoning_effort)})
    return route
