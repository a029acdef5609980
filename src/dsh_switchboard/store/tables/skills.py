"""Skills that sessions added."""

from sqlalchemy import JSON, Boolean, Column, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# Written by features.skills.library. A built-in skill has a row, with no `skill`, once switched.
skills = Table(
    "skills",
    metadata,
    Column("name", Text, primary_key=True),
    Column("enabled", Boolean, nullable=False),
    Column("always_inject", Boolean, nullable=False),
    Column("version", Text, nullable=False),
    Column("added_by", Text, nullable=False),
    Column("added_at", Milliseconds, nullable=False),
    Column("description", Text, nullable=False),
    Column("skill", JSON(none_as_null=True)),
)
