"""The log of a peer's tool calls.

A lesson cites an event in a session's log as its evidence. A peer has no log in dsh, so its lessons
cite an entry of this one.
"""

from dataclasses import astuple, dataclass

from sqlalchemy import func, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import digest
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.peers import peer_events

# PostgreSQL refuses a larger number for an integer column.
_LARGEST_SEQ = 2**31 - 1


@dataclass(frozen=True)
class PeerEvent:
    """One tool call of a peer. `seq` numbers each peer's calls from 1."""

    session: SessionId
    seq: int
    tool: str
    outcome: str
    """`ok`, or the refusal's reason code."""
    at: int

    @property
    def type(self) -> str:
        """The type that the same event would have in the log of a dsh session."""
        return "tool/result"

    @property
    def hash(self) -> str:
        return digest(astuple(self))


def append(tx: Transaction, session_id: SessionId, tool: str, outcome: str) -> int:
    """Log a call, and return its number in the peer's log."""
    last = select(func.max(peer_events.c.seq)).where(peer_events.c.session == session_id)
    seq: int = (tx.execute(last).scalar() or 0) + 1
    tx.execute(peer_events.insert(), vars(PeerEvent(session_id, seq, tool, outcome, tx.now)))
    return seq


def event(tx: Transaction, session_id: str, seq: int) -> PeerEvent | None:
    """Return the peer's call with this number, or None if there is none."""
    if not 0 < seq <= _LARGEST_SEQ:
        return None
    query = select(peer_events).where(peer_events.c.session == session_id, peer_events.c.seq == seq)
    row = tx.execute(query).mappings().first()
    return PeerEvent(**row) if row else None
