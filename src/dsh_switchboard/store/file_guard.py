"""Notices that SQLite's file has been deleted or replaced while it is open.

SQLite itself goes on committing to a file that no longer has a name, and all of that is lost.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import PoolProxiedConnection

from dsh_switchboard.core.errors import Refusal

_LARGEST_COUNT = 2**31 - 1
_Sql = sqlite3.Connection | PoolProxiedConnection


def identity(path: Path) -> str | None:
    """The same for as long as the name leads to the same file. None if it leads to none."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return f"{status.st_dev}:{status.st_ino}"


def _commits_in(connection: _Sql) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def count_commit(connection: _Sql) -> None:
    """The count is in the file's header, since that lies in one page and so can only go forward.

    No table would do. A checkpoint that is cut short leaves the file a mix of old and new pages.
    """
    count = min(_commits_in(connection) + 1, _LARGEST_COUNT)
    connection.execute(f"PRAGMA user_version={count}")


class FileGuard:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._log = Path(f"{path}-wal")
        self._stamp = Path(f"{path}.lock")
        self._identities: dict[Path, str] = {}
        self._modified: int | None = None
        self._last_look = (0, 0)
        """The file's date, and the count of commits that it then held."""

    @property
    def has_seen_the_file(self) -> bool:
        return self._path in self._identities

    def require_present(self) -> None:
        if self.has_seen_the_file:
            self._modified_at()

    def _modified_at(self) -> int:
        try:
            return self._path.stat().st_mtime_ns
        except FileNotFoundError:
            raise self.refusal(f"{self._path} was deleted") from None

    def check(self) -> None:
        """Call with a connection open, which keeps both files from going in the ordinary way."""
        for file in (self._path, self._log):
            now, known = identity(file), self._identities.get(file)
            if known is None and now is not None:
                self._identities[file] = now
            elif now != known:
                raise self.refusal(f"{file} was {'replaced' if now else 'deleted'}")

    def has_gone_back(self) -> bool:
        """Whether the file holds less history than it did, as after a backup is copied over it."""
        modified, (before, known) = self._modified_at(), self._last_look
        if modified == before:
            return False
        # `immutable` leaves the log out, whose newer pages would hide the loss.
        alone = f"{self._path.absolute().as_uri()}?mode=ro&immutable=1"
        newest = known
        with suppress(sqlite3.Error), closing(sqlite3.connect(alone, uri=True)) as file:
            newest = _commits_in(file)
        if newest >= known:
            self._last_look = (modified, newest)
        return newest < known

    def may_be_overwritten(self) -> bool:
        """Whether something other than a commit of ours has written the file, as `cp` would."""
        modified = self._modified_at()
        if self._modified in (None, modified):
            return False
        with suppress(OSError):
            return modified != self._stamp.stat().st_mtime_ns
        return True

    def committed(self) -> None:
        """A commit may have written the file. The lock file's date tells other processes so."""
        with suppress(OSError):
            if (modified := self._path.stat().st_mtime_ns) != self._modified:
                self._modified = modified
                os.utime(self._stamp, ns=(modified, modified))

    @staticmethod
    def refusal(what: str) -> Refusal:
        return Refusal(
            "store-unreadable",
            f"{what} while it was in use, so nothing can be stored. "
            "The person must stop dsh and MCP clients, and restore a backup. "
            "`switchboard doctor` says how.",
        )
