"""The tables of domains and pauses."""

from sqlalchemy import JSON, Column, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# A row is one domain: a part of a project that a session owns. A released domain keeps its row,
# with no owner.
# Written by services.domains.ownership.
domains = Table(
    "domains",
    metadata,
    Column("key", Text, primary_key=True),  # The form is `project:name`.
    Column("project", Text, nullable=False),
    Column("name", Text, nullable=False, index=True),
    Column("owner", Text, index=True),
    Column("since", Milliseconds, nullable=False),
    Column("changed_by", Text),
    Column("note", Text),
    Column("released_at", Milliseconds),
    Column("paths", JSON(none_as_null=True)),  # Patterns for the files that only the owner edits.
    # The keys of the wider domains out of whose paths this domain's were taken.
    Column("inside", JSON(none_as_null=True)),
)

# A row is one pause or halt that is in force. Resuming deletes it, and the audit log keeps the
# history.
# Written by services.holds.pauses.
pauses = Table(
    "pauses",
    metadata,
    Column("scope", Text, primary_key=True),  # `domain`, `session`, `project` or `global`.
    Column("key", Text, primary_key=True),  # Which domain, session or project it covers.
    Column("halted_by", Text),  # Who made it a halt, which also stops work. Null for a mere pause.
    Column("paused_at", Milliseconds, nullable=False),
    Column("paused_by", Text, nullable=False),
    Column("note", Text),
    Column("halted_at", Milliseconds),
    # Further workspaces whose sessions a project's pause covers, if it was imported or migrated.
    Column("workspaces", JSON(none_as_null=True)),
)

# The setting `domains_file` names a file of owners that is kept in step with the store. A row is
# one domain's owner when the two last agreed, which shows later which of them has changed.
# Written by features.domains.file_sync.
synced_owners = Table(
    "synced_owners",
    metadata,
    Column("file", Text, primary_key=True),  # The form is `machine:path`.
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
)

# A row is a recent call of `create_domain_session`, kept so that a repeat opens no second session.
# Written by features.domains.creation.
creations = Table(
    "creations",
    metadata,
    Column("fingerprint", Text, primary_key=True),  # A hash of the domain, task and directory.
    Column("session", Text, nullable=False),  # The id chosen for the new session.
    Column("message", Text),  # The id of the message with its first task, once that is sent.
    Column("at", Milliseconds, nullable=False),
)
