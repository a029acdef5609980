"""The interface that hides the differences between SQLite and PostgreSQL."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, Engine, Table

from dsh_switchboard.core.errors import Refusal


class Watcher(Protocol):
    """A connection that waits for other processes' commits."""

    def wait(self, *, lively: bool) -> bool:
        """Block a worker thread for a while, and say whether another connection may have written.

        `lively` says that a change is likely soon, so a watcher that polls should poll faster.
        """

    def close(self) -> None: ...


class Dialect(Protocol):
    """One open database, of either kind."""

    engine: Engine
    location: str
    """Where the store is, for messages. It never includes a password."""

    def reading(self) -> AbstractContextManager[Connection]:
        """Open a transaction that sees one snapshot."""

    def writing(self) -> AbstractContextManager[Connection]:
        """Open a transaction that holds the store's one write lock until it has committed."""

    def now_ms(self, connection: Connection) -> int: ...

    def announce(self, connection: Connection) -> None:
        """Have the commit of this transaction tell watchers that the `changes` table has grown."""

    def watch(self) -> Watcher: ...

    def allow_long_write(self, connection: Connection) -> None:
        """Exempt this write transaction from the timeout that ends those of frozen processes."""

    def renumber(self, connection: Connection, table: Table) -> None:
        """Make a table's automatic ids continue after those of the rows that were copied in."""

    def damage(self, connection: Connection) -> list[str]:
        """Return the problems that the database's own integrity check finds."""

    def explain(self, error: Exception) -> Refusal | None:
        """Return a refusal that explains a driver's error, or None if it is a bug in our code."""

    def close(self) -> None: ...
