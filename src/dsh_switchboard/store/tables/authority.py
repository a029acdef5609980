"""The tables of approvals and of the audit log."""

from sqlalchemy import JSON, Boolean, Column, Index, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# A row is one request for the person's approval, with its answer.
# Written by services.approvals.approvals.
approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session", Text, nullable=False),  # The session that asks.
    Column("tool", Text, nullable=False),
    Column("actions", JSON, nullable=False),  # A list of `core.settings.Action` values.
    Column("summary", Text, nullable=False),  # The request as the person reads it.
    Column("fingerprint", Text, nullable=False),  # A hash of exactly what is asked for.
    Column("lasting", Boolean, nullable=False),  # Whether a permission stands until revoked.
    Column("status", Text, nullable=False, index=True),
    # Whether the answer no longer counts: a permission was used, or a prompt lifted a denial.
    Column("spent", Boolean, nullable=False),
    Column("created_at", Milliseconds, nullable=False),
    Column("awaited_until", Milliseconds, nullable=False),  # When the tool call stops waiting.
    Column("expires_at", Milliseconds),
    Column("answered_in", Text),  # Where the person answered: dialog, command line or board.
    Column("waiter", Text),  # The process in which the tool call waits for the answer.
    Column("notice", Text),  # The message that brings the answer to a caller that gave up waiting.
    Column("subject", Text),  # A hash of what is asked for, without the hidden details.
    Column("translations", JSON, nullable=False, server_default="{}"),  # Of `summary`, by language.
    Index(None, "session", "fingerprint"),
)

# A row is one entry of the audit log: who did what, and when.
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
