"""The tables of lessons and gap reports, and of their search index."""

from sqlalchemy import JSON, Column, Integer, LargeBinary, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# A row is the current version of a lesson (type `fix`) or of a report of a missing tool (`gap`).
# Written by features.lessons.records, as are the next four tables.
lessons = Table(
    "lessons",
    metadata,
    # The position of the lesson's bit in each bitmap of `lesson_terms`.
    Column("slot", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),  # Such as P-001 for a fix, or G-001 for a gap.
    Column("type", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("confidence", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("source", Text, nullable=False),  # The session that wrote this version.
    Column("version", Integer, nullable=False),
    Column("worked", Integer, nullable=False),  # How many sessions report that it helped.
    Column("failed", Integer, nullable=False),  # How many report that it did not.
    Column("seen", Integer, nullable=False),  # How many times a search has returned it.
    Column("score", Integer, nullable=False),  # The percentage of recent reports that say "worked".
    Column("created_at", Milliseconds, nullable=False),
    Column("updated_at", Milliseconds, nullable=False),
    Column("outlet", Text),  # Where a gap's author thinks that it should go, such as the backlog.
    Column("texts", JSON, nullable=False),  # What it says, by field: `when`, `why` and so on.
    Column("evidence", JSON, nullable=False),  # The events in sessions' logs that it cites.
    Column("project", Text),  # Where it was learned, if its scope is `project`.
    Column("files", JSON, nullable=False, server_default="[]"),  # See features.lessons.files.File.
)

# A row is an earlier version of a lesson that has been revised.
lesson_versions = Table(
    "lesson_versions",
    metadata,
    Column("lesson", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("entry", JSON, nullable=False),
)

# A row is one session's latest report of whether a lesson worked.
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

# A row says that a session has been given a hint about a lesson, so that it gets no second one.
lesson_hints = Table(
    "lesson_hints",
    metadata,
    Column("lesson", Text, primary_key=True),
    Column("session", Text, primary_key=True),
)

# A row is the highest slot, fix number or gap number that has been given out. It keeps a deleted
# lesson's id from being used again.
lesson_counters = Table(
    "lesson_counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Integer, nullable=False),
)

# A row is a compressed bitmap of the lessons that have one search term, within one block of slots.
# Written by features.lessons.index.
lesson_terms = Table(
    "lesson_terms",
    metadata,
    Column("term", Text, primary_key=True),
    Column("block", Integer, primary_key=True, autoincrement=False),
    Column("bits", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)
