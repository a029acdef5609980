"""What differs between SQLite and PostgreSQL."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection, Engine

from dsh_switchboard.core.errors import Refusal


class Watcher(Protocol):
    def wait(self) -> bool:
        """Block briefly, and say whether another connection may have written meanwhile."""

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

    def back_up(self, target: Path) -> None:
        """Write a consistent copy, as a SQLite file."""

    def damage(self, connection: Connection) -> list[str]:
        """What the database's own integrity check finds."""

    def explain(self, error: Exception) -> Refusal | None:
        """What a driver's error means to the user, or None when it is a fault in our code."""

    def close(self) -> None: ...
