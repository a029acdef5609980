"""Puts a text to our own patterns, and then to the providers' token shapes."""

from collections.abc import Iterable, Sequence

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import normalized
from dsh_switchboard.services.secrets import patterns, providers

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufeff"))


def kinds_in(texts: Sequence[str]) -> list[str | None]:
    """The kind of secret in each text. It can block for seconds: keep it out of transactions."""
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
    present = [text for text in texts if text]
    if not present:
        return None
    kinds = await to_thread.run_sync(kinds_in, present, abandon_on_cancel=True)
    return next(filter(None, kinds), None)


def refusal(kind: str) -> Refusal:
    message = (
        f"The text seems to hold a secret ({kind}). "
        "Put a placeholder such as <token> in its place, and try again."
    )
    return Refusal("secret", message, accepted=False, gate="secret")


async def refuse_any(texts: Iterable[str | None]) -> None:
    if kind := await kind_in(*texts):
        raise refusal(kind)
