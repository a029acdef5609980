"""The tools that show which models exist, how they rank in cost, and which one a session uses.

`list_models` and `model_list` overlap because each comes from one of the two plugin suites that
Switchboard replaces, and keeps that suite's result keys.
"""

from collections import defaultdict
from typing import Any, Literal

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import IN_DSH, TOP_LEVEL, tool
from dsh_switchboard.features.models import plan_routing
from dsh_switchboard.host.models import Model, Route
from dsh_switchboard.services.agents.delegation import taxonomy
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import roster, routing


class Whose(Arguments):
    session: Name | None = None


class Group(Receipt):
    provider: str
    name: str | None
    models: list[dict[str, Any]]


class SessionRoute(Receipt):
    target: str
    matched_by: str
    last_used: Route | None
    pending: Route
    """The route that the session's next request will take."""
    source: Literal["host"] = "host"


class Catalog(Receipt):
    source: Literal["llm", "empty"]
    default: Route | None
    routable_providers: list[str]
    groups: list[Group]
    failures: list[dict[str, str | None]] | None = None
    note: str | None = None
    # `raw_keys` and `attempts` say nothing new. They are kept for programs that read them.
    raw_keys: list[str] | None = None
    attempts: list[dict[str, str]] | None = None
    session: SessionRoute | None = None
    session_read: dict[str, object] | None = None
    """Why `session` could not be read, if it was asked for and could not."""


def _entry(model: Model) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": model.id, "name": model.name}
    if model.efforts:
        entry["reasoning"] = {"efforts": [{"id": effort} for effort in model.efforts]}
    return entry


@tool(TOP_LEVEL, concurrent=True)
async def list_models(call: Call, args: Whose) -> Catalog:
    """ "Which model is that session on, and what could it be?" With efforts and the default."""
    providers = await call.host.models.providers()
    groups = [
        Group(provider=each.id, name=each.name, models=[_entry(model) for model in each.models])
        for each in providers
        if each.models
    ]
    catalog = Catalog(
        source="llm" if groups else "empty",
        default=await call.host.models.default(),
        routable_providers=[group.provider for group in groups],
        groups=groups,
    )
    if failed := [each for each in providers if each.error]:
        catalog.failures = [{"id": e.id, "name": e.name, "message": e.error} for e in failed]
    if not groups:
        catalog.note = "catalog-empty"
        catalog.raw_keys = None  # Setting it makes the key appear, as null.
        catalog.attempts = [{"source": "llm", "state": "empty"}]
    if args.session:
        try:
            catalog.session = await _route_of(call, args.session)
        except Refusal as refusal:
            why = {"reason": refusal.reason, "error": refusal.message}
            catalog.session_read = {"ok": False, "target": args.session, "tried": ["host"], **why}
    return catalog


async def _route_of(call: Call, target: str) -> SessionRoute:
    address = await call.store.read(addresses.resolve, target)
    host = await routing.host_to_act_on(call.hub, address.session)
    selection = await host.models.selection(address.session.id)
    return SessionRoute(
        target=target,
        matched_by=address.matched_by,
        last_used=selection.last_used,
        pending=selection.next,
    )


class Offers(Receipt):
    providers: list[dict[str, str | None]]
    models: dict[str, list[dict[str, str | None]] | dict[str, str]]
    by_model: dict[str, list[str]]


@tool(IN_DSH, concurrent=True)
async def model_list(call: Call, args: Arguments) -> Offers:
    """ "Which providers and models exist?" """
    providers = await call.host.models.providers()
    models: dict[str, list[dict[str, str | None]] | dict[str, str]] = {}
    by_model = defaultdict(list)
    for provider in providers:
        if provider.error:
            models[provider.id] = {"error": provider.error}
        else:
            models[provider.id] = [each.model_dump(exclude={"efforts"}) for each in provider.models]
        for model in provider.models:
            by_model[model.id].append(provider.id)
    return Offers(
        providers=[{"id": each.id, "name": each.name} for each in providers],
        models=models,
        by_model=by_model,
    )


class Classify(Arguments):
    model: Name | None = Field(None, description="One to rank.")


class Taxonomy(Receipt):
    plan: str | None
    """The provider whose subscription plan the person pays for, if the settings name one."""
    plan_provider: dict[str, str]
    """By series, a provider to use in place of `plan`."""
    series: list[dict[str, object]]
    """The families of models, each with its tiers of cost."""
    classify: dict[str, object] | None = None


@tool(TOP_LEVEL, concurrent=True)
async def model_taxonomy(call: Call, args: Classify) -> Taxonomy:
    """ "Which model is dearer?" Series and tiers."""
    settings = call.settings.models
    series = taxonomy.table(settings)
    receipt = Taxonomy(
        plan=settings.plan,
        plan_provider=settings.plan_provider,
        series=[{"series": name, "tiers": each.tiers} for name, each in series.items()],
    )
    if args.model:
        receipt.classify = {"model": args.model, **vars(taxonomy.rank(settings, args.model))}
    return receipt


class RouteStatus(Receipt):
    id: SessionId
    origin: Literal["subagent", "top-level"]
    route: Route
    plan: str | None
    plan_routed: bool
    """Whether the route goes through the provider of the person's subscription plan."""
    parent_route: Route | None = None
    clamped_to_parent: bool | None = None
    """Whether a subagent uses the same provider and model as its parent."""


@tool(IN_DSH, concurrent=True)
async def model_route_status(call: Call, args: Arguments) -> RouteStatus:
    """ "Which model am I?" """
    own = await call.store.read(roster.get, call.session_id)
    route = (await call.host.agents.rights(own.id)).route
    status = RouteStatus(
        id=own.id,
        origin="subagent" if own.parent else "top-level",
        route=route,
        plan=call.settings.models.plan,
        plan_routed=(await plan_routing.routes(call.hub)).get(route.model) == route.provider,
    )
    if own.parent:
        status.parent_route = (await call.host.agents.rights(own.parent)).route
        status.clamped_to_parent = str(status.parent_route) == str(route)
    return status
