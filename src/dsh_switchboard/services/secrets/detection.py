"""Checks text for secrets, first with our own `patterns` and then with the `providers`' rules."""

from collections.abc import Iterable, Sequence

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import normalized
from dsh_switchboard.services.secrets import patterns, providers

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufeff"))
"""A table for `str.translate` that drops zero-width characters, which could split a secret."""


def kinds_in(texts: Sequence[str]) -> list[str | None]:
    """Return the kind of secret in each text, or None where there is none.

    This can block for seconds, so do not call it in a transaction.
    """
    plain = [normalized("NFKC", text).translate(_INVISIBLE) for text in texts]
    kinds = [patterns.kind_in(text) for text in plain]
    doubtful = [
        index for index, kind in enumerate(kinds) if not kind and providers.may_match(plain[index])
    ]
    scanned = providers.kinds_in([plain[index] for index in doubtful])
    for index, kind in zip(doubtful, scanned, strict=True):
        kinds[index] = kind
    return kinds


async def kind_in(*texts: str | None) -> str | None:
    """Return the kind of the first secret in any of the texts, or None."""
    present = [text for text in texts if text]
    if not present:
        return None
    kinds = await to_thread.run_sync(kinds_in, present, abandon_on_cancel=True)
    return next(filter(None, kinds), None)


def refusal(kind: str) -> Refusal:
    """Build the refusal for a text that holds this kind of secret."""
    message = _(
        "The text seems to hold a secret ({kind}). Put a placeholder such as <token> in its "
        "place, and try again.",
        kind=kind,
    )
    return Refusal("secret", message, accepted=False, gate="secret")


async def refuse_any(texts: Iterable[str | None]) -> None:
    """Raise a `Refusal` if any of the texts holds a secret."""
    if kind := await kind_in(*texts):
        raise refusal(kind)
