"""The table of the skills that sessions have added."""

from sqlalchemy import JSON, Boolean, Column, Table, Text

from dsh_switchboard.store.tables.base import Milliseconds, metadata

# A row is one added skill. A built-in skill gets a row, with a null `skill`, only once it has been
# disabled or enabled.
# Written by features.skills.library.
skills = Table(
    "skills",
    metadata,
    Column("name", Text, primary_key=True),
    Column("enabled", Boolean, nullable=False),
    Column("always_inject", Boolean, nullable=False),  # Whether it is in every system prompt.
    Column("version", Text, nullable=False),  # A hash of the skill.
    Column("added_by", Text, nullable=False),
    Column("added_at", Milliseconds, nullable=False),
    Column("description", Text, nullable=False),
    Column("skill", JSON(none_as_null=True)),  # The whole skill: see host.skills.Skill.
)
