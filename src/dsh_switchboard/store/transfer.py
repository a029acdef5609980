"""Copies a whole store: to make a backup, to restore one, or to move to PostgreSQL."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, Table, func, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.store import versions
from dsh_switchboard.store.dialect import Dialect
from dsh_switchboard.store.sqlite import Sqlite

Progress = Callable[[int], object]
"""A callback that is told how many more rows have been copied."""

# These tables are not copied. They hold the format's version, and what running processes say to
# each other, which means nothing in another store.
_TRANSIENT = ("changes", "host_requests", "journals", "processes", versions.TABLE)
_ROWS_PER_BATCH = 500


def lasting(metadata: MetaData) -> list[Table]:
    """Return the tables that a copy includes, each after those that it refers to."""
    return [table for table in metadata.sorted_tables if table.name not in _TRANSIENT]


def count_rows(connection: Connection, tables: Sequence[Table]) -> int:
    return sum(connection.execute(select(func.count()).select_from(t)).scalar_one() for t in tables)


def _batches(connection: Connection, table: Table) -> Any:
    rows = connection.execute(select(table), execution_options={"yield_per": _ROWS_PER_BATCH})
    return rows.mappings().partitions(_ROWS_PER_BATCH)


def _checksum(batch: Sequence[Any]) -> int:
    """Return a sum of the rows' hashes, which does not depend on the order of the rows."""
    return sum(int.from_bytes(hashlib.sha256(repr(dict(row)).encode()).digest()) for row in batch)


def copy_rows(
    source: Connection,
    target: Connection,
    dialect: Dialect,
    tables: Sequence[Table],
    progress: Progress = lambda _rows: None,
) -> None:
    """Fill the target's empty tables, and read each back to verify it."""
    dialect.allow_long_write(target)
    for table in tables:
        expected = 0
        for batch in _batches(source, table):
            target.execute(table.insert(), [dict(row) for row in batch])
            expected += _checksum(batch)
            progress(len(batch))
        if sum(map(_checksum, _batches(target, table))) != expected:
            raise Refusal(
                "copy-failed",
                _("The copy of {table} differs. Nothing was changed.", table=table.name),
            )
        dialect.renumber(target, table)


def back_up(dialect: Dialect, target: Path) -> None:
    """Write one snapshot of the store, in whatever format it has, as a SQLite file."""
    draft = target.with_name(target.name + ".part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        if isinstance(dialect, Sqlite):
            dialect.copy_to(draft)
        else:
            _export(dialect, draft)
        draft.replace(target)
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be written: {why}.", path=target, why=error.strerror)
        ) from error
    finally:
        # SQLite and the write lock leave files beside the draft, such as `NAME.part.lock`.
        for leftover in draft.parent.glob("*.part*"):
            if leftover.name.startswith(draft.name):
                leftover.unlink()


def _export(dialect: Dialect, path: Path) -> None:
    """Copy a PostgreSQL store into a new SQLite file of the same format."""
    with closing(Sqlite(path)) as file, dialect.reading() as source, file.writing() as target:
        versions.migrate(target, str(versions.of(source)))
        tables = MetaData()
        tables.reflect(target)
        # Without this, a reflected JSON column would store SQL's NULL as JSON's null.
        for table in tables.sorted_tables:
            for column in table.columns:
                if hasattr(column.type, "none_as_null"):
                    column.type.none_as_null = True
        copy_rows(source, target, file, lasting(tables))
