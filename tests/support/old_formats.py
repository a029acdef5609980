"""Filling a database with a store of an earlier format, so that its upgrade can be tested there."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import MetaData

from dsh_switchboard.store import transfer, versions
from dsh_switchboard.store.sqlite import Sqlite
from dsh_switchboard.store.tables import metadata

PROMISES = Path(__file__).parents[1] / "promises"


def copy_in_its_own_format(file, dialect):
    """Replace all that a database holds with an SQLite store, without upgrading that."""
    with file.reading() as source, dialect.writing() as target:
        metadata.drop_all(target)  # The PostgreSQL fixture comes in the newest format.
        target.exec_driver_sql(f"DROP TABLE IF EXISTS {versions.TABLE}")
        versions.migrate(target, versions.of(source))
        tables = MetaData()
        tables.reflect(source)
        for table in tables.sorted_tables:
            for column in table.columns:
                if hasattr(column.type, "none_as_null"):
                    column.type.none_as_null = True
        transfer.copy_rows(source, target, dialect, transfer.lasting(tables))


def fill_with_old_format(dialect, version, more_rows, scratch):
    dump = (PROMISES / f"format-{version}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(scratch)) as database:
        database.executescript(dump + more_rows)
    with closing(Sqlite(scratch)) as file:
        copy_in_its_own_format(file, dialect)
