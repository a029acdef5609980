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
"""How often a handler is tried while the store is down. With the pauses, about five minutes."""


class Events:
    """The queue of handler calls that the host's events have caused.

    A handler should be brief, because each tool call waits for the events that came before it.
    """

    def __init__(self) -> None:
        self._handlers: defaultdict[type[Event], list[Handler]] = defaultdict(list)
        self._jobs: deque[Job] = deque()
        self._started: HostStarted | None = None
        """The last `HostStarted`, which is published again if events have to be dropped."""
        self._queued_in_all = 0
        self._is_store_down = False
        self._arrival = anyio.Event()
        self._progress = anyio.Event()

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    @property
    def _finished_in_all(self) -> int:
        return self._queued_in_all - len(self._jobs)

    def on(self, kind: type[E], handler: Callable[[E], Awaitable[object]]) -> None:
        """Register a handler. The handlers of one event run in the order of registration."""
        self._handlers[kind].append(handler)

    def publish(self, event: Event) -> None:
        if isinstance(event, HostStarted):
            self._started = event
        for handler in self._handlers[type(event)]:
            self.queue(partial(handler, event))

    def queue(self, job: Job) -> None:
        """Add a job to the queue. Like a handler, it is retried while the store is down."""
        self._queued_in_all += 1
        self._jobs.append(job)
        self._arrival.set()

    async def caught_up(self) -> None:
        """Wait until all that is queued so far has run, or is stuck because the store is down."""
        target = self._queued_in_all
        while self._finished_in_all < target and not self._is_store_down:
            await self._progress.wait()

    async def run(self) -> None:
        """Work through the queue until cancelled."""
        while True:
            await self._arrival.wait()
            self._arrival = anyio.Event()
            while self._jobs:
                if await self._try(self._jobs[0]):
                    self._jobs.popleft()
                    self._note_progress(is_store_down=False)
                else:
                    self._drop_backlog()

    async def _try(self, job: Job) -> bool:
        """Run a job, and return False if the store stayed down through all the retries.

        It is retried because the host will not repeat an event. Any other failure is only logged.
        """
        for _ in range(RETRIES):
            try:
                await job()
            except SwitchboardError as error:
                logger.warning("event handler refused=%s", error.reason)
                if error.is_store_failure:
                    self._note_progress(is_store_down=True)
                    await anyio.sleep(RETRY_SECONDS)
                    continue
            except Exception:
                logger.exception("event handler failed")
            return True
        return False

    def _drop_backlog(self) -> None:
        """Empty the queue and replay `HostStarted`, whose handlers ask dsh for its whole state."""
        logger.error("dropped %d events, since the store stayed down", len(self._jobs))
        self._jobs.clear()
        if self._started:
            self.publish(self._started)

    def _note_progress(self, *, is_store_down: bool) -> None:
        """Wake the callers of `caught_up`. They do not wait on while the store is down."""
        self._is_store_down = is_store_down
        self._progress.set()
        self._progress = anyio.Event()
