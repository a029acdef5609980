"""Which peer each of a client's conversations is, so that a resumed one gets its name back."""

from sqlalchemy import select

from dsh_switchboard.core.ids import PEER_PREFIX, SessionId
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.peers import conversations


def name_of(tx: Transaction, conversation: str) -> str | None:
    query = select(conversations.c.peer).where(conversations.c.id == conversation)
    peer: str | None = tx.execute(query).scalar()
    return peer and peer.removeprefix(PEER_PREFIX)


def bind(tx: Transaction, conversation: str, peer: SessionId) -> None:
    tx.upsert(conversations, {"id": conversation}, {"peer": peer})


def names_like(tx: Transaction, name: str) -> set[str]:
    """Those that a conversation may come back for."""
    alike = conversations.c.peer.startswith(PEER_PREFIX + name, autoescape=True)
    peers = tx.execute(select(conversations.c.peer).where(alike)).scalars()
    return {each.removeprefix(PEER_PREFIX) for each in peers}
