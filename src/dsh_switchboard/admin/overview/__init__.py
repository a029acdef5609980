"""The overview of approvals, pauses, sessions, domains and teams that `status` shows.

`reading` gets it from the store, and `listing` turns it into tables, text or JSON. `/switchboard`
and the board use it too.
"""

from dsh_switchboard.admin.overview.listing import (
    as_objects,
    as_text,
    headline,
    tables,
)
from dsh_switchboard.admin.overview.reading import TOPICS, Overview, read

__all__ = [
    "TOPICS",
    "Overview",
    "as_objects",
    "as_text",
    "headline",
    "read",
    "tables",
]
