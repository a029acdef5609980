"""The SQLite dialect, for the default store: one file in Switchboard's home."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from anyio import from_thread
from sqlalchemy import Connection, QueuePool, Table, create_engine

from dsh_switchboard.core import clock
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.store import requirements
from dsh_switchboard.store.file_guard import FileGuard, count_commit
from dsh_switchboard.store.lock import WAIT_SECONDS, FairLock

_POLL_SECONDS = 0.04
_LIVELY_POLL_SECONDS = 0.002
_POLLS_PER_WAIT = 200


def _connect(path: Path, *, create: bool = True) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    # The driver is told to begin no transactions. It would do so only at the first write, which is
    # too late to cover a read before it.
    connection = sqlite3.connect(
        uri, uri=True, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA synchronous=FULL")
        # On macOS an ordinary sync leaves the data in the drive's cache.
        connection.execute("PRAGMA fullfsync=ON")
        connection.execute("PRAGMA foreign_keys=ON")
    except sqlite3.Error:
        connection.close()  # Windows cannot move a damaged file aside while it is open.
        raise
    return connection


class Sqlite:
    """A SQLite database in write-ahead-log (WAL) mode, which syncs every commit to disk.

    Writers also hold a file lock through each commit. Before 3.51.3, SQLite could corrupt a WAL
    database when one process checkpointed while another wrote, and Python often links an older one.
    """

    def __init__(self, path: Path) -> None:
        requirements.require_recent_sqlite()
        self.path = path
        self.location = str(path)
        self.engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=QueuePool,
            hide_parameters=True,
            json_serializer=compact_json,
        )
        self._guard = FileGuard(path)
        try:
            self._lock = FairLock(path)
        except OSError as error:
            raise self._unreadable(str(error.strerror)) from error

    def _connect(self) -> sqlite3.Connection:
        try:
            # A store that was deleted is not created again, since the empty file would pass for a
            # new store.
            return _connect(self.path, create=not self._guard.has_seen_the_file)
        except sqlite3.OperationalError:
            self._guard.require_present()
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            self._guard.check()
            if self._guard.has_gone_back():
                # Another process may have been halfway through a write, so look again under the
                # lock.
                with self._lock.held():
                    self._require_not_older()
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.engine.connect() as connection, self._lock.held():
            if "wal" not in connection.info:  # WAL mode is set at a connection's first write.
                switch = connection.connection.execute("PRAGMA journal_mode=WAL")
                connection.info["wal"] = switch.fetchall()
            self._guard.check()
            self._require_not_older()
            if self._guard.may_be_overwritten():
                self._require_sound()
            with connection.begin():
                connection.connection.execute("BEGIN IMMEDIATE")
                yield connection
            self._guard.check()  # If the file was deleted meanwhile, the commit is lost.
            self._guard.committed()

    def _require_not_older(self) -> None:
        if self._guard.has_gone_back():
            raise self._guard.refusal(_("{path} was overwritten", path=self.path))

    def _require_sound(self) -> None:
        """Refuse if the file fails SQLite's integrity check.

        The check uses a new connection, since the others have the former file's pages in memory.
        """
        with closing(self._connect()) as fresh:
            if fresh.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise self._guard.refusal(_("{path} was overwritten", path=self.path))

    def now_ms(self, connection: Connection) -> int:
        return clock.now_ms()

    def announce(self, connection: Connection) -> None:
        """Only count the commit, for `FileGuard`. Watchers poll, and so need no signal."""
        count_commit(connection.connection)

    def watch(self) -> "_Poller":
        return _Poller(self._connect())

    def allow_long_write(self, connection: Connection) -> None:
        """Do nothing, since SQLite never ends a slow transaction."""

    def renumber(self, connection: Connection, table: Table) -> None:
        """Do nothing, since SQLite continues from the highest id by itself."""

    def copy_to(self, target: Path) -> None:
        with closing(self._connect()) as source, closing(_connect(target)) as copy:
            source.backup(copy)

    def damage(self, connection: Connection) -> list[str]:
        findings = connection.exec_driver_sql("PRAGMA integrity_check").scalars()
        return [finding for finding in findings if finding != "ok"]

    def explain(self, error: Exception) -> Refusal | None:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return Refusal("store-busy", _("The store is busy. Nothing was stored; try again."))
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return Refusal(
                "store-full",
                _(
                    "{path} cannot be written ({error}). Nothing was stored. Free some disk space "
                    "and try again.",
                    path=self.path,
                    error=error,
                ),
            )
        if name.startswith(
            ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")
        ):
            return self._unreadable(str(error))
        return None

    def _unreadable(self, why: str) -> Refusal:
        return Refusal(
            "store-unreadable",
            with_advice(
                _("{path} cannot be used ({why}) and was left as it is.", path=self.path, why=why),
                _("`switchboard doctor` says what the person can do about it."),
            ),
        )

    def close(self) -> None:
        self.engine.dispose()
        self._lock.close()


class _Poller:
    """A watcher that polls SQLite's `data_version`, which another connection's commit changes."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._version: object = None

    def wait(self, *, lively: bool) -> bool:
        for _poll in range(_POLLS_PER_WAIT):
            from_thread.check_cancelled()
            time.sleep(_LIVELY_POLL_SECONDS if lively else _POLL_SECONDS)
            version = self._connection.execute("PRAGMA data_version").fetchone()
            if version != self._version:
                self._version = version
                return True
        return False

    def close(self) -> None:
        self._connection.close()
