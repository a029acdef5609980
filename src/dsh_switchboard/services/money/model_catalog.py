"""Finding a model's entry, or *listing*, in the catalog that comes with `genai-prices`.

`prices` turns the listing into a price. The library matches many models by the start of their id.
It would take `claude-opus-4.6-fast` for `claude-opus-4.6`, which costs a sixth as much, so each
match that it offers is checked here.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from dsh_switchboard.core.text import fold

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_DATE = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|latest)(?![^\W_])")
_VERSION = re.compile(r"v?\d+")
# These parts of an id say where a model runs or who tuned it, and not which model it is.
_BEDROCK_REGION = re.compile(r"^(us|us-gov|eu|apac|jp|au|ca|global)\.")
_FINE_TUNED_BY = re.compile(r"^(ft:[^:]+):.*")


def without_date(model: str) -> str:
    """Remove a release date, or `-latest`, from a model's id."""
    return _DATE.sub("", model)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", without_date(fold(text)))


def _spellings(clause: Any, model_ids: tuple[str, ...]) -> Iterator[str]:
    """Yield the text of each pattern in a listing's `match` clause that fits any of the ids."""
    if parts := getattr(clause, "or_", None) or getattr(clause, "and_", None):
        # The clause combines others, and has no text of its own.
        for part in parts:
            yield from _spellings(part, model_ids)
    elif any(map(clause.is_match, model_ids)):
        yield from map(str, vars(clause).values())


def _extra_words(model: str, listing: "ModelInfo") -> list[str]:
    """Return the words of a model's name, dates aside, that the listing does not account for."""
    name = model.rpartition("/")[2]
    known: Counter[str] = Counter()
    for spelling in (listing.id, *_spellings(listing.match, (model, name))):
        known |= Counter(_words(spelling))
    own = _words(_FINE_TUNED_BY.sub(r"\1", _BEDROCK_REGION.sub("", name)))
    return list((Counter(own) - known).elements())


def _fits(model: str, listing: "ModelInfo") -> bool:
    """Say whether the model's name adds nothing to the listing's but a date or a version."""
    return all(_VERSION.fullmatch(word) for word in _extra_words(model, listing))


def _look_up(model_id: str, seller: str | None) -> Iterator["ModelInfo"]:
    """Yield the library's match for a model's id, if it has one. `seller` is a provider's id."""
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        _provider, listing = get_snapshot().find_provider_model(model_id, None, seller, None)
        yield listing


def _of_other_sellers(model: str) -> Iterator["ModelInfo"]:
    """Yield the listings that other providers have for a model.

    The maker's comes first, since a gateway that has no price list is taken to charge that price.
    """
    from genai_prices.data_snapshot import get_snapshot

    name = model.rpartition("/")[2]
    # With no seller, the library infers the maker from the name.
    for model_id, seller in ((name, None), (model, "openrouter"), (name, "aws")):
        yield from _look_up(model_id, seller)
    # Anthropic writes 4-6 where OpenRouter writes 4.6.
    endings = tuple(f"/{each}".replace(".", "-") for each in (name, without_date(name)))
    for listing in get_snapshot().find_provider(None, "openrouter", None).models:
        if listing.id.replace(".", "-").endswith(endings):
            yield listing


@lru_cache(maxsize=1024)
def find(route: str) -> "ModelInfo | None":
    """Return the provider's own listing of a model, or else the most exact one of another seller.

    A listing counts only if the id adds nothing to it but a date or a version.
    """
    provider, _, model = fold(route).partition("/")
    for offered in (_look_up(model, provider), _of_other_sellers(model)):
        fitting = [listing for listing in offered if _fits(model, listing)]
        if fitting:
            return min(fitting, key=lambda listing: len(_extra_words(model, listing)))
    return None
