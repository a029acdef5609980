"""The table of the plugins that sessions have loaded into dsh."""

from sqlalchemy import Column, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# A row is one plugin that is loaded at every start of one machine's dsh home and profile.
# Written by features.plugins.registry.
plugins = Table(
    "plugins",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("home", Text, primary_key=True),
    Column("profile", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("dir", Text, nullable=False),  # The directory that it was loaded from.
    Column("content", Text),  # The hash of the files that the person allowed, if they have.
    Column("copy", Text),  # The name of the folder that holds the copy which runs.
    Column("problem", Text),  # Why it failed to load the last time, if it did.
    Column("at", Milliseconds, nullable=False),
)
