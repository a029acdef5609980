"""Mail, and the counters that limit it."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    false,
)

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# Written by services.mail.queue.
messages = Table(
    "messages",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("sender", Text, nullable=False),
    Column("sender_name", Text),
    Column("recipient", Text, nullable=False),
    Column("domain", Text),
    Column("channel", Text, nullable=False),
    Column("tag", Text),
    Column("mode", Text, nullable=False),
    Column("wakes", Boolean, nullable=False),
    Column("resumes", Boolean, nullable=False),
    Column("passes_pause", Boolean, nullable=False),
    Column("status", Text, nullable=False),
    Column("delay", Text, nullable=False),
    Column("batch", Text),
    Column("reason", Text),
    Column("created_at", Milliseconds, nullable=False),
    Column("changed_at", Milliseconds, nullable=False),
    Column("reply_hint", Text),
    Column("body", Text, nullable=False),
    Column("trail", JSON(none_as_null=True)),
    Column("sender_project", Text),
    Column("answers", Text),
    Column("caps", JSON(none_as_null=True)),
    Column("gives_work", Boolean, nullable=False, server_default=false()),
    Index(None, "status", "recipient", "delay", "seq"),
    Index(None, "sender", "seq"),
)

# Written by services.mail.queue. Counting the backlog would make each send dearer.
mailboxes = Table(
    "mailboxes",
    metadata,
    Column("recipient", Text, primary_key=True),
    Column("unread", Integer, nullable=False),
)

# Written by services.mail.loop_breaker: each sender's last other work, and what it had then read.
work_marks = Table(
    "work_marks",
    metadata,
    Column("session", Text, primary_key=True),
    Column("work", Integer),
    Column("last_read", BigInteger, nullable=False),
)

# Written by services.mail.owed_wakes. A row names a message to be read, or else a session.
owed_wakes = Table(
    "owed_wakes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session", Text),
    Column("message", Serial, ForeignKey("messages.seq", ondelete="CASCADE")),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Milliseconds, nullable=False),
)

# Written by services.mail.waking.
wakes = Table(
    "wakes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session", Text, nullable=False),
    Column("at", Milliseconds, nullable=False),
)

# Written by services.mail.questions. A row with no outcome is an open question.
questions = Table(
    "questions",
    metadata,
    Column(
        "message",
        Serial,
        ForeignKey("messages.seq", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("outcome", Text, index=True),
    Column("reply", Text),
    Column("awaited_until", Milliseconds),
)
