"""The log of peers' tool calls."""

from sqlalchemy import Column, Integer, Table, Text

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
