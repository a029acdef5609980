"""How a model's price is chosen, and what a request costs at that price.

The first of these wins: the person's entry in `config.toml` for `provider/model`, their entry for
the model alone, and the list price that `model_catalog` finds. With none of them the price is
unknown, which is never taken as zero.

List prices come with the `genai-prices` library, and nothing is ever fetched. The library takes
half a second and 25 MB to load, so it is imported only when a price is needed.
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
"""What a token costs, in billionths of a dollar, at one dollar for a million tokens."""

_MOST_TOKENS = 10**9
"""A prompt this long is in every model's dearest tier."""

# Anthropic charges twice the price of input for what it keeps in its cache for an hour.
_HOUR_WRITE_FACTOR = 2


def _configured_price(settings: Settings, route: str) -> Price | None:
    """Return the person's own price. A cache price that they leave out is the price of input."""
    own = settings.prices.get(fold(route)) or settings.prices.get(fold(route.partition("/")[2]))
    if own is None:
        return None
    given = own.model_dump(exclude_none=True)
    return Price.model_validate({"cache_read": own.input, "cache_write": own.input} | given)


def _rates(listed: "ModelPrice", prompt_tokens: int) -> Price | None:
    """Return a listing's price for a prompt of that length, or None if it is not by the token."""

    def rate(kind: str) -> float | None:
        value = getattr(listed, f"{kind}_mtok", None)  # Dollars for a million tokens.
        if value is None:
            return None
        if isinstance(value, Decimal):
            return float(value)
        # This price has tiers, and the highest that the prompt reaches applies to all its tokens.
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
    """Return a model's price at its dearest hour of the day, or None if it is unknown.

    Some models charge more for a long prompt. With `longest_prompt`, that higher price is given.
    """
    if own := _configured_price(settings, route):
        return own
    if not (listed := model_catalog.find(route)):
        return None
    hours = (datetime.now(UTC).replace(hour=hour) for hour in range(24))
    prompt_tokens = _MOST_TOKENS if longest_prompt else 0
    found = (_rates(listed.get_prices(at), prompt_tokens) for at in hours)
    return max(filter(None, found), key=lambda price: price.input + price.output, default=None)


def _amounts(price: Price, tokens: Tokens) -> list[float]:
    counts = tokens.model_dump(by_alias=False)
    return [count * getattr(price, kind) for kind, count in counts.items()]


def nanos_at(price: Price, tokens: Tokens) -> int:
    """Return what some tokens cost at one price, in billionths of a dollar."""
    return round(sum(_amounts(price, tokens)) * _NANOS_PER_TOKEN)


def nanos_for(
    settings: Settings,
    route: str,
    tokens: Tokens,
    at: int | None = None,
    *,
    hour_writes: int = 0,
    searches: int = 0,
) -> int | None:
    """Return what a request cost in billionths of a dollar, or None if the price is unknown.

    `at` is the time of the request, and by default now. `hour_writes` are those of
    `tokens.cache_write` that stay in the cache for an hour, and `searches` are the searches of the
    web that the provider made for the request.
    """
    price = _configured_price(settings, route)
    # The person's own prices do not cover searches, so those always need the listing.
    listing = model_catalog.find(route) if price is None or searches else None
    listed = None
    if listing:
        when = datetime.now(UTC) if at is None else datetime.fromtimestamp(at / SECOND_MS, UTC)
        listed = listing.get_prices(when)
        price = price or _rates(listed, prompt_tokens=tokens.total - tokens.output)
    if price is None:
        return None
    amounts = _amounts(price, tokens)
    # The hour-long writes were priced above as ordinary ones, so only the difference is added.
    hour_surcharge = max(_HOUR_WRITE_FACTOR * price.input - price.cache_write, 0)
    amounts.append(hour_writes * hour_surcharge)
    per_thousand_searches = float(getattr(listed, "web_searches_kcount", None) or 0)
    per_search = per_thousand_searches / 1000
    return round(float(sum(amounts)) * _NANOS_PER_TOKEN + searches * per_search * NANOS_PER_DOLLAR)


def maker(model: str) -> str:
    """Return the id of the company that makes a model, or else the first word of its name."""
    from genai_prices.data_snapshot import get_snapshot

    name = fold(model).rpartition("/")[2]
    with suppress(LookupError):
        return get_snapshot().find_provider(name, None, None).id
    return re.split(r"[\W\d_]", name)[0]


def how_to_give(route: str) -> str:
    """Return the heading in `config.toml` under which the person can give this price."""
    return f"[prices.{compact_json(route)}]"
