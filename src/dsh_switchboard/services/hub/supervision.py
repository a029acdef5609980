"""Helpers for background tasks: restarting one that fails, and unwrapping a task group's error."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import anyio

from dsh_switchboard.core.errors import SwitchboardError

logger = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 3


async def persevere(work: Callable[[], Awaitable[object]]) -> None:
    """Run `work` until it returns, starting it again after each failure with a growing pause."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        started = anyio.current_time()
        try:
            await work()
        except* SwitchboardError as errors:
            logger.warning("task=%r refused: %s", work, errors.exceptions[0])
        except* Exception:
            logger.exception("task=%r failed", work)
        else:
            return
        if anyio.current_time() - started > 10 * _LONGEST_PAUSE_SECONDS:
            pause = _FIRST_PAUSE_SECONDS  # It ran well for a while, so this failure is a new one.
        await anyio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


@contextmanager
def ungrouped() -> Iterator[None]:
    """Re-raise the only exception of an exception group by itself.

    A task group wraps whatever its body raises, but callers expect to catch their own exception.
    """
    try:
        yield
    except BaseExceptionGroup as group:
        if len(group.exceptions) == 1:
            raise group.exceptions[0] from None
        raise
