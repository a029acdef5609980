"""A store of every released format opens whole, and the migrations match the tables."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import autogenerate
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import open_store, transfer, versions
from dsh_switchboard.store.tables import metadata

FIXTURES = sorted(Path(__file__).parent.glob("format-*.sql"))


def with_only_the_ends_in_ci(fixtures):
    """Leave all formats but the oldest and the newest to `make test-postgres`, on PostgreSQL."""
    oldest, *between, newest = fixtures
    slow = [pytest.param(each, marks=pytest.mark.slow_on_server) for each in between]
    return [oldest, *slow, newest]


def load(fixture, path):
    """Returns how many rows each table has."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(fixture.read_text(encoding="utf-8"))
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {n: database.execute(f"SELECT count(*) FROM {n}").fetchone()[0] for (n,) in names}


def test_the_current_format_is_the_last_migration_and_has_a_fixture():
    assert ScriptDirectory(str(versions.MIGRATIONS)).get_current_head() == versions.CURRENT
    assert FIXTURES[-1].stem == f"format-{versions.CURRENT}"


async def test_the_migrations_build_the_tables_that_the_code_expects(world):
    def differences(tx):
        context = MigrationContext.configure(tx.connection, opts={"version_table": versions.TABLE})
        return autogenerate.compare_metadata(context, metadata)

    assert await world.store.read(differences) == []


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
async def test_a_released_store_opens_with_every_row(fixture, tmp_path):
    before = load(fixture, tmp_path / "switchboard.db")
    if fixture.stem < "format-0007":
        before["lesson_terms"] += 2  # The index gains the terms #project and #project=shop.
    if "usage_totals" in before:
        before["usage_totals"] += before.get("team_usage", 0)  # These have joined the ledger.

    with closing(await open_store(Settings(home=tmp_path))) as store:
        for table in transfer.lasting(metadata):
            count = await store.read(lambda tx, t=table: transfer.count_rows(tx.connection, [t]))
            assert count == before.get(table.name, count)
    assert all(before[table.name] for table in transfer.lasting(metadata) if table.name in before)


@pytest.mark.parametrize("fixture", with_only_the_ends_in_ci(FIXTURES), ids=lambda path: path.stem)
def test_a_released_store_still_means_the_same_on_either_database(fixture, cli, tmp_path):
    load(fixture, tmp_path / "old.db")

    cli.ok("db", "restore", tmp_path / "old.db")

    status = {(row["kind"], row["id"]): row for row in cli.json("status")}
    (team,) = [row for (kind, _), row in status.items() if kind == "team"]
    assert [(task["status"], task["dependencies"]) for task in team["tasks"]] == [
        ("completed", []),
        ("claimed", ["t1"]),
    ]
    assert (team["tokens"]["spent"], team["tokens"]["budget"]) == (120, 5000)
    assert status["domain", "shop:文档"]["state"] == "halted"
    assert [row["text"] for row in cli.json("mail", "文档", "--unread")] == ["Held ✅"]
    assert [(row["id"], row["version"]) for row in cli.json("lessons", "list", "超时")] == [
        ("P-001", 2)
    ]
    assert [row["status"] for row in cli.json("approvals", "--all")] == ["allowed"]


async def test_an_upgrade_backs_the_store_up_first(tmp_path, monkeypatch):
    load(FIXTURES[0], tmp_path / "switchboard.db")
    migrations = shutil.copytree(versions.MIGRATIONS, tmp_path / "migrations")
    (migrations / "versions" / "later.py").write_text(
        f"revision, down_revision = '9000', '{versions.CURRENT}'\n"
        "def upgrade():\n    from alembic import op\n    op.drop_table('wakes')\n"
    )
    monkeypatch.setattr(versions, "MIGRATIONS", migrations)
    monkeypatch.setattr(versions, "CURRENT", "9000")

    with closing(await open_store(Settings(home=tmp_path))) as store:
        assert await store.read(lambda tx: versions.of(tx.connection)) == "9000"

    (backup,) = tmp_path.glob("backups/format-0001-*.db")
    with closing(sqlite3.connect(backup)) as old:
        assert old.execute("SELECT count(*) FROM wakes").fetchone() == (1,)
