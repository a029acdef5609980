"""Counts Codex's requests from the reports of its hook `PostModelRequest`.

Codex starts a reply's commands beside that hook, and saves the reply's usage only after it. An
interrupt kills the hook, so the usage is lost unless the report is waited for first.
"""

from dataclasses import replace

import anyio

from dsh_switchboard.services.agents.clients.meter import Meter
from dsh_switchboard.services.agents.clients.process import Json
from dsh_switchboard.services.peers import transcripts
from dsh_switchboard.services.peers.entries import Request

_REPORT_SECONDS = 3
"""How long the report of a request that has ended is waited for, before it is estimated.

A halt waits this long too, and must still be confirmed within `confirmation.WAIT_SECONDS`.
"""


class Usage:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.is_fast = False
        self.reporting: set[str] = set()
        """The threads whose request is over, and whose hook Codex is now running."""
        self._overdue: set[str] = set()
        """The threads whose request has been estimated, although its report may still come."""
        self._reported = anyio.Event()

    def count_report(self, thread: str, event: Json) -> Request | None:
        """Count what the hook says, and return the request if it was answered."""
        if thread in self._overdue:
            self._overdue.remove(thread)
            return None
        self._reported.set()
        self._reported = anyio.Event()
        # Nothing else counts these requests, so one that has no id cannot be counted twice.
        match transcripts.of_codex_hook(event | {"transcript_path": None}):
            case [Request() as request]:
                purpose = "step" if event.get("kind", "sampling") == "sampling" else "compaction"
                request = replace(request, is_fast=self.is_fast, purpose=purpose)
                self._meter.finish(thread, request)
                return request
            case []:
                self._meter.finish(thread)
            case _:
                self._meter.cut_off(thread)
        return None

    async def wait_for_report(self, thread: str) -> None:
        """Return once a thread's last request, which has ended, is counted."""
        with anyio.move_on_after(_REPORT_SECONDS) as waiting:
            while thread in self._meter.threads_in_flight:
                await self._reported.wait()
        if waiting.cancelled_caught and thread in self.reporting:
            self._overdue.add(thread)
        self._meter.cut_off(thread)
