"""Domains and pauses."""

from sqlalchemy import JSON, Column, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# Written by services.domains.ownership. A released domain keeps its row, with no owner.
domains = Table(
    "domains",
    metadata,
    Column("key", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("name", Text, nullable=False, index=True),
    Column("owner", Text, index=True),
    Column("since", Milliseconds, nullable=False),
    Column("changed_by", Text),
    Column("note", Text),
    Column("released_at", Milliseconds),
    Column("paths", JSON(none_as_null=True)),
    Column("inside", JSON(none_as_null=True)),
)

# Written by services.holds.pauses. Resuming deletes the row; the audit log keeps the history.
pauses = Table(
    "pauses",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("halted_by", Text),
    Column("paused_at", Milliseconds, nullable=False),
    Column("paused_by", Text, nullable=False),
    Column("note", Text),
    Column("halted_at", Milliseconds),
    Column("workspaces", JSON(none_as_null=True)),
)

# Written by features.domains.file_sync: each owner as the file and the store last agreed on it.
synced_owners = Table(
    "synced_owners",
    metadata,
    Column("file", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
)

# Written by features.domains.creation, so that a repeated call creates no second session.
creations = Table(
    "creations",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("session", Text, nullable=False),
    Column("message", Text),
    Column("at", Milliseconds, nullable=False),
)
