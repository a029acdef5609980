"""Queries that are compiled once and then run straight on the `sqlite3` driver.

SQLAlchemy takes several times longer to pass on a one-row query than SQLite takes to answer it,
and inside a write every other process waits that long.
"""

from collections.abc import Mapping

from sqlalchemy import Connection, Dialect

from dsh_switchboard.store.dialect import Query, Rows


class Prepared:
    def __init__(self, query: Query, dialect: Dialect) -> None:
        compiled = query.compile(dialect=dialect)
        self._sql = compiled.string
        self._names = compiled.positiontup or []
        self._columns = [
            (name, column.type.dialect_impl(dialect).result_processor(dialect, None))
            for name, column in query.selected_columns.items()
        ]

    def rows(self, connection: Connection, parameters: Mapping[str, str | int]) -> Rows:
        values = [parameters[name] for name in self._names]
        return [
            {
                name: read(cell) if read else cell
                for (name, read), cell in zip(self._columns, row, strict=True)
            }
            for row in connection.connection.execute(self._sql, values)
        ]
