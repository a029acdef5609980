"""The tables of Switchboard's running processes, and of what passes between them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, Serial, metadata

# A row lists the topics that one transaction changed. Writers hold one lock, so ids are in commit
# order.
# Written by store.engine.
changes = Table(
    "changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("origin", Text, nullable=False),  # Marks the writer, which skips its own rows.
    Column("topics", JSON, nullable=False),
)

# A row is a process that uses the store, such as a dsh with its sidecar, or an MCP server. It stays
# for a day after the process has ended.
# Written by services.sessions.processes.
processes = Table(
    "processes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("home", Text),  # The dsh home. It is null for a process outside dsh.
    Column("profile", Text),
    Column("pid", Integer, nullable=False),
    Column("version", Text),  # The version of dsh.
    Column("services", JSON, nullable=False),  # The names of the services that this dsh has.
    Column("heartbeat_at", Milliseconds, nullable=False),
    Column("pid_space", Text),  # The machine, boot and container in which `pid` has its meaning.
    Column("born", Milliseconds),  # A stamp that tells it from a later process with the same pid.
    Column("awake_since", Milliseconds),  # When it came back from its last sleep or freeze.
    Column("halts", JSON(none_as_null=True)),  # The ids of the halts that its dsh has applied.
    Column("jobs", JSON(none_as_null=True)),  # What those halts did to its background commands.
)

# A row says how much of one dsh's journal, its numbered list of charges and lost turns, is in the
# store. This is a separate table because the journal's file can outlast the process's row.
# Written by services.sessions.processes.
journals = Table(
    "journals",
    metadata,
    Column("process", Text, primary_key=True),
    Column("saved", BigInteger, nullable=False),  # The number of the last entry that was saved.
)

# A row is a call that one process asks another to make on that one's dsh.
# Written by services.sessions.routing.
host_requests = Table(
    "host_requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("process", Text, nullable=False),  # The process that is to make the call.
    Column("same_home", Boolean, nullable=False),  # Whether the asker uses the same dsh home.
    Column("method", Text, nullable=False),
    Column("parameters", JSON, nullable=False),
    Column("deadline_at", Milliseconds, nullable=False),
    Column("taken", Boolean, nullable=False),  # Whether the call has been picked up.
    Column("reply", JSON(none_as_null=True)),
)
