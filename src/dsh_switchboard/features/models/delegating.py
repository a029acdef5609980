"""The tools that hand work to another model, for one reply or as a subagent."""

import uuid
from typing import Annotated

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, bounded_text, clamped
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.core.tools import IN_DSH, tool
from dsh_switchboard.host.agents import NewAgent
from dsh_switchboard.host.models import Route, Turn, Usage
from dsh_switchboard.services.agents import delegation
from dsh_switchboard.services.agents.delegation import Choice, rights
from dsh_switchboard.services.agents.dsh import Subagents
from dsh_switchboard.services.approvals.authorization import authorize, standing_grant
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call

CALL_SECONDS = 600
Prompt = Annotated[str, bounded_text(2**20)]


class Earlier(Arguments):
    role: Name = Field("user", json_schema_extra={"enum": ["user", "assistant"]})
    text: Prompt | None = None

    @property
    def turn(self) -> Turn:
        if fold(self.role) == "assistant":
            return Turn(role="assistant", text=self.text or "")
        return Turn(role="user", text=self.text or "")


class Question(Choice):
    prompt: Prompt
    system: Prompt | None = None
    history: list[Earlier] = []
    max_tokens: Annotated[int, clamped(0, 10**7)] = 0


class Answer(Receipt):
    provider: str
    model: str
    finish: str
    text: str
    reasoning: str | None
    usage: Usage | None


@tool(IN_DSH, concurrent=True)
async def model_call(call: Call, args: Question) -> Answer:
    """ "Ask another model one question." It has no tools, and sees only what you pass."""
    route = await args.route(call.host)
    own_route = (await call.host.agents.rights(call.session_id)).route
    # The approval stands for later calls too, so it names the model without a reasoning effort.
    any_effort = Route(provider=route.provider, model=route.model)
    needs = rights.route_needs(call.settings, own_route, any_effort, None)
    turns = [each.turn for each in args.history if each.text]
    turns.append(Turn(role="user", text=args.prompt))
    async with standing_grant(call, *needs):
        reply = await call.host.models.complete(
            call.session_id, route, turns, args.system, args.max_tokens or None, CALL_SECONDS
        )
    if reply.finish in ("error", "aborted", "stream-failed"):
        why = reply.failure.message if reply.failure else None
        raise Refusal(
            "model-failed",
            f"{route} gave no whole reply: {why}",
            provider=route.provider,
            model=route.model,
            finish=reply.finish,
            failure=reply.failure,
            partial_text=reply.text or None,
        )
    return Answer(
        provider=route.provider,
        model=route.model,
        finish=reply.finish,
        text=reply.text,
        reasoning=reply.reasoning or None,
        usage=reply.usage,
    )


class Spawn(delegation.Wishes):
    prompt: Prompt
    label: Name | None = None


class Spawned(Receipt):
    child_id: SessionId
    message_id: str
    route: Route
    mode: str | None
    sandbox: str
    approved_escalations: list[str] | None = None
    note: str = "It reports to you when it finishes. send_message gives it more to do."


@tool(IN_DSH, concurrent=True)
async def spawn_model_subagent(call: Call, args: Spawn) -> Spawned:
    """ "Delegate this to another model", mode or sandbox. What you omit is yours; more asks the
    person."""
    await call.store.read(pauses.require_unpaused, call.session_id)
    plan = await delegation.plan(call, args, rights.Holder("subagent", lambda: _("a subagent")))
    await authorize(call, *plan.needs)
    child = SessionId(str(uuid.uuid4()))
    granted = plan.rights
    label = one_line(args.label or f"{granted.route.model} subagent", 200)
    wanted = NewAgent(id=child, label=label, prompt=args.prompt, rights=granted, reports=True)
    message_id = await Subagents(call.hub, call.session_id).spawn(wanted)
    receipt = Spawned(
        child_id=child,
        message_id=message_id,
        route=granted.route,
        mode=granted.preset,
        sandbox=granted.sandbox,
    )
    if plan.needs:
        receipt.approved_escalations = [need.summary for need in plan.needs]
    return receipt
