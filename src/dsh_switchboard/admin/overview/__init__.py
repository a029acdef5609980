"""How things stand, read once for `switchboard status`, `/switchboard` and the board."""

from dsh_switchboard.admin.overview.listing import (
    as_objects,
    as_text,
    doubt,
    headline,
    subject,
    tables,
)
from dsh_switchboard.admin.overview.reading import TOPICS, Overview, read

__all__ = [
    "TOPICS",
    "Overview",
    "as_objects",
    "as_text",
    "doubt",
    "headline",
    "read",
    "subject",
    "tables",
]
