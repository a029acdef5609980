"""Defines every table of the store.

The comment above a table says what one row is, and names the module that writes the table.
"""

from dsh_switchboard.store.tables import (
    authority,
    domains,
    imports,
    lessons,
    mail,
    peers,
    plugins,
    processes,
    sessions,
    skills,
    teams,
    usage,
)
from dsh_switchboard.store.tables.base import metadata

__all__ = [
    "authority",
    "domains",
    "imports",
    "lessons",
    "mail",
    "metadata",
    "peers",
    "plugins",
    "processes",
    "sessions",
    "skills",
    "teams",
    "usage",
]
