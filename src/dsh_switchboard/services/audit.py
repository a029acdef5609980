"""Writes and reads the audit log of every approval, use of force, pause and change of owner."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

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


def recent(
    tx: Transaction, limit: int, skip: int = 0, where: Iterable[ColumnElement[bool]] = ()
) -> list[Entry]:
    """Return a page of the entries that meet some conditions, newest first."""
    query = select(audit).where(*where).order_by(audit.c.id.desc()).limit(limit).offset(skip)
    return [Entry(**row) for row in tx.execute(query).mappings()]
