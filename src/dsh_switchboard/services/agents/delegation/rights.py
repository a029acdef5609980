"""Checking a model, preset or sandbox that a session asks for.

The `valid_` functions check that dsh has it. The `_needs` functions compare it with what the
session has itself, and return what the person must approve, if it is wider or dearer.
"""

from collections.abc import Collection
from typing import get_args

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import ModelSettings, Settings
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.host.agents import Sandbox
from dsh_switchboard.host.holds import Price
from dsh_switchboard.host.models import Provider, Route
from dsh_switchboard.services.agents.delegation import taxonomy
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.money import prices

SANDBOXES: tuple[Sandbox, ...] = get_args(Sandbox)
Presets = dict[str, list[str] | None]
"""The plugins that each of dsh's presets enables, or None where that cannot be read."""

_CHOICES_SHOWN = 60
_ROWS_SHOWN = 12


def one_of(wanted: str, allowed: Collection[str], what: str, reason: str) -> str:
    """Return the allowed name that is meant, in its own spelling, or refuse and list them."""
    matches = [wanted] if wanted in allowed else [n for n in allowed if fold(n) == fold(wanted)]
    if len(matches) == 1:
        return matches[0]
    shown = list(allowed)[:_CHOICES_SHOWN]
    more = f" and {len(allowed) - len(shown):,} more" if len(allowed) > len(shown) else ""
    raise Refusal(
        reason,
        f"{shorten(wanted, 80)!r} is not {what}. Allowed: {', '.join(shown) or 'none'}{more}.",
        allowed=shown,
    )


def valid_route(providers: list[Provider], provider: str, model: str, effort: str | None) -> Route:
    """Return the route, or refuse if dsh lacks it. dsh itself would fail only at a request."""
    by_id = {each.id: each for each in providers}
    offer = by_id[one_of(provider, by_id, "a provider", "invalid-model")]
    if offer.error:
        raise Refusal("invalid-model", f"{offer.id} cannot list its models: {offer.error}")
    models = {each.id: each for each in offer.models}
    found = models[one_of(model, models, f"a model of {offer.id}", "invalid-model")]
    if effort is not None:
        what = f"a reasoningEffort of {offer.id}/{found.id}"
        effort = one_of(effort, found.efforts, what, "invalid-effort")
    return Route(provider=offer.id, model=found.id, reasoning_effort=effort)


def plan_routes(settings: ModelSettings, providers: list[Provider]) -> dict[str, str]:
    """Return the provider that the person's subscription plan names, for each model it has."""
    return {
        model.id: provider.id
        for provider in providers
        for model in provider.models
        if taxonomy.plan_provider(settings, model.id) == provider.id
    }


def _in_words(price: Price | None) -> str:
    return f"${price.input:g} in and ${price.output:g} out" if price else "no known price"


def why_dearer(settings: Settings, current: Route, wanted: Route) -> str | None:
    """Say why a change of model may cost more, or return None if it is known not to."""
    if str(current) == str(wanted):
        return None
    old = prices.of(settings, str(current))
    new = prices.of(settings, str(wanted))
    planned = taxonomy.plan_provider(settings.models, wanted.model)
    if wanted.provider not in (current.provider, planned):
        why = "another provider"
    elif current.model == wanted.model:
        return None
    elif old is None or new is None:
        if taxonomy.is_lower_tier(settings.models, current.model, wanted.model):
            return None
        why = "a price is missing"
    elif new.input > old.input or new.output > old.output:
        why = "dearer"
    elif prices.maker(current.model) != prices.maker(wanted.model):
        why = "another maker"
    else:
        return None
    return f"{why}; for a million tokens, {_in_words(new)} against {_in_words(old)}"


def route_needs(settings: Settings, current: Route, wanted: Route, use: str) -> list[Need]:
    """Return what a change of model needs. `use` starts the request, as in "run a subagent on"."""
    why = why_dearer(settings, current, wanted)
    return [Need("model", f"{use} {wanted} instead of {current} ({why})", wanted)] if why else []


def valid_preset(presets: Presets, wanted: str) -> str:
    return one_of(wanted, presets, "a mode", "invalid-preset")


def added_rows(presets: Presets, current: str | None, wanted: str) -> list[str] | None:
    """Return the plugins that a change of preset adds, or None if either cannot be read."""
    old, new = presets.get(current or ""), presets[wanted]
    return None if old is None or new is None else sorted(set(new) - set(old))


def preset_needs(presets: Presets, current: str | None, wanted: str, use: str) -> list[Need]:
    added = added_rows(presets, current, wanted)
    if wanted == current or added == []:
        return []
    gain = f"adds {', '.join(added[:_ROWS_SHOWN])}" if added else "cannot be compared"
    if added and len(added) > _ROWS_SHOWN:
        gain += f" and {len(added) - _ROWS_SHOWN} more"
    return [Need("preset", f"{use} mode {wanted} instead of {current} ({gain})", added)]


def narrower(first: Sandbox, second: Sandbox) -> Sandbox:
    return min(first, second, key=SANDBOXES.index)


def sandbox_needs(current: Sandbox, wanted: Sandbox, use: str) -> list[Need]:
    if narrower(current, wanted) == wanted:
        return []
    return [Need("sandbox", f"{use} sandbox {wanted} instead of {current}")]
