"""Deciding the rights of an agent that a session starts.

The new agent gets the session's own model, preset and sandbox, unless the session asks for others.
Whatever is wider or dearer than the session's own needs the person's approval.
"""

from dataclasses import dataclass, replace
from typing import cast

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import digest
from dsh_switchboard.host.agents import Rights, Sandbox
from dsh_switchboard.host.facets import Host
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents.delegation import rights
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.hub import Call


# These arguments name one model in full.
class Choice(Arguments):
    provider: Name
    model: Name
    reasoning_effort: Name | None = None

    async def route(self, host: Host) -> Route:
        providers = await host.models.providers()
        return rights.valid_route(providers, self.provider, self.model, self.reasoning_effort)


# These arguments say in what a new agent is to differ from the session that starts it.
class Wishes(Arguments):
    provider: Name | None = None
    model: Name | None = None
    reasoning_effort: Name | None = None
    mode: Name | None = Field(None, description="An agent preset.")
    # `plan` checks this value, so that one member's mistake does not fail a whole list of them.
    sandbox: Name | None = Field(None, json_schema_extra={"enum": list(rights.SANDBOXES)})

    @property
    def asks_for_rights(self) -> bool:
        """Whether any of the fields above was given. Those that a subclass adds do not count."""
        return bool(self.model_fields_set & Wishes.model_fields.keys())


@dataclass(frozen=True)
class Grant:
    """The model, preset and sandbox that a session gives to a new agent."""

    rights: Rights
    needs: list[Need]
    """What the person must approve before the agent is started."""


async def require_not_planning(call: Call) -> None:
    """Refuse if the caller is in dsh's plan mode.

    That mode keeps only the caller from changing files, and not the agents that it sets to work.
    """
    if call.role in ("session", "subagent") and await call.host.agents.is_planning(call.session_id):
        raise Refusal(
            "plan-mode",
            "You are in plan mode, and this would set others to work on files. Have your plan "
            'approved first. Until then, only subagents with sandbox "read-only" may start.',
        )


async def plan(call: Call, wishes: Wishes, child: rights.Holder) -> Grant:
    """Check the caller's wishes for a new agent, and return its rights.

    `child` names that agent in a request for approval, as in "the member api".
    """
    own = await call.host.agents.rights(call.session_id)
    route, preset, sandbox = own.route, own.preset, own.sandbox
    needs: list[Need] = []
    if wishes.provider or wishes.model or wishes.reasoning_effort:
        settings, providers = call.settings.models, await call.host.models.providers()
        model = wishes.model or route.model
        subscribed_provider = rights.plan_routes(settings, providers).get(model)
        provider = wishes.provider or subscribed_provider or route.provider
        route = rights.valid_route(providers, provider, model, wishes.reasoning_effort)
        is_same_model = str(route) == str(own.route)  # The text of a route is "provider/model".
        if is_same_model and route.reasoning_effort is None:
            route = own.route  # This keeps the caller's reasoning effort.
        needs += rights.route_needs(call.settings, own.route, route, child)
    if wishes.mode:
        presets = await call.host.agents.presets()
        preset = rights.valid_preset(presets, wishes.mode)
        needs += rights.preset_needs(presets, own.preset, preset, child)
    if wishes.sandbox:
        name = rights.one_of(wishes.sandbox, rights.SANDBOXES, "a sandbox", "invalid-sandbox")
        sandbox = cast(Sandbox, name)
        needs += rights.sandbox_needs(own.sandbox, sandbox, child)
    if sandbox != "read-only":
        await require_not_planning(call)
    return Grant(Rights(route=route, preset=preset, sandbox=sandbox), tied_to(wishes, needs))


def tied_to(wishes: Wishes, needs: list[Need]) -> list[Need]:
    """Tie approvals to all the arguments, so that none is used for another agent or prompt."""
    wishes_digest = digest(wishes.model_dump(mode="json"))
    return [replace(need, arguments=[need.arguments, wishes_digest]) for need in needs]
