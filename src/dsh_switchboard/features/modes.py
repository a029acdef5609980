"""The tools that show and switch a session's mode, which dsh calls its agent preset.

A preset is the set of dsh plugins, and so of tools and prompts, that a session runs with.
"""

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import IN_DSH, TOP_LEVEL, tool
from dsh_switchboard.services.agents.delegation import rights
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.hub import Call, Feature
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import routing


class Switch(Arguments):
    preset_id: Name = Field(description="Such as standard or ptc.")


class Switched(Receipt):
    switched_to: str | None
    unchanged: bool | None = None
    added: list[str] | None = None
    """The plugins that the new mode has and the old one lacked."""
    note: str | None = None


@tool(TOP_LEVEL)
async def switch_mode(call: Call, args: Switch) -> Switched:
    """ "Switch my mode" (agent preset). Gaining abilities asks the person."""
    agents = call.host.agents
    presets = await agents.presets()
    current = await agents.preset_of(call.session_id)
    wanted = rights.valid_preset(presets, args.preset_id)
    if wanted == current:
        return Switched(switched_to=wanted, unchanged=True)
    await authorize(call, *rights.preset_needs(presets, current, wanted, None))
    return Switched(
        switched_to=await agents.switch_preset(call.session_id, wanted),
        added=rights.added_plugins(presets, current, wanted) or [],
        note="Your next step has the new mode's tools and prompt.",
    )


class Whose(Arguments):
    session_id: Name | None = None


class Mode(Receipt):
    session_id: SessionId
    live: bool
    preset: str | None


@tool(IN_DSH, concurrent=True)
async def session_mode(call: Call, args: Whose) -> Mode:
    """ "Which mode am I, or that session, in?" """
    session = (await call.store.read(addresses.resolve, args.session_id or call.session_id)).session
    host = await routing.host_to_act_on(call.hub, session)
    preset = await host.agents.preset_of(session.id)
    return Mode(session_id=session.id, live=session.live, preset=preset)


FEATURE = Feature("modes", [switch_mode, session_mode])
