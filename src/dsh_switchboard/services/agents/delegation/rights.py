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
"""dsh's sandboxes, from the narrowest to the widest."""
Presets = dict[str, list[str] | None]
"""The plugins that each of dsh's presets enables, or None where that cannot be read."""

_CHOICES_SHOWN = 60
_PLUGINS_SHOWN = 12


def one_of(wanted: str, allowed: Collection[str], what: str, reason: str) -> str:
    """Return the allowed name that matches `wanted` but for case, or refuse and list them all.

    `what` names the kind of thing, as in "a provider", and `reason` is the refusal's reason.
    """
    if wanted in allowed:
        return wanted
    matches = [name for name in allowed if fold(name) == fold(wanted)]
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
    chosen_provider = by_id[one_of(provider, by_id, "a provider", "invalid-model")]
    if chosen_provider.error:
        raise Refusal(
            "invalid-model", f"{chosen_provider.id} cannot list its models: {chosen_provider.error}"
        )
    models = {each.id: each for each in chosen_provider.models}
    found = models[one_of(model, models, f"a model of {chosen_provider.id}", "invalid-model")]
    if effort is not None:
        what = f"a reasoningEffort of {chosen_provider.id}/{found.id}"
        effort = one_of(effort, found.efforts, what, "invalid-effort")
    return Route(provider=chosen_provider.id, model=found.id, reasoning_effort=effort)


def plan_routes(settings: ModelSettings, providers: list[Provider]) -> dict[str, str]:
    """Return, by model, the provider that offers it under the person's subscription plan."""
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
    subscribed_provider = taxonomy.plan_provider(settings.models, wanted.model)
    if wanted.provider not in (current.provider, subscribed_provider):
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


def route_needs(settings: Settings, current: Route, wanted: Route, opening: str) -> list[Need]:
    """Return what the person must approve for a change of model.

    `opening` is the start of the request that they read, as in "run a subagent on".
    """
    why = why_dearer(settings, current, wanted)
    return (
        [Need("model", f"{opening} {wanted} instead of {current} ({why})", wanted)] if why else []
    )


def valid_preset(presets: Presets, wanted: str) -> str:
    return one_of(wanted, presets, "a mode", "invalid-preset")


def added_plugins(presets: Presets, current: str | None, wanted: str) -> list[str] | None:
    """Return the plugins that a change of preset adds, or None if either cannot be read."""
    old, new = presets.get(current or ""), presets[wanted]
    return None if old is None or new is None else sorted(set(new) - set(old))


def preset_needs(presets: Presets, current: str | None, wanted: str, opening: str) -> list[Need]:
    added = added_plugins(presets, current, wanted)
    # None is not the same as no plugins: presets that cannot be compared need approval.
    if wanted == current or added == []:
        return []
    gain = f"adds {', '.join(added[:_PLUGINS_SHOWN])}" if added else "cannot be compared"
    if added and len(added) > _PLUGINS_SHOWN:
        gain += f" and {len(added) - _PLUGINS_SHOWN} more"
    return [Need("preset", f"{opening} mode {wanted} instead of {current} ({gain})", added)]


def narrower(first: Sandbox, second: Sandbox) -> Sandbox:
    return min(first, second, key=SANDBOXES.index)


def sandbox_needs(current: Sandbox, wanted: Sandbox, opening: str) -> list[Need]:
    if narrower(current, wanted) == wanted:
        return []
    return [Need("sandbox", f"{opening} sandbox {wanted} instead of {current}")]
