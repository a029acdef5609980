"""Keeps the domains file in step with the store, for scripts that read or edit that file.

The setting `domains_file` names the file, a JSON table of each domain's owner.

Each domain is compared in three places: the store ("ours"), the file ("theirs"), and the owner that
the two last agreed on. The side that has changed wins. If both have, the store wins.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from sqlalchemy import select

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.foreign_json import read_json, storable
from dsh_switchboard.core.ids import SWITCHBOARD, DomainKey, SessionId
from dsh_switchboard.core.language import _, in_english
from dsh_switchboard.features.domains import handover
from dsh_switchboard.services import audit
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.domains import synced_owners

_POLL_SECONDS = 2


@dataclass(frozen=True)
class _Entry:
    """One domain in the file. `spelling` is its key exactly as the file has it."""

    spelling: str
    owner: SessionId
    note: str | None


class _Sides:
    """The domains' owners in the file, in the store, and as the two last agreed."""

    def __init__(self, tx: Transaction, path: Path, file_id: str) -> None:
        self.path = path
        self.file_id = file_id
        self.ours = {each.key: each for each in ownership.everything(tx) if each.owner}
        rows = tx.execute(select(synced_owners).where(synced_owners.c.file == file_id))
        self.agreed: dict[DomainKey, SessionId] = {row.key: row.owner for row in rows}
        self.document: dict[str, Any] = {"schemaVersion": 1, "owners": {}}
        self.missing = False
        try:
            self.document = storable(read_json(path.read_bytes()))
        except FileNotFoundError:
            self.missing = True
        except (OSError, ValueError) as error:
            raise self._unreadable(str(error)) from None
        if not isinstance(self.document, dict) or not isinstance(self.document.get("owners"), dict):
            raise self._unreadable(_("it has no table of owners"))
        self.theirs = dict(self._entry(*item) for item in self.document["owners"].items())

    def _entry(self, spelling: str, record: Any) -> tuple[DomainKey, _Entry]:
        match record:
            case {"sessionId": str(owner)} if owner.strip():
                note = record.get("note")
                entry = _Entry(spelling, SessionId(owner.strip()), str(note) if note else None)
                with suppress(SwitchboardError):
                    return ownership.key_for(spelling, None), entry
        # The whole file is refused, since skipping the entry would count as releasing the domain.
        raise self._unreadable(
            _("{key} needs a project:name key and a sessionId", key=repr(spelling))
        )

    def _unreadable(self, why: str) -> Refusal:
        return Refusal(
            "domains-file-unreadable",
            _("{path} was left as it is: {why}.", path=self.path, why=why),
        )

    def owners(self, key: DomainKey) -> tuple[SessionId | None, SessionId | None, SessionId | None]:
        """Return a domain's owner in the store, in the file, and as the two last agreed."""
        ours = self.ours[key].owner if key in self.ours else None
        theirs = self.theirs[key].owner if key in self.theirs else None
        return ours, theirs, self.agreed.get(key)

    @property
    def unsettled(self) -> list[DomainKey]:
        """The keys of the domains whose three owners are not all the same."""
        keys = {*self.ours, *self.theirs, *self.agreed}
        return sorted(key for key in keys if len(set(self.owners(key))) > 1)


def _describe_conflict(key: DomainKey, ours: SessionId | None, theirs: SessionId | None) -> str:
    return _(
        "{key} changed on both sides: kept {ours}, not {theirs}.", key=key, ours=ours, theirs=theirs
    )


def _settle(tx: Transaction, path: Path, file_id: str) -> list[str]:
    """Bring the file and the store into agreement, and return a line for each conflict.

    This runs under the write lock, so two processes never rewrite the file at once.
    """
    sides = _Sides(tx, path, file_id)
    conflicts = []
    rewrite = False
    for key in sides.unsettled:
        ours, theirs, agreed = sides.owners(key)
        # Only the file has changed. A missing file is no change: it is written afresh below.
        if ours == agreed and not sides.missing:
            audit.record(tx, SWITCHBOARD, "changed in file", f"{key} in {path}")
            if theirs:
                handover.give(tx, key, theirs, SWITCHBOARD, sides.theirs[key].note)
            else:
                handover.release(tx, key, SWITCHBOARD)
            ours = theirs
        elif ours != theirs:
            if theirs != agreed and not sides.missing:
                conflict = partial(_describe_conflict, key, ours, theirs)
                conflicts.append(conflict())
                audit.record(tx, SWITCHBOARD, "conflict in file", f"{path}: {in_english(conflict)}")
            _write_entry(sides, key)
            rewrite = True
        # Record the owner that the two sides now agree on.
        is_this_row = (synced_owners.c.file == file_id, synced_owners.c.key == key)
        tx.execute(synced_owners.delete().where(*is_this_row))
        if ours:
            tx.execute(synced_owners.insert(), {"file": file_id, "key": key, "owner": ours})
    if rewrite:
        write_json(path, sides.document | {"updatedAt": iso(tx.now)})
    return conflicts


def _write_entry(sides: _Sides, key: DomainKey) -> None:
    """Make the file's document say what the store says about one domain."""
    owners = sides.document["owners"]
    domain = sides.ours.get(key)
    spelling = sides.theirs[key].spelling if key in sides.theirs else key
    if domain is None:
        del owners[spelling]
        return
    owners[spelling] = owners.get(spelling, {}) | {
        "project": domain.project,
        "domain": domain.name,
        "sessionId": domain.owner,
        "since": iso(domain.since),
        "by": domain.changed_by,
        "note": domain.note,
    }


async def sync(hub: Hub) -> list[str]:
    """Sync the file if one is configured, and return warnings for the user.

    A problem with the file is only a warning, since the store decides who owns what.
    """
    path = hub.settings.domains.domains_file
    if path is None:
        return []
    # Several machines can share one store, and each has a file of its own.
    file_id = f"{hub.process.machine}:{path}"
    try:
        if await hub.store.read(lambda tx: _Sides(tx, path, file_id).unsettled):
            return await hub.store.write(_settle, path, file_id)
    except Refusal as refusal:
        if refusal.reason.startswith("store-"):
            raise
        return [refusal.message]
    return []


async def follow(hub: Hub) -> None:
    while hub.settings.domains.domains_file:
        await sync(hub)
        await anyio.sleep(_POLL_SECONDS)
