"""Keeps a call that has already changed something from claiming that nothing happened."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from dsh_switchboard.core.errors import OutcomeUnknown, Refusal


@dataclass
class _Call:
    had_effect: bool = False


_current: ContextVar[_Call] = ContextVar("call")


def note() -> None:
    """The running call has changed the store or the host."""
    _current.get(_Call()).had_effect = True


@contextmanager
def tracked() -> Iterator[None]:
    """Wrap one call. A store's refusal speaks for one transaction, and not for those before it."""
    call = _Call()
    token = _current.set(call)
    try:
        yield
    except Refusal as refusal:
        if not (call.had_effect and refusal.is_store_failure):
            raise
        message = (
            f"The store failed part-way through ({refusal.reason}), so the outcome is unknown. "
            "Check before you repeat the call."
        )
        raise OutcomeUnknown(refusal.reason, message, **refusal.details) from refusal
    finally:
        _current.reset(token)
