"""One transaction, as the functions given to `Store.read` and `Store.write` see it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, RowMapping, Table

from dsh_switchboard.store.dialect import Dialect

Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]]


class Transaction:
    def __init__(self, connection: Connection, dialect: Dialect, machine: str = "") -> None:
        self.connection = connection
        self.machine = machine
        """Where this code runs, and so whose paths it can look at."""
        self.topics: set[str] = set()
        self._dialect = dialect

    @cached_property
    def now(self) -> int:
        """The database's clock in milliseconds, which all machines agree on."""
        return self._dialect.now_ms(self.connection)

    def execute(
        self, statement: Executable, parameters: Parameters | None = None
    ) -> CursorResult[Any]:
        return self.connection.execute(statement, parameters)

    def rows(self, query: Executable, **parameters: object) -> Sequence[RowMapping]:
        return self.execute(query, parameters).mappings().all()

    def upsert(self, table: Table, key: Mapping[str, Any], values: Mapping[str, Any]) -> None:
        """Update or insert. Writers hold one lock, so nothing can come between the two."""
        matches = (table.c[name] == value for name, value in key.items())
        if not self.execute(table.update().where(*matches).values(values)).rowcount:
            self.execute(table.insert(), {**key, **values})

    def damage(self) -> list[str]:
        return self._dialect.damage(self.connection)

    def notify(self, *topics: str) -> None:
        """Wake the subscribers of these topics, in every process, once this commits."""
        self.topics.update(topics)
