"""Writes and reads the audit log of every approval, use of force, pause and change of owner."""

from dataclasses import dataclass

from sqlalchemy import or_, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.authority import audit


@dataclass(frozen=True)
class Entry:
    id: int
    at: int
    actor: SessionId
    action: str
    detail: str


def record(tx: Transaction, actor: SessionId, action: str, detail: str) -> None:
    tx.execute(audit.insert(), {"at": tx.now, "actor": actor, "action": action, "detail": detail})
    tx.notify("audit")


def recent(tx: Transaction, limit: int, skip: int = 0, text: str = "") -> list[Entry]:
    """Return a page of entries, newest first, that contain `text` in upper or lower case."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit).offset(skip)
    if text:
        columns = (audit.c.actor, audit.c.action, audit.c.detail)
        query = query.where(or_(*(column.icontains(text, autoescape=True) for column in columns)))
    return [Entry(**row) for row in tx.execute(query).mappings()]
