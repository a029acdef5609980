"""Prices a peer's model requests, and records them in the ledger.

The store keeps a bookmark for each transcript. It moves in the same transaction that records the
requests, so each is counted once, even if several processes read the same transcript.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from anyio import to_thread
from sqlalchemy import select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.holds import Charge
from dsh_switchboard.services.money import meter, model_catalog, prices
from dsh_switchboard.services.money.meter import Priced
from dsh_switchboard.services.peers import transcripts
from dsh_switchboard.services.peers.entries import Ending, Entry, Prompt, Request
from dsh_switchboard.services.peers.tally import Tally
from dsh_switchboard.store import Store, Transaction
from dsh_switchboard.store.tables.peers import transcripts as bookmarks

# Counting starts this long before a transcript is first heard of, since the first request may be
# under way before the first hook has reached Switchboard.
HEAD_START_MS = 10_000
# The usual price is multiplied by these for fast mode, and for a request that must run in the
# United States. Both are Claude Code's own factors. For Codex's fast mode, it is only a guess.
_FAST_FACTOR = 2
_US_FACTOR = 1.1


@dataclass(frozen=True)
class _Bookmark:
    """How far a transcript has been counted."""

    position: int
    """The offset in bytes of the first line that has not been read."""
    since: int
    """The time from which requests count.

    Earlier ones were made before Switchboard was attached, or were copied from the conversation of
    which this one is a fork.
    """
    counted: dict[str, dict[str, Any]]
    """The state of the transcript's `Tally`, as `Tally.saved` gives it."""


def _bookmark(tx: Transaction, path: Path) -> _Bookmark | None:
    this = (bookmarks.c.machine == tx.machine, bookmarks.c.path == str(path))
    row = tx.execute(select(bookmarks).where(*this)).first()
    return _Bookmark(row.position, row.since, row.counted) if row else None


def priced(settings: Settings, peer: SessionId, request: Request) -> Priced:
    """Return a request as a charge, with its cost in billionths of a dollar if it has a price."""
    cost_on = partial(
        prices.nanos_for,
        settings,
        tokens=request.tokens,
        at=request.at,
        hour_writes=request.hour_writes,
    )
    route = request.route
    estimated = request.estimated
    nanos = cost_on(route)
    if nanos is not None:
        # The factors below apply to tokens only, so the searches are priced apart.
        cost_of_searches = (cost_on(route, searches=request.searches) or 0) - nanos
        if request.is_fast:
            route = f"{model_catalog.without_date(route)}-fast"
            listed_cost = cost_on(route)
            if listed_cost is None:
                nanos *= _FAST_FACTOR
                estimated = True
            else:
                nanos = listed_cost
        if request.is_in_the_us:
            nanos = round(nanos * _US_FACTOR)
        nanos += cost_of_searches
    charge = Charge(
        serial=0,  # A serial numbers the entries of a dsh's journal, and a peer has none.
        lineage=[peer],
        route=route,
        purpose=request.purpose,
        tokens=request.tokens,
        estimated=estimated,
        at=request.at,
    )
    return Priced(charge, nanos)


def _save(
    tx: Transaction, path: Path, before: _Bookmark | None, after: _Bookmark, charges: list[Priced]
) -> bool:
    """Record the charges and move the bookmark.

    Return False, and save nothing, if another process has counted the same lines meanwhile.
    """
    if _bookmark(tx, path) != before:
        return False
    for each in charges:
        meter.record(tx, each)
    tx.upsert(bookmarks, {"machine": tx.machine, "path": str(path)}, vars(after))
    return True


async def count(
    settings: Settings,
    store: Store,
    peer: SessionId,
    path: Path,
    since: int,
    from_hooks: Sequence[Entry] = (),
) -> list[Priced | Ending | Prompt]:
    """Record a transcript's new requests, and then the requests that only hooks have reported.

    Return the charges that were recorded, and the prompts and endings that were read. `since`
    becomes `_Bookmark.since` if the transcript has no bookmark yet.
    """

    def price(requests: list[Request]) -> list[Priced]:
        return [priced(settings, peer, each) for each in requests]

    found: list[Priced | Ending | Prompt] = []
    while True:
        saved = await store.read(_bookmark, path)
        bookmark = saved or _Bookmark(position=0, since=since, counted={})
        entries, position = await to_thread.run_sync(transcripts.read, path, bookmark.position)
        is_at_end = position == bookmark.position
        if is_at_end and not from_hooks:
            return found
        tally = Tally(bookmark.counted)
        # The hooks' reports come last, so that one which the transcript also has adds nothing.
        requests = list(tally.add(from_hooks if is_at_end else entries, bookmark.since))
        charges = await to_thread.run_sync(price, requests)
        moved = _Bookmark(position, bookmark.since, tally.saved)
        if await store.write(_save, path, saved, moved, charges):
            found += charges
            if is_at_end:
                from_hooks = ()
        found += (each for each in entries if isinstance(each, Ending | Prompt))
