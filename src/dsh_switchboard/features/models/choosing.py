"""The tools that change a session's model, or the default model of new sessions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from dsh_switchboard.core.arguments import Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import one_line
from dsh_switchboard.core.tools import TOP_LEVEL, tool
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents.delegation import Choice, rights
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses, waking
from dsh_switchboard.services.mail.addresses import Address
from dsh_switchboard.services.sessions import routing
from dsh_switchboard.store import Transaction

_INVALID_MODEL = {"reason": "invalid-model"}
# `set_model` reports these failures under dsh's reason codes, even when Switchboard finds them
# before it asks dsh.
_AS_DSH_SAYS = {
    "unknown-session": "session/not-found",
    "invalid-model": "session/model-unavailable",
    "invalid-effort": "session/model-unavailable",
}


@contextmanager
def _in_dshs_codes() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refusal.reason = _AS_DSH_SAYS.get(refusal.reason, refusal.reason)
        raise


class SetModel(Choice):
    target: Name | None = Field(None, description="A session or domain. Default: you.")


class GlobalDefault(Receipt):
    """The default model before and after `set_model`, which shows that it was left alone."""

    before: Route | None
    after: Route | None
    restored: bool
    """Whether `after` is the same as `before`."""


class ModelSet(Receipt):
    session_id: SessionId
    target: str
    matched_by: str
    applied: Literal["next-request", "not-observed"]
    verified: bool
    previous: Route
    selected: Route
    global_default: GlobalDefault


@tool(TOP_LEVEL, argument_failure=_INVALID_MODEL)
async def set_model(call: Call, args: SetModel) -> ModelSet:
    """ "Switch this session's model." A dearer one asks the person."""
    with _in_dshs_codes():
        address = await call.store.read(addresses.resolve, args.target or call.session_id)
    session = address.session
    if session.role == "subagent":
        raise Refusal("restricted", "A subagent's model is fixed. Spawn another one instead.")
    host = await routing.host_to_act_on(call.hub, session)
    with _in_dshs_codes():
        route = await args.route(host)
    previous = (await host.models.selection(session.id)).next
    holder = rights.Holder(session.id, lambda: f"{one_line(session.name, 80)} ({session.id})")
    await authorize(call, *rights.route_needs(call.settings, previous, route, holder))
    if not session.live:
        await call.store.write(_reserve_wake, call, address)
        await waking.wake(call.hub, session)

    # In some versions of dsh, choosing a model also changes the default, which the shim then
    # undoes. The receipt shows whether the default has survived.
    before = await host.models.default()
    await host.models.select(session.id, route)
    selected = (await host.models.selection(session.id)).next
    after = await host.models.default()
    return ModelSet(
        session_id=session.id,
        target=args.target or session.id,
        matched_by=address.matched_by,
        applied="next-request" if selected == route else "not-observed",
        verified=selected == route,
        previous=previous,
        selected=selected,
        global_default=GlobalDefault(before=before, after=after, restored=before == after),
    )


def _reserve_wake(tx: Transaction, call: Call, address: Address) -> None:
    """Reserve a wake of an offline session, since dsh can change only a loaded session's model.

    A pause refuses this, because loading a session lets its queued mail start a turn.
    """
    if applicable := pauses.Pauses(tx).between(call.session_id, address.session, address.domain):
        raise pauses.refusal(applicable, wake_blocked="domain-paused")
    waking.reserve(tx, call, address.session)


class DefaultSet(Receipt):
    before: Route | None
    after: Route | None
    saved: Route
    source: Literal["agentDefaultModel"] = "agentDefaultModel"
    verified: bool
    applied: Literal["global-default", "not-observed"]
    note: str = "New sessions start on the default. set_model changes one that exists."
    hint: str | None = None


@tool(TOP_LEVEL, argument_failure=_INVALID_MODEL)
async def set_default_model(call: Call, args: Choice) -> DefaultSet:
    """ "Start all new sessions on this model." Asks the person."""
    route = await args.route(call.host)
    before = await call.host.models.default()
    if route != before:

        def describe() -> str:
            wanted = str(route)
            if route.reasoning_effort:
                wanted = _("{route} (effort {effort})", route=route, effort=route.reasoning_effort)
            return _("make {route} the default model instead of {old}", route=wanted, old=before)

        await authorize(call, Need("default_model", [route, str(before)], describe))
        await call.host.models.save_default(route)
    after = await call.host.models.default()
    receipt = DefaultSet(
        before=before,
        after=after,
        saved=route,
        verified=after == route,
        applied="global-default" if after == route else "not-observed",
    )
    if after != route:
        receipt.hint = "dsh still reports the old default. The person can set it in dsh's settings."
    return receipt
