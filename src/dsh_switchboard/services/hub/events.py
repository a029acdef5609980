"""Passes the host's events to their handlers, one at a time and in order."""

import logging
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import anyio

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.host.sessions import HostStarted
from dsh_switchboard.host.wire import Event

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=Event)
Handler = Callable[[Any], Awaitable[object]]
Job = Callable[[], Awaitable[object]]

RETRY_SECONDS = 1.0
RETRIES = 300


class Events:
    """A handler should be brief, since tool calls wait for the events that came before them."""

    def __init__(self) -> None:
        self._handlers: defaultdict[type[Event], list[Handler]] = defaultdict(list)
        self._jobs: deque[Job] = deque()
        self._started: HostStarted | None = None
        self._published = 0
        self._stalled = False
        self._arrival = anyio.Event()
        self._progress = anyio.Event()

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def on(self, kind: type[E], handler: Callable[[E], Awaitable[object]]) -> None:
        self._handlers[kind].append(handler)

    def publish(self, event: Event) -> None:
        if isinstance(event, HostStarted):
            self._started = event
        for handler in self._handlers[type(event)]:
            self.queue(partial(handler, event))

    def queue(self, job: Job) -> None:
        """Run a job in turn with the handlers. Like them, it waits for a store that is down."""
        self._published += 1
        self._jobs.append(job)
        self._arrival.set()

    async def caught_up(self) -> None:
        """Wait for the events published so far, unless they are waiting for the store."""
        target = self._published
        while self._published - len(self._jobs) < target and not self._stalled:
            await self._progress.wait()

    async def run(self) -> None:
        while True:
            await self._arrival.wait()
            self._arrival = anyio.Event()
            while self._jobs:
                if await self._try(self._jobs[0]):
                    self._jobs.popleft()
                    self._note_progress(stalled=False)
                else:
                    self._drop_backlog()

    async def _try(self, job: Job) -> bool:
        """False if the store stayed down. The host will not repeat an event, hence the retries."""
        for _ in range(RETRIES):
            try:
                await job()
            except SwitchboardError as error:
                logger.warning("event handler refused=%s", error.reason)
                if error.is_store_failure:
                    self._note_progress(stalled=True)
                    await anyio.sleep(RETRY_SECONDS)
                    continue
            except Exception:
                logger.exception("event handler failed")
            return True
        return False

    def _drop_backlog(self) -> None:
        """Drop the backlog, and ask the host how things stand, as a new sidecar would."""
        logger.error("dropped %d events, since the store stayed down", len(self._jobs))
        self._jobs.clear()
        if self._started:
            self.publish(self._started)

    def _note_progress(self, *, stalled: bool) -> None:
        self._stalled = stalled
        self._progress.set()
        self._progress = anyio.Event()
