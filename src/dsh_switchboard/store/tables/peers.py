"""The tables about peers: the windows of MCP clients, such as Claude Code and Codex."""

from sqlalchemy import JSON, BigInteger, Column, Integer, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# A row is one call of a Switchboard tool by a peer. No argument or result is kept, since a refused
# one may hold a secret.
# Written by services.peers.log.
peer_events = Table(
    "peer_events",
    metadata,
    Column("session", Text, primary_key=True),
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("tool", Text, nullable=False),
    Column("outcome", Text, nullable=False),  # `ok`, or the reason code of the refusal.
    Column("at", Milliseconds, nullable=False),
)

# A row says which peer a client's conversation is, so that a resumed one gets its name back.
# Written by services.peers.conversations.
conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("peer", Text, nullable=False),
)

# A row says how far the tokens in one of a client's transcript files have been counted.
# Written by services.peers.metering.
transcripts = Table(
    "transcripts",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),  # How many bytes of the file have been read.
    Column("since", Milliseconds, nullable=False),  # Requests before this time are not counted.
    Column("counted", JSON, nullable=False),  # The latest requests' amounts, so none counts twice.
)
