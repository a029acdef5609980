"""Lessons and gap reports, and their index."""

from sqlalchemy import JSON, Column, Integer, LargeBinary, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# Written by features.lessons.records, as are the next four. `slot` is the bit in the index.
lessons = Table(
    "lessons",
    metadata,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("type", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("confidence", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("worked", Integer, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("seen", Integer, nullable=False),
    Column("score", Integer, nullable=False),
    Column("created_at", Milliseconds, nullable=False),
    Column("updated_at", Milliseconds, nullable=False),
    Column("outlet", Text),
    Column("texts", JSON, nullable=False),
    Column("evidence", JSON, nullable=False),
    Column("project", Text),
    Column("files", JSON, nullable=False, server_default="[]"),
)

lesson_versions = Table(
    "lesson_versions",
    metadata,
    Column("lesson", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("entry", JSON, nullable=False),
)

lesson_reports = Table(
    "lesson_reports",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("lesson", Text, nullable=False, index=True),
    Column("session", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("note", Text),
    Column("at", Milliseconds, nullable=False),
)

# Which sessions have had which lessons named to them.
lesson_hints = Table(
    "lesson_hints",
    metadata,
    Column("lesson", Text, primary_key=True),
    Column("session", Text, primary_key=True),
)

# The highest number given out, so that a deleted lesson's id is never used again.
lesson_counters = Table(
    "lesson_counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Integer, nullable=False),
)

# Written by features.lessons.index: for each term and block of slots, a compressed bitmap.
lesson_terms = Table(
    "lesson_terms",
    metadata,
    Column("term", Text, primary_key=True),
    Column("block", Integer, primary_key=True, autoincrement=False),
    Column("bits", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)
