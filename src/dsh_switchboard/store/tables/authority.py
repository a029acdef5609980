"""Approvals and the audit log."""

from sqlalchemy import JSON, Boolean, Column, Index, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# Written by services.approvals.approvals.
approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("actions", JSON, nullable=False),
    Column("summary", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("lasting", Boolean, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("spent", Boolean, nullable=False),
    Column("created_at", Milliseconds, nullable=False),
    Column("awaited_until", Milliseconds, nullable=False),
    Column("expires_at", Milliseconds),
    Column("answered_in", Text),
    Column("waiter", Text),
    Column("notice", Text),
    Index(None, "session", "fingerprint"),
)

# Written by services.audit.
audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Milliseconds, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
)
