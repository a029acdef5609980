"""A peer's tool calls, which stand in for the session log that its lessons would cite."""

from dataclasses import astuple, dataclass

from sqlalchemy import func, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import digest
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.peers import peer_events

_LARGEST_SEQ = 2**31 - 1


@dataclass(frozen=True)
class PeerEvent:
    session: SessionId
    seq: int
    tool: str
    outcome: str
    """`ok`, or the refusal's reason code."""
    at: int

    @property
    def type(self) -> str:
        return "tool/result"

    @property
    def hash(self) -> str:
        return digest(astuple(self))


def append(tx: Transaction, session_id: SessionId, tool: str, outcome: str) -> int:
    """Log a call, and return its seq."""
    last = select(func.max(peer_events.c.seq)).where(peer_events.c.session == session_id)
    seq: int = (tx.execute(last).scalar() or 0) + 1
    tx.execute(peer_events.insert(), vars(PeerEvent(session_id, seq, tool, outcome, tx.now)))
    return seq


def event(tx: Transaction, session_id: str, seq: int) -> PeerEvent | None:
    if not 0 < seq <= _LARGEST_SEQ:
        return None
    query = select(peer_events).where(peer_events.c.session == session_id, peer_events.c.seq == seq)
    row = tx.execute(query).mappings().first()
    return PeerEvent(**row) if row else None
