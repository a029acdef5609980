"""The mirror of every host's sessions."""

from sqlalchemy import JSON, Boolean, Column, Index, Table, Text, false, true

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# Written by services.sessions.roster.
sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("home", Text),
    Column("title", Text),
    Column("search_text", Text, nullable=False),
    Column("cwd", Text),
    Column("project", Text),
    Column("parent", Text, index=True),
    Column("holder", Text, index=True),
    Column("running", Boolean, nullable=False),
    Column("archived", Boolean, nullable=False),
    Column("gone", Boolean, nullable=False),
    Column("created_at", Milliseconds, nullable=False),
    Column("active_at", Milliseconds, nullable=False),
    Column("directory", Text),
    Column("lost_directory", Text),
    Column("client", Text),
    Index(None, "gone", "archived", "active_at"),
)

# Written by services.sessions.projects.
repositories = Table(
    "repositories",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("root", Text, primary_key=True),
    Column("project", Text, nullable=False, index=True),
    Column("remotes", JSON, nullable=False),
)

# Written by services.holds.interruptions: sessions that a hold stopped, and that go on after it.
interruptions = Table(
    "interruptions",
    metadata,
    Column("session", Text, primary_key=True),
    Column("at", Milliseconds, nullable=False),
    Column("cut_off", Boolean, nullable=False, server_default=true()),
    Column("goal", Boolean, nullable=False, server_default=false()),
    Column("process", Text),
    Column("finishing", Text),
    Column("unpriced", Text),
    Column("awaited", Boolean, nullable=False, server_default=false()),
    Column("caps", JSON(none_as_null=True)),
)
