"""What differs between SQLite and PostgreSQL."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, Engine, Table

from dsh_switchboard.core.errors import Refusal


class Watcher(Protocol):
    def wait(self, *, lively: bool) -> bool:
        """Block a worker thread for a while, and say whether another connection may have written.

        `lively` says that a change is likely soon, and worth some effort to notice at once.
        """

    def close(self) -> None: ...


class Dialect(Protocol):
    engine: Engine
    location: str
    """Where the store is, fit to show: never with a password."""

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one snapshot."""

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that holds the store's one write lock until it has committed."""

    def now_ms(self, connection: Connection) -> int: ...

    def announce(self, connection: Connection) -> None:
        """Tell watchers, at commit, that the change feed has grown."""

    def watch(self) -> Watcher: ...

    def take_time(self, connection: Connection) -> None:
        """Let this write transaction fall silent for long without being taken for frozen."""

    def renumber(self, connection: Connection, table: Table) -> None:
        """Make new rows' numbers follow those that were copied in."""

    def damage(self, connection: Connection) -> list[str]:
        """What the database's own integrity check finds."""

    def explain(self, error: Exception) -> Refusal | None:
        """What a driver's error means to the user, or None when it is a fault in our code."""

    def close(self) -> None: ...
