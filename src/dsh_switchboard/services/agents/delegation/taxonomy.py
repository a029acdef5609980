"""Telling a model's series, such as Claude, and its tier, such as Sonnet, from its name.

Tiers decide whether a model with no known price is cheaper than another. Series decide which
provider a model gets under the person's subscription plan.
"""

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
# These tiers are assumed for a model of no known series.
_USUAL_TIERS = ["nano", "mini", "flash", "plus", "pro", "max"]
UNKNOWN_TIER = -1
_WORD = re.compile(r"[^\W\d_]+|[0-9]+")


@dataclass(frozen=True)
class Rank:
    series: str | None
    tier: int | None
    """The index among the series' tiers, from the cheapest up.

    It is `UNKNOWN_TIER` if the name has none of those tiers, and None if the series is unknown.
    """


def table(settings: ModelSettings) -> dict[str, SeriesSettings]:
    """Return all series by name. The person's own come first, and so win over a built-in one."""
    own = {fold(name): series for name, series in settings.series.items()}
    return own | {name: series for name, series in _BUILT_IN.items() if name not in own}


def _words(text: str) -> str:
    """Split a name into words and numbers, so that `qwen3` becomes ` qwen 3 `.

    With a space on either side of each word, a plain search finds only whole words.
    """
    return f" {' '.join(_WORD.findall(fold(text)))} "


def rank(settings: ModelSettings, model: str) -> Rank:
    words = _words(model.rpartition("/")[2])  # A name may have a prefix, as in "openai/gpt-5".
    for name, series in table(settings).items():
        if any(_words(word) in words for word in series.match):
            tiers = (n for n, word in enumerate(series.tiers) if _words(word) in words)
            return Rank(name, max(tiers, default=UNKNOWN_TIER))
    return Rank(None, None)


def is_lower_tier(settings: ModelSettings, current: str, wanted: str) -> bool:
    """Return whether two names differ in just one word, and that is a lower tier in `wanted`."""
    old, new = (_words(each).split() for each in (current, wanted))
    changes = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
    if len(old) != len(new) or len(changes) != 1:
        return False
    series = rank(settings, current).series
    tiers = [fold(each) for each in table(settings)[series].tiers] if series else _USUAL_TIERS
    ((before, after),) = changes
    return before in tiers and after in tiers and tiers.index(after) < tiers.index(before)


def plan_provider(settings: ModelSettings, model: str) -> str | None:
    """Return the provider that the person's subscription plan names for a model's series."""
    series = rank(settings, model).series
    if settings.plan is None or series is None:
        return None
    # `settings.plan` is the provider for every series, unless `plan_provider` names another.
    by_series = {fold(name): provider for name, provider in settings.plan_provider.items()}
    return by_series.get(series, settings.plan)
