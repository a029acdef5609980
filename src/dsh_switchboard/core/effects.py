"""Tracks whether a tool call has changed anything yet.

A refusal tells the caller that nothing happened. If the store fails after an earlier part of the
same call took effect, that would be false, so the caller is told that the outcome is unknown.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.language import _


@dataclass
class _Call:
    had_effect: bool = False


_current: ContextVar[_Call] = ContextVar("call")


def note() -> None:
    """Record that the running call has changed the store or the host.

    Outside a call, do nothing.
    """
    call = _current.get(None)
    if call is not None:
        call.had_effect = True


@contextmanager
def tracked() -> Iterator[None]:
    """Track one call, and raise `OutcomeUnknown` if the store fails after it had an effect."""
    call = _Call()
    token = _current.set(call)
    try:
        yield
    except Refusal as refusal:
        if not (call.had_effect and refusal.is_store_failure):
            raise
        message = _(
            "The store failed part-way through ({reason}), so the outcome is unknown. Check "
            "before you repeat the call.",
            reason=refusal.reason,
        )
        raise OutcomeUnknown(refusal.reason, message, **refusal.details) from refusal
    finally:
        _current.reset(token)
