"""Injected plugins."""

from sqlalchemy import Column, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# Written by features.plugins.registry. A plugin belongs to one machine's dsh home and profile.
plugins = Table(
    "plugins",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("home", Text, primary_key=True),
    Column("profile", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("dir", Text, nullable=False),
    Column("content", Text),
    Column("copy", Text),
    Column("problem", Text),
    Column("at", Milliseconds, nullable=False),
)
