"""Series and tiers of models: the one table behind both approval and plan routing."""

import re
from dataclasses import dataclass

from dsh_switchboard.core.settings import ModelSettings, SeriesSettings
from dsh_switchboard.core.text import fold

_BUILT_IN = {
    "deepseek": SeriesSettings(match=["deepseek"], tiers=["flash", "lite", "pro", "max"]),
    "claude": SeriesSettings(match=["claude", "anthropic"], tiers=["haiku", "sonnet", "opus"]),
    "chatgpt": SeriesSettings(
        match=["gpt", "chatgpt", "o1", "o3", "openai"], tiers=["mini", "lite", "pro", "max"]
    ),
    "qwen": SeriesSettings(match=["qwen"], tiers=["flash", "lite", "plus", "max"]),
}
UNKNOWN_TIER = -1
_WORD = re.compile(r"[^\W\d_]+|[0-9]+")


@dataclass(frozen=True)
class Rank:
    series: str | None
    tier: int | None
    """The place among the series' tiers, cheapest first."""


def table(settings: ModelSettings) -> dict[str, SeriesSettings]:
    """The user's series come first, so they win over a built-in one."""
    own = {fold(name): series for name, series in settings.series.items()}
    return own | {name: series for name, series in _BUILT_IN.items() if name not in own}


def _words(text: str) -> str:
    """With a space on either side of each word. A version may cling to one, as in `qwen3`."""
    return f" {' '.join(_WORD.findall(fold(text)))} "


def rank(settings: ModelSettings, model: str) -> Rank:
    words = _words(model.rpartition("/")[2])
    for name, series in table(settings).items():
        if any(_words(word) in words for word in series.match):
            tiers = (n for n, word in enumerate(series.tiers) if _words(word) in words)
            return Rank(name, max(tiers, default=UNKNOWN_TIER))
    return Rank(None, None)


def why_dearer(settings: ModelSettings, current: str, wanted: str) -> str | None:
    """None only where the change is known to cost no more."""
    if current == wanted:
        return None
    old, new = rank(settings, current), rank(settings, wanted)
    if old.tier is None or new.tier is None:
        return "unknown series"
    if old.series != new.series:
        return "another series"
    if UNKNOWN_TIER in (old.tier, new.tier):
        return "unknown tier"
    return "a higher tier" if new.tier > old.tier else None


def plan_provider(settings: ModelSettings, model: str) -> str | None:
    """The provider that the user's plan names for a model's series."""
    series = rank(settings, model).series
    if settings.plan is None or series is None:
        return None
    by_series = {fold(name): provider for name, provider in settings.plan_provider.items()}
    return by_series.get(series, settings.plan)
