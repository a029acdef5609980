"""What a model costs: the person's own prices, then those that come with `genai-prices`.

That library takes half a second and 25 MB to load, so it is imported only when a price is needed.
Nothing is ever fetched.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.money import NANOS_PER_DOLLAR
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import compact_json, fold
from dsh_switchboard.host.holds import Price, Tokens
from dsh_switchboard.services.money import model_catalog

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

_NANOS_PER_TOKEN = NANOS_PER_DOLLAR // 10**6
"""At one dollar for a million tokens."""

_MOST_TOKENS = 10**9
"""A prompt this long is in every model's dearest tier."""

# Anthropic charges twice the price of input for what it keeps in its cache for an hour.
_HOUR_WRITE_FACTOR = 2


def _own(settings: Settings, route: str) -> Price | None:
    own = settings.prices.get(fold(route)) or settings.prices.get(fold(route.partition("/")[2]))
    if own is None:
        return None
    given = own.model_dump(exclude_none=True)
    return Price.model_validate({"cache_read": own.input, "cache_write": own.input} | given)


def _rates(listed: "ModelPrice", prompt_tokens: int) -> Price | None:
    def rate(kind: str) -> float | None:
        value = getattr(listed, f"{kind}_mtok", None)
        if value is None:
            return None
        if isinstance(value, Decimal):
            return float(value)
        reached = [tier.price for tier in value.tiers if prompt_tokens > tier.start]
        return float(reached[-1] if reached else value.base)

    input_, output, read, write = map(rate, ("input", "output", "cache_read", "cache_write"))
    if input_ is None and any(each is not None for each in vars(listed).values()):
        return None  # The model is billed by something other than tokens.
    input_ = input_ or 0  # A model that is listed with no prices at all is free.
    return Price(
        input=input_,
        output=output or 0,
        cache_read=input_ if read is None else read,
        cache_write=input_ if write is None else write,
    )


def of(settings: Settings, route: str, *, longest_prompt: bool = False) -> Price | None:
    """The price at the dearest hour of the day. Some models also charge more for a long prompt."""
    if own := _own(settings, route):
        return own
    if not (listed := model_catalog.find(route)):
        return None
    hours = (datetime.now(UTC).replace(hour=hour) for hour in range(24))
    prompt_tokens = _MOST_TOKENS if longest_prompt else 0
    found = (_rates(listed.get_prices(at), prompt_tokens) for at in hours)
    return max(filter(None, found), key=lambda price: price.input + price.output, default=None)


def nanos_for(
    settings: Settings,
    route: str,
    tokens: Tokens,
    at: int | None = None,
    *,
    hour_writes: int = 0,
    searches: int = 0,
) -> int | None:
    """Return what a request cost at that time, or costs now. None if that is unknown.

    `hour_writes` are those of `tokens.cache_write` that stay in the cache for an hour, and
    `searches` are the searches of the web that the provider made for the request.
    """
    price = _own(settings, route)
    # The person's own prices do not cover searches, so those always need the listing.
    listing = model_catalog.find(route) if price is None or searches else None
    listed = None
    if listing:
        when = datetime.now(UTC) if at is None else datetime.fromtimestamp(at / SECOND_MS, UTC)
        listed = listing.get_prices(when)
        price = price or _rates(listed, tokens.total - tokens.output)
    if price is None:
        return None
    amounts = [
        count * getattr(price, kind) for kind, count in tokens.model_dump(by_alias=False).items()
    ]
    amounts.append(hour_writes * max(_HOUR_WRITE_FACTOR * price.input - price.cache_write, 0))
    per_search = float(getattr(listed, "web_searches_kcount", None) or 0) / 1000
    return round(float(sum(amounts)) * _NANOS_PER_TOKEN + searches * per_search * NANOS_PER_DOLLAR)


def maker(model: str) -> str:
    """Who makes it, or else the first word of its name."""
    from genai_prices.data_snapshot import get_snapshot

    name = fold(model).rpartition("/")[2]
    with suppress(LookupError):
        return get_snapshot().find_provider(name, None, None).id
    return re.split(r"[\W\d_]", name)[0]


def how_to_give(route: str) -> str:
    return f"[prices.{compact_json(route)}]"
