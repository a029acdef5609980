"""A PostgreSQL store of every released format is upgraded in place, with its data.

Restoring a backup does not show this, since the backup is upgraded while it is still SQLite.
"""

import json
from contextlib import closing

import pytest
from sqlalchemy import select

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import Store, transfer
from dsh_switchboard.store.engine import FILE_NAME, dialect_for
from dsh_switchboard.store.tables import metadata
from tests.promises.test_format import FIXTURES, load, with_only_the_ends_in_ci
from tests.support.old_formats import copy_in_its_own_format

OLDER_FORMATS = with_only_the_ends_in_ci(FIXTURES[:-1])


def rows_after_upgrade(dialect, backups):
    Store(dialect).upgrade(backups)
    with dialect.reading() as connection:
        return {
            table.name: sorted(
                json.dumps(dict(row), sort_keys=True, default=repr)
                for row in connection.execute(select(table)).mappings()
            )
            for table in transfer.lasting(metadata)
        }


@pytest.mark.parametrize("fixture", OLDER_FORMATS, ids=lambda path: path.stem)
def test_the_upgrade_gives_the_same_rows_as_on_sqlite(fixture, tmp_path, postgres_url):
    load(fixture, tmp_path / FILE_NAME)
    with (
        closing(dialect_for(Settings(home=tmp_path))) as file,
        closing(dialect_for(Settings(home=tmp_path, db=postgres_url))) as server,
    ):
        copy_in_its_own_format(file, server)

        upgraded = rows_after_upgrade(server, tmp_path / "backups")

        assert len(list(tmp_path.glob(f"backups/{fixture.stem}-*.db"))) == 1
        assert upgraded == rows_after_upgrade(file, tmp_path)
