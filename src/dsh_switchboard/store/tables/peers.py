"""Peers' tool calls, conversations and transcripts."""

from sqlalchemy import JSON, BigInteger, Column, Integer, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# Written by services.peers.log. No argument or result is kept: a refused one may hold a secret.
peer_events = Table(
    "peer_events",
    metadata,
    Column("session", Text, primary_key=True),
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("tool", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("at", Milliseconds, nullable=False),
)

# Written by services.peers.conversations.
conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("peer", Text, nullable=False),
)

# Written by services.peers.metering: how far each client's own record has been counted.
transcripts = Table(
    "transcripts",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("since", Milliseconds, nullable=False),
    Column("counted", JSON, nullable=False),
)
