"""Carried caps: the caps that a turn is under because a capped session started it.

Mail carries the ids of its sender's caps. A turn that the mail starts counts against those caps and
stops with them, and its own mail carries them further. The shim works out each turn's carried caps.
The store keeps those of each session's latest turn, which for most sessions are none.
"""

from collections.abc import Iterable

from sqlalchemy import bindparam, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.money.caps import Cap
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import turn_caps

CapIds = list[str] | None

_OF = select(turn_caps.c.caps).where(turn_caps.c.session == bindparam("id"))


def union(*groups: Iterable[str] | None) -> CapIds:
    """Merge lists of caps' ids. An empty result is None, which is how the store has it."""
    return sorted({each for group in groups for each in group or ()}) or None


def of(tx: Transaction, session_id: SessionId) -> list[str]:
    """Return the caps that were carried into a session's open turn, or else into its last."""
    rows = tx.rows(_OF, id=session_id)
    return rows[0]["caps"] if rows else []


def put(tx: Transaction, session_id: SessionId, cap_ids: CapIds) -> None:
    if cap_ids:
        tx.upsert(turn_caps, {"session": session_id}, {"caps": cap_ids})
    else:
        tx.execute(turn_caps.delete().where(turn_caps.c.session == session_id))


def own(tx: Transaction, session_id: SessionId) -> list[str]:
    """Return the ids of the caps that cover a session in any turn.

    The cap on everything is left out, since it covers every recipient without being carried.
    """
    coverages = [each for each in caps.coverages(tx) if each.cap.scope != "global"]
    session = roster.find(tx, session_id) if coverages else None
    if session is None:
        return []
    lineage = roster.lineage(tx, session)
    ids = [each.id for each in lineage]
    return [each.cap.id for each in coverages if each.covers(ids, lineage[-1])]


def carried_from(tx: Transaction, sender: SessionId) -> CapIds:
    """Return the caps that go with any mail or task that the session makes now."""
    return union(own(tx, sender), of(tx, sender)) if caps.everything(tx) else None


def new_to(tx: Transaction, recipient: SessionId, cap_ids: CapIds) -> list[str]:
    """Return those of the caps that do not cover the recipient anyway."""
    return sorted(set(cap_ids) - set(own(tx, recipient))) if cap_ids else []


def reached(tx: Transaction, recipient: SessionId, cap_ids: CapIds) -> list[Cap]:
    """Return the reached caps that keep mail with `cap_ids` from starting a turn in a recipient."""
    added = new_to(tx, recipient, cap_ids)
    if not added:
        return []
    return [cap for cap in caps.everything(tx) if cap.is_reached and cap.id in added]
