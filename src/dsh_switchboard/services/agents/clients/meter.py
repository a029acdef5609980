"""Counts a client's model requests, and estimates those that are cut off.

Each request in flight has a file with its estimate, beside those of dsh's own requests. If
Switchboard is killed, `money.orphaned_journals` counts the files that are left.
"""

import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio
from anyio import to_thread

from dsh_switchboard.core import clock
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.holds import Charge, Tokens
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import budgets, meter, orphaned_journals
from dsh_switchboard.services.money.meter import Priced
from dsh_switchboard.services.peers import metering
from dsh_switchboard.services.peers.entries import Request
from dsh_switchboard.services.peers.transcripts import BYTES_PER_TOKEN
from dsh_switchboard.store import Transaction

MAIN = "main"
"""The thread of the agent itself. Each of its subagents has another, and one request at a time."""

_OPENING_TOKENS = 8000
"""About what a client's own prompt and tools come to, which every first request carries."""


@dataclass
class _InFlight:
    estimate: Request
    file: Path


class Meter:
    def __init__(self, hub: Hub, lineage: list[SessionId], length: int) -> None:
        """`length` is the conversation's in tokens, or 0 if it has not begun."""
        self._hub = hub
        self._lineage = lineage
        self.caps: list[str] = []
        """The ids of the caps that mail has carried into the turn."""
        self._next_prompts = {MAIN: Tokens(input=length or _OPENING_TOKENS)}
        """What the next request of each thread is expected to carry."""
        self._in_flight: dict[str, _InFlight] = {}
        self._unsaved: list[tuple[Request, list[str]]] = []
        self._outdated_files: list[Path] = []
        self._saving = anyio.Lock()

    @property
    def length(self) -> int:
        return self._next_prompts[MAIN].total

    @property
    def threads_in_flight(self) -> list[str]:
        return list(self._in_flight)

    def _next_prompt(self, thread: str) -> Tokens:
        return self._next_prompts.get(thread) or Tokens(input=_OPENING_TOKENS)

    def note_growth(self, thread: str, text: str) -> None:
        """Note text that a thread's next request will carry."""
        prompt = self._next_prompt(thread)
        more = len(text.encode(errors="replace")) // BYTES_PER_TOKEN
        self._next_prompts[thread] = prompt.model_copy(update={"input": prompt.input + more})

    def begin(self, thread: str, route: str, tokens: Tokens | None = None) -> None:
        """Note a request that is in flight, or give it a better estimate."""
        id_ = uuid.uuid4().hex
        tokens = tokens or self._next_prompt(thread)
        estimate = Request(clock.now_ms(), id_, route, tokens, estimated=True)
        folder = self._hub.settings.home / orphaned_journals.DIRECTORY
        earlier = self._in_flight.get(thread)
        file = earlier.file if earlier else folder / f"{self._hub.process.id}.{id_}.open"
        self._in_flight[thread] = _InFlight(estimate, file)
        charge = Charge(
            serial=1,
            lineage=self._lineage,
            route=route,
            tokens=tokens,
            estimated=True,
            caps=self.caps,
        )
        with suppress(OSError):  # A full disk must not keep a request from being counted later.
            folder.mkdir(exist_ok=True)
            file.write_text(
                charge.model_copy(update={"at": estimate.at}).model_dump_json(), "utf-8"
            )

    def finish(self, thread: str | None, *requests: Request) -> None:
        """End a thread's request, and charge for these. With none, it was free."""
        if thread and (ended := self._in_flight.pop(thread, None)):
            self._outdated_files.append(ended.file)
        if thread and requests and not requests[0].estimated:
            tokens = requests[0].tokens
            cached = tokens.cache_read + tokens.cache_write
            self._next_prompts[thread] = Tokens(input=tokens.total - cached, cache_read=cached)
        self._unsaved += [(each, self.caps) for each in requests if each.tokens.total]
        if self._unsaved or self._outdated_files:
            self._hub.events.queue(self.save)

    def cut_off(self, thread: str) -> None:
        """End a thread's request, if it has one, and charge its estimate."""
        if in_flight := self._in_flight.get(thread):
            self.finish(thread, replace(in_flight.estimate, at=clock.now_ms()))

    async def save(self) -> None:
        """Write the requests that have ended to the ledger, or raise if the store is down."""
        async with self._saving:
            with anyio.CancelScope(shield=True):
                requests, files = list(self._unsaved), list(self._outdated_files)
                if requests:
                    charges = await to_thread.run_sync(self._priced, requests)
                    await self._hub.store.write(_record, charges)
                    # dsh's gate counts the same caps down, and must be told what is left.
                    self._hub.store.feed.publish([budgets.TOPIC])
                del self._unsaved[: len(requests)], self._outdated_files[: len(files)]
                for file in files:
                    file.unlink(missing_ok=True)

    def _priced(self, requests: list[tuple[Request, list[str]]]) -> list[Priced]:
        found = []
        for request, caps in requests:
            priced = metering.priced(self._hub.settings, self._lineage[0], request)
            charge = priced.charge.model_copy(update={"lineage": self._lineage, "caps": caps})
            found.append(replace(priced, charge=charge))
        return found


def _record(tx: Transaction, charges: list[Priced]) -> None:
    for each in charges:
        meter.record(tx, each)
