"""The transaction that `Store.read` and `Store.write` pass to the function they are given."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, RowMapping, Table, bindparam

from dsh_switchboard.store.dialect import Dialect

Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]]


@cache
def _update_by(table: Table, *key: str) -> Executable:
    """Return an update of the row with a key. It is kept, since building it costs the most."""
    return table.update().where(*(table.c[name] == bindparam(f"wanted_{name}") for name in key))


class Transaction:
    def __init__(self, connection: Connection, dialect: Dialect, machine: str = "") -> None:
        self.connection = connection
        self.machine = machine
        """The name of the machine that this code runs on. Only its stored paths can be opened."""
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
        """Update the row with this key, or insert it.

        The write lock keeps the two steps together.
        """
        wanted = {f"wanted_{name}": value for name, value in key.items()}
        if not self.execute(_update_by(table, *key), {**wanted, **values}).rowcount:
            self.execute(table.insert(), {**key, **values})

    def damage(self) -> list[str]:
        """Return the problems that the database's own integrity check finds."""
        return self._dialect.damage(self.connection)

    def notify(self, *topics: str) -> None:
        """Wake the subscribers of these topics, in every process, once this commits."""
        self.topics.update(topics)
