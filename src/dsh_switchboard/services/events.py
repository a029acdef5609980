"""Passes the host's events to their handlers, one at a time and in order."""

import logging
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.wire import Event

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=Event)
Handler = Callable[[Any], Awaitable[object]]

_RETRY_SECONDS = 1


class Events:
    """A handler should be brief, since tool calls wait for the events that came before them."""

    def __init__(self) -> None:
        self._handlers: defaultdict[type[Event], list[Handler]] = defaultdict(list)
        self._send, self._receive = anyio.create_memory_object_stream[Event](math.inf)
        self._published = 0
        self._handled = 0
        self._stalled = False
        self._progress = anyio.Event()

    @property
    def busy(self) -> bool:
        return self._handled < self._published

    def on(self, kind: type[E], handler: Callable[[E], Awaitable[object]]) -> None:
        self._handlers[kind].append(handler)

    def publish(self, event: Event) -> None:
        self._published += 1
        self._send.send_nowait(event)

    async def caught_up(self) -> None:
        """Wait for the events published so far, unless they are waiting for the store."""
        target = self._published
        while self._handled < target and not self._stalled:
            await self._progress.wait()

    async def run(self) -> None:
        with self._send, self._receive:
            async for event in self._receive:
                for handler in self._handlers[type(event)]:
                    await self._handle(handler, event)
                self._handled += 1
                self._report(stalled=False)

    async def _handle(self, handler: Handler, event: Event) -> None:
        while True:
            try:
                await handler(event)
            except Refusal as refusal:
                logger.warning("event=%s refused=%s", type(event).__name__, refusal.reason)
                if refusal.reason.startswith("store-"):
                    # The host will not repeat itself, so keep the event until the store is back.
                    self._report(stalled=True)
                    await anyio.sleep(_RETRY_SECONDS)
                    continue
            except Exception:
                logger.exception("event=%s failed", type(event).__name__)
            return

    def _report(self, *, stalled: bool) -> None:
        self._stalled = stalled
        self._progress.set()
        self._progress = anyio.Event()
