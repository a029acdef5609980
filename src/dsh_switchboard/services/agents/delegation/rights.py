"""Checking a model, preset or sandbox that a session asks for.

The `valid_` functions check that dsh has it. The `_needs` functions compare it with what the
session has itself, and return what the person must approve, if it is wider or dearer.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple, get_args

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import ModelSettings, Settings
from dsh_switchboard.core.text import fold, shorten, some_of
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


class Holder(NamedTuple):
    """The agent that would get a model, a preset or a sandbox."""

    key: str
    """What tells it from others, whatever it is called."""
    name: Callable[[], str]
    """Returns the words for it in a request, such as "the member api"."""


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
    if price is None:
        return _("no known price")
    return _("${input} in and ${output} out", input=f"{price.input:g}", output=f"{price.output:g}")


def why_dearer(settings: Settings, current: Route, wanted: Route) -> str | None:
    """Say why a change of model may cost more, or return None if it is known not to."""
    if str(current) == str(wanted):
        return None
    old = prices.of(settings, str(current))
    new = prices.of(settings, str(wanted))
    subscribed_provider = taxonomy.plan_provider(settings.models, wanted.model)
    if wanted.provider not in (current.provider, subscribed_provider):
        why = _("another provider")
    elif current.model == wanted.model:
        return None
    elif old is None or new is None:
        if taxonomy.is_lower_tier(settings.models, current.model, wanted.model):
            return None
        why = _("a price is missing")
    elif new.input > old.input or new.output > old.output:
        why = _("dearer")
    elif prices.maker(current.model) != prices.maker(wanted.model):
        why = _("another maker")
    else:
        return None
    rates = {"new": _in_words(new), "old": _in_words(old)}
    return _("{why}; for a million tokens, {new} against {old}", why=why, **rates)


def route_needs(
    settings: Settings, current: Route, wanted: Route, holder: Holder | None
) -> list[Need]:
    """Return what the person must approve for a change of model or, with no holder, for a call."""
    if why_dearer(settings, current, wanted) is None:
        return []

    def describe() -> str:
        about = {"wanted": wanted, "current": current, "why": why_dearer(settings, current, wanted)}
        if holder is None:
            return _("call {wanted} instead of {current} ({why})", **about)
        return _("run {who} on {wanted} instead of {current} ({why})", who=holder.name(), **about)

    subject = [holder.key if holder else "call", str(wanted), str(current)]
    return [Need("model", subject, describe, wanted)]


def valid_preset(presets: Presets, wanted: str) -> str:
    return one_of(wanted, presets, "a mode", "invalid-preset")


def added_plugins(presets: Presets, current: str | None, wanted: str) -> list[str] | None:
    """Return the plugins that a change of preset adds, or None if either cannot be read."""
    old, new = presets.get(current or ""), presets[wanted]
    return None if old is None or new is None else sorted(set(new) - set(old))


def preset_needs(
    presets: Presets, current: str | None, wanted: str, holder: Holder | None
) -> list[Need]:
    """Return what the person must approve for a preset. With no holder, it is for the caller."""
    added = added_plugins(presets, current, wanted)
    # None is not the same as no plugins: presets that cannot be compared need approval.
    if wanted == current or added == []:
        return []

    def describe() -> str:
        gain = _("cannot be compared")
        if added:
            gain = _("adds {plugins}", plugins=some_of(added, _PLUGINS_SHOWN))
        about = {"wanted": wanted, "current": current, "gain": gain}
        if holder is None:
            return _("switch to mode {wanted} instead of {current} ({gain})", **about)
        who = holder.name()
        return _("give {who} the mode {wanted} instead of {current} ({gain})", who=who, **about)

    return [Need("preset", [holder and holder.key, wanted, current], describe, added)]


def narrower(first: Sandbox, second: Sandbox) -> Sandbox:
    return min(first, second, key=SANDBOXES.index)


def sandbox_needs(current: Sandbox, wanted: Sandbox, holder: Holder) -> list[Need]:
    if narrower(current, wanted) == wanted:
        return []

    def describe() -> str:
        about = {"who": holder.name(), "wanted": wanted, "current": current}
        return _("give {who} the sandbox {wanted} instead of {current}", **about)

    return [Need("sandbox", [holder.key, wanted, current], describe)]
