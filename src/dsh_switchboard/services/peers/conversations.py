"""Remembers the peer of each conversation, so that a resumed conversation gets its name back.

A conversation is known by the client's own id for it, which Codex calls a thread.
"""

from sqlalchemy import select

from dsh_switchboard.core.ids import PEER_PREFIX, SessionId
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.peers import conversations


def name_of(tx: Transaction, conversation: str) -> str | None:
    """Return the name of the conversation's peer, or None if the conversation is new to us."""
    query = select(conversations.c.peer).where(conversations.c.id == conversation)
    peer: str | None = tx.execute(query).scalar()
    return peer.removeprefix(PEER_PREFIX) if peer else None


def bind(tx: Transaction, conversation: str, peer: SessionId) -> None:
    """Record that the conversation belongs to this peer."""
    tx.upsert(conversations, {"id": conversation}, {"peer": peer})


def names_like(tx: Transaction, name: str) -> set[str]:
    """Return the names with this prefix that belong to a conversation, which may be resumed."""
    alike = conversations.c.peer.startswith(PEER_PREFIX + name, autoescape=True)
    peers = tx.execute(select(conversations.c.peer).where(alike)).scalars()
    return {each.removeprefix(PEER_PREFIX) for each in peers}
