"""Notices when SQLite's file is deleted, replaced or overwritten while it is open.

SQLite itself goes on committing to a file that no longer has a name, and all of that is lost.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import PoolProxiedConnection

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

_LARGEST_COUNT = 2**31 - 1
_Sql = sqlite3.Connection | PoolProxiedConnection


def identity(path: Path) -> str | None:
    """Return the device and inode of the file at a path, or None if there is no file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return f"{status.st_dev}:{status.st_ino}"


def _commits_in(connection: _Sql) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def count_commit(connection: _Sql) -> None:
    """Add one to the count of commits, by which `FileGuard` recognises an older file.

    The count is kept in the file's header, which lies in one page and so only ever goes forward. A
    table would not do, since a checkpoint that is cut short leaves a mix of old and new pages.
    """
    count = min(_commits_in(connection) + 1, _LARGEST_COUNT)
    connection.execute(f"PRAGMA user_version={count}")


class FileGuard:
    """Remembers the state of a database's files, in order to notice outside changes to them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._log = Path(f"{path}-wal")
        self._lock_file = Path(f"{path}.lock")
        self._identities: dict[Path, str] = {}
        self._modified_by_our_commit: int | None = None
        """The file's modification time after this process's last commit."""
        self._last_look = (0, 0)
        """The file's modification time and its count of commits, when it was last inspected."""

    @property
    def has_seen_the_file(self) -> bool:
        return self._path in self._identities

    def require_present(self) -> None:
        """Refuse if the file was there earlier and has been deleted."""
        if self.has_seen_the_file:
            self._modified_at()

    def _modified_at(self) -> int:
        try:
            return self._path.stat().st_mtime_ns
        except FileNotFoundError:
            raise self.refusal(_("{path} was deleted", path=self._path)) from None

    def check(self) -> None:
        """Refuse if the database or its write-ahead log is no longer the file that it was.

        Call this with a connection open, since SQLite deletes the log when the last one closes.
        """
        for file in (self._path, self._log):
            now = identity(file)
            known = self._identities.get(file)
            if known is None and now is not None:
                self._identities[file] = now
            elif now != known:
                fate = _("{path} was replaced") if now else _("{path} was deleted")
                raise self.refusal(fate.format(path=file))

    def has_gone_back(self) -> bool:
        """Return whether the file has lost commits, as it has after a backup is copied over it."""
        modified = self._modified_at()
        last_modified, known = self._last_look
        if modified == last_modified:
            return False
        # `immutable` reads the file without its write-ahead log, whose newer pages would hide the
        # loss.
        without_log = f"{self._path.absolute().as_uri()}?mode=ro&immutable=1"
        newest = known
        with suppress(sqlite3.Error), closing(sqlite3.connect(without_log, uri=True)) as file:
            newest = _commits_in(file)
        if newest >= known:
            self._last_look = (modified, newest)
        return newest < known

    def may_be_overwritten(self) -> bool:
        """Return whether something other than a commit has written the file, as `cp` would."""
        modified = self._modified_at()
        if self._modified_by_our_commit in (None, modified):
            return False
        # Another process's commit has copied its time to the lock file: see `committed`.
        with suppress(OSError):
            return modified != self._lock_file.stat().st_mtime_ns
        return True

    def committed(self) -> None:
        """Record the file's modification time after a commit, so that it is known to be ours.

        The time is also copied to the lock file, where other processes look for it.
        """
        with suppress(OSError):
            if (modified := self._path.stat().st_mtime_ns) != self._modified_by_our_commit:
                self._modified_by_our_commit = modified
                os.utime(self._lock_file, ns=(modified, modified))

    @staticmethod
    def refusal(what: str) -> Refusal:
        return Refusal(
            "store-unreadable",
            with_advice(
                _(
                    "{what} while it was in use, so nothing can be stored. The person must stop "
                    "dsh and MCP clients, and restore a backup.",
                    what=what,
                ),
                _("`switchboard doctor` says how."),
            ),
        )
