"""Detects that the directory in which a session works has been deleted or moved.

dsh then moves the session back to its workspace, the directory in which it was opened. If that has
gone too, the session cannot run.
"""

import os

from dsh_switchboard.core.language import _
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction


def _has_gone(tx: Transaction, session: Session, path: str | None) -> bool:
    """Say whether a directory is missing. On another machine, go by what its dsh has recorded."""
    if not path or session.machine != tx.machine:
        return path is not None and path == session.lost_directory
    return not os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises where access is denied


def cannot_run(tx: Transaction, session: Session) -> bool:
    """Say whether a dsh session has lost both directories, so that each turn would fail."""
    places = {session.cwd, session.works_in}
    return session.role != "peer" and all(_has_gone(tx, session, each) for each in places)


def missing(tx: Transaction, session: Session) -> str | None:
    """Return the session's working directory if it no longer exists, and otherwise None."""
    return session.works_in if _has_gone(tx, session, session.works_in) else None


def describe_loss(tx: Transaction, session: Session) -> str | None:
    """Describe the session's lost directory, or return None if it has lost none.

    The text starts with "directory ...", for the caller to put after "Its" or "The recipient's".
    """
    if gone := missing(tx, session):
        if session.role == "peer" or cannot_run(tx, session):
            return _("directory {gone} has gone, and it cannot work until that is back", gone=gone)
        return _("directory {gone} has gone, so dsh moves it to {cwd}", gone=gone, cwd=session.cwd)
    was_moved_away = session.lost_directory not in (None, session.works_in)
    if was_moved_away:
        return _(
            "directory {lost_directory} has gone, and dsh moved it to {cwd}",
            lost_directory=session.lost_directory,
            cwd=session.cwd,
        )
    return None
