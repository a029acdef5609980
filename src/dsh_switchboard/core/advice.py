"""Keeps the advice that names a command or an option off the board, which has buttons instead.

A message is a fact, and then often what to type next. Both go to a terminal or a model.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_on_page = ContextVar("is_on_page", default=False)


@contextmanager
def on_a_page() -> Iterator[None]:
    """Leave the advice out of each message that is made within the block."""
    token = _is_on_page.set(True)
    try:
        yield
    finally:
        _is_on_page.reset(token)


def with_advice(fact: str, advice: str, separator: str = " ") -> str:
    """Return a fact, followed by what to type next unless the reader is on a page."""
    return fact if _is_on_page.get() else f"{fact}{separator}{advice}"
