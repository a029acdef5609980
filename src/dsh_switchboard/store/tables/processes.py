"""Processes, and what passes between them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# Written by store.engine. Writers hold one lock, so ids are in commit order.
changes = Table(
    "changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("origin", Text, nullable=False),
    Column("topics", JSON, nullable=False),
)

# Written by services.sessions.processes.
processes = Table(
    "processes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("home", Text),
    Column("profile", Text),
    Column("pid", Integer, nullable=False),
    Column("version", Text),
    Column("services", JSON, nullable=False),
    Column("heartbeat_at", Milliseconds, nullable=False),
    Column("pid_space", Text),
    Column("born", Milliseconds),
    Column("awake_since", Milliseconds),
    Column("halts", JSON(none_as_null=True)),
    Column("jobs", JSON(none_as_null=True)),
)

# Written by services.sessions.processes. A journal's file can outlast its process's row.
journals = Table(
    "journals",
    metadata,
    Column("process", Text, primary_key=True),
    Column("saved", BigInteger, nullable=False),
)

# Written by services.sessions.routing.
host_requests = Table(
    "host_requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("process", Text, nullable=False),
    Column("same_home", Boolean, nullable=False),
    Column("method", Text, nullable=False),
    Column("parameters", JSON, nullable=False),
    Column("deadline_at", Milliseconds, nullable=False),
    Column("taken", Boolean, nullable=False),
    Column("reply", JSON(none_as_null=True)),
)
