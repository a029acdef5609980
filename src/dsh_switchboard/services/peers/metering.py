"""Counting a peer's requests from its transcript, each once, whichever server reads it."""

from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread
from sqlalchemy import select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.holds import Charge, Tokens
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.peers import transcripts
from dsh_switchboard.services.peers.transcripts import Ending, Request
from dsh_switchboard.services.usage import journal, meter
from dsh_switchboard.services.usage.meter import Priced
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.peers import transcripts as bookmarks

_IDS_KEPT = 20


@dataclass(frozen=True)
class _Bookmark:
    position: int
    since: int
    """Earlier lines are from before Switchboard, or are a fork's copy of another's."""
    counted: dict[str, dict[str, int]]
    """The tokens of the latest requests, by their ids."""


def _bookmark(tx: Transaction, path: Path) -> _Bookmark | None:
    this = (bookmarks.c.machine == tx.machine, bookmarks.c.path == str(path))
    row = tx.execute(select(bookmarks).where(*this)).first()
    return _Bookmark(row.position, row.since, row.counted) if row else None


def _charges(
    peer: SessionId, requests: list[Request], counted: dict[str, dict[str, int]]
) -> list[Charge]:
    """What each adds to that which is `counted`, which this brings up to date."""
    charges = []
    for each in requests:
        now, before = each.tokens.model_dump(by_alias=False), counted.get(each.id, {})
        more = {kind: max(count - before.get(kind, 0), 0) for kind, count in now.items()}
        if any(more.values()):
            counted[each.id] = {kind: before.get(kind, 0) + more[kind] for kind in now}
            about = {"lineage": [peer], "route": each.route, "at": each.at, "serial": 0}
            charges.append(Charge.model_validate(about | {"tokens": Tokens(**more)}))
    return charges


def _save(
    tx: Transaction, path: Path, before: _Bookmark | None, after: _Bookmark, priced: list[Priced]
) -> None:
    if _bookmark(tx, path) == before:
        for each in priced:
            meter.record(tx, each)
        tx.upsert(bookmarks, {"machine": tx.machine, "path": str(path)}, vars(after))


async def count(hub: Hub, peer: SessionId, path: Path, since: int) -> list[Priced | Ending]:
    """Record what is new in a transcript, and return it."""
    found: list[Priced | Ending] = []
    while True:
        saved = await hub.store.read(_bookmark, path)
        mark = saved or _Bookmark(0, since, {})
        entries, position = await to_thread.run_sync(transcripts.read, path, mark.position)
        if position == mark.position:
            return found
        requests = [it for it in entries if isinstance(it, Request) and it.at >= mark.since]
        counted = dict(mark.counted)
        priced = await journal.priced(hub.settings, _charges(peer, requests, counted))
        after = _Bookmark(position, mark.since, dict(list(counted.items())[-_IDS_KEPT:]))
        await hub.store.write(_save, path, saved, after, priced)
        found += (*priced, *(each for each in entries if isinstance(each, Ending)))
