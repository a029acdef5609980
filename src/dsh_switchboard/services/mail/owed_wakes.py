"""Stores the wakes that are still owed. To wake a session is to load it when it is offline.

Each is a row until it is done, so it survives a crash and any dsh with the session's home can carry
it out. A wake is usually for a message, and lasts until that is read. `waking` does the work.
"""

from dataclasses import dataclass

from sqlalchemy import select

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import messages, owed_wakes

TOPIC = "wakes"
HEAD_START_MS = 2 * SECOND_MS
"""How long the background task leaves a wake to a caller that is trying it too."""

_ALL = select(
    owed_wakes,
    *(messages.c[name] for name in ("sender", "recipient", "domain", "status", "delay")),
    messages.c.wakes,
    messages.c.passes_pause,
).outerjoin_from(owed_wakes, messages)
_OLDEST_FIRST = _ALL.order_by(owed_wakes.c.id)


@dataclass(frozen=True)
class OwedWake:
    id: int
    session: SessionId
    sender: SessionId | None
    """The sender of the message that the wake is for, or None if it is for no message."""
    domain: str | None
    passes_pause: bool
    is_delayed: bool
    """Whether its message is delayed, as by a pause or a cap."""
    lapsed: bool
    """Whether the wake is obsolete: its message is no longer unread, or Stop was pressed."""
    attempts: int
    """How many tries to load the session have failed."""
    due_at: int
    """When the next try is due."""


def owe(tx: Transaction, message_seq: int, *, tried_by_caller: bool = False) -> None:
    """Record that a message's recipient must be kept loaded until it has read the message.

    Set `tried_by_caller` if the caller is about to wake the recipient itself.
    """
    due_at = tx.now + HEAD_START_MS if tried_by_caller else tx.now
    tx.execute(owed_wakes.insert(), {"message": message_seq, "attempts": 0, "due_at": due_at})
    tx.notify(TOPIC)


def owe_load(tx: Transaction, session_id: SessionId) -> None:
    """Record that a session must be loaded once, with no message to read."""
    tx.execute(owed_wakes.insert(), {"session": session_id, "attempts": 0, "due_at": tx.now})
    tx.notify(TOPIC)


def is_load_owed(tx: Transaction, session_id: SessionId) -> bool:
    owed = select(owed_wakes.c.id).where(owed_wakes.c.session == session_id)
    return tx.execute(owed.limit(1)).first() is not None


def everything(tx: Transaction) -> list[OwedWake]:
    return [
        OwedWake(
            id=row.id,
            session=row.session or row.recipient,
            sender=row.sender,
            domain=row.domain,
            passes_pause=bool(row.passes_pause),
            is_delayed=row.delay not in (None, "none"),
            lapsed=row.message is not None and not (row.status in UNREAD and row.wakes),
            attempts=row.attempts,
            due_at=row.due_at,
        )
        for row in tx.execute(_OLDEST_FIRST)
    ]


def postpone(tx: Transaction, wakes: list[OwedWake], attempts: int, due_at: int) -> None:
    """Record a failed try, and when the next is due."""
    chosen = owed_wakes.c.id.in_([each.id for each in wakes])
    tx.execute(owed_wakes.update().where(chosen).values(attempts=attempts, due_at=due_at))
    tx.notify(TOPIC)


def remove(tx: Transaction, wakes: list[OwedWake]) -> None:
    tx.execute(owed_wakes.delete().where(owed_wakes.c.id.in_([each.id for each in wakes])))
