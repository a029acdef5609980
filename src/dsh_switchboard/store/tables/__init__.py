"""Every table. Each has one module that writes it, named in its comment."""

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
