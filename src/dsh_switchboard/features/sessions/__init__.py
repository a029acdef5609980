"""The tools that find, read, archive and export sessions."""

from dsh_switchboard.features.sessions import archiving, export, listing
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "sessions",
    [
        listing.session_list,
        listing.session_find,
        listing.session_read,
        archiving.session_archive,
        archiving.session_unarchive,
        archiving.session_list_archived,
        export.session_export,
    ],
)
