"""A child's rights: its parent's, unless others are asked for and, if wider, allowed."""

from dataclasses import dataclass, replace

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import digest
from dsh_switchboard.host import Host
from dsh_switchboard.host.agents import Child, Rights
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents.delegation import rights
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call, Hub

# dsh's default lets only a top-level session have subagents. A team's members need theirs too.
_EXTRA_DEPTH = 1


class Choice(Arguments):
    provider: Name
    model: Name
    reasoning_effort: Name | None = None

    async def route(self, host: Host) -> Route:
        providers = await host.models.providers()
        return rights.valid_route(providers, self.provider, self.model, self.reasoning_effort)


class Wishes(Arguments):
    provider: Name | None = None
    model: Name | None = None
    reasoning_effort: Name | None = None
    mode: Name | None = Field(None, description="An agent preset.")
    # Checked in `plan`, so that one member's mistake does not fail a whole list of them.
    sandbox: Name | None = Field(None, json_schema_extra={"enum": list(rights.SANDBOXES)})


@dataclass(frozen=True)
class Grant:
    rights: Rights
    needs: list[Need]
    """To be authorized before the spawn."""


async def require_not_planning(call: Call) -> None:
    """dsh's plan mode binds only the session itself, and not those that it sets to work."""
    if call.role in ("session", "subagent") and await call.host.agents.is_planning(call.session_id):
        raise Refusal(
            "plan-mode",
            "You are in plan mode, and this would set others to work on files. Have your plan "
            'approved first. Until then, only subagents with sandbox "read-only" may start.',
        )


async def plan(call: Call, wishes: Wishes, child: str) -> Grant:
    """Validate what the caller wishes for a child, which the person would know as `child`."""
    own = await call.host.agents.rights(call.session_id)
    route, preset, sandbox = own.route, own.preset, own.sandbox
    needs: list[Need] = []
    if wishes.provider or wishes.model or wishes.reasoning_effort:
        settings, providers = call.settings.models, await call.host.models.providers()
        model = wishes.model or route.model
        planned = rights.plan_routes(settings, providers).get(model)
        provider = wishes.provider or planned or route.provider
        route = rights.valid_route(providers, provider, model, wishes.reasoning_effort)
        if route.reasoning_effort is None and str(route) == str(own.route):
            route = own.route
        needs += rights.route_needs(call.settings, own.route, route, f"run {child} on")
    if wishes.mode:
        presets = await call.host.agents.presets()
        preset = rights.valid_preset(presets, wishes.mode)
        needs += rights.preset_needs(presets, own.preset, preset, f"give {child} the")
    if wishes.sandbox:
        name = rights.one_of(wishes.sandbox, rights.SANDBOXES, "a sandbox", "invalid-sandbox")
        sandbox = next(each for each in rights.SANDBOXES if each == name)
        needs += rights.sandbox_needs(own.sandbox, sandbox, f"give {child} the")
    if sandbox != "read-only":
        await require_not_planning(call)
    # A yes is for this child with this prompt, and no other.
    bound = digest(wishes.model_dump(mode="json"))
    needs = [replace(need, arguments=[need.arguments, bound]) for need in needs]
    return Grant(Rights(route=route, preset=preset, sandbox=sandbox), needs)


async def spawn(hub: Hub, parent: SessionId, child: Child) -> str:
    """Start the child, unless a pause has come since the plan. Returns its prompt's id."""
    await hub.store.read(pauses.require_unpaused, parent)
    try:
        return await hub.host.agents.spawn(parent, child, _EXTRA_DEPTH)
    except Refusal as refusal:
        if refusal.reason == "ACTIVATION_LIMIT_REACHED":
            raise Refusal(
                "no-free-slot",
                "dsh runs as many subagents for this session as it allows. "
                "Try again when one has finished.",
            ) from None
        raise
    except OutcomeUnknown as error:
        # The child may be running, and nobody would know its id.
        await hub.host.agents.stop(parent, [child.id])
        raise Refusal(error.reason, f"The subagent did not start: {error.message}") from None
    finally:
        await hub.events.caught_up()
