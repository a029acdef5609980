"""A store that is full, damaged, foreign or newer."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from filelock import lock_descriptor
from sqlalchemy import event, text

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import engine, lock, open_store
from tests.support.world import open_world


async def test_a_full_disk_refuses_the_send_and_loses_nothing(tmp_path):
    async with open_world(tmp_path) as world:
        a, b = await world.session(), await world.session()
        await a.call("session_send", targetSessionId=b.id, text="before")
        pages = 1  # SQLite takes this to mean no larger than now.

        @event.listens_for(world.store.dialect.engine, "checkout")
        def limit(connection, *_):
            connection.execute(f"PRAGMA max_page_count={pages}")

        refused = await a.call("session_send", targetSessionId=b.id, text="x" * 60_000)
        pages = 10**6
        await a.call("session_send", targetSessionId=b.id, text="after")

        assert refused["reason"] == "store-full"
        assert [text.split("\n")[1] for text in b.inbox] == ["before", "after"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot delete a file that is open")
@pytest.mark.parametrize("suffix", ["", "-wal"])
async def test_a_file_that_is_deleted_in_use_refuses_the_send(tmp_path, suffix):
    async with open_world(tmp_path) as world:
        a, b = await world.session(), await world.session()
        (world.home / f"switchboard.db{suffix}").unlink()

        refused = await a.call("session_send", targetSessionId=b.id, text="x")

        assert (refused["reason"], "was deleted" in refused["error"]) == ("store-unreadable", True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot delete a file that is open")
async def test_a_new_connection_does_not_put_an_empty_file_in_a_deleted_ones_place(tmp_path):
    with closing(await open_store(Settings(home=tmp_path))) as store:
        with store.dialect.reading():  # Takes the pool's only connection.
            store.dialect.path.unlink()

            with pytest.raises(Refusal, match="was deleted"):
                await store.read(lambda _: None)

        assert not store.dialect.path.exists()


async def test_a_file_that_is_overwritten_in_place_refuses_the_send(tmp_path):
    async with open_world(tmp_path) as world:
        a, b = await world.session(), await world.session()
        path = world.home / "switchboard.db"
        with closing(sqlite3.connect(path)) as other:
            other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert (await a.call("session_send", targetSessionId=b.id, text="sound"))["ok"]
        await world.settle()

        # By another process, since closing the file in this one would drop SQLite's locks.
        subprocess.run([sys.executable, "-c", f"open({str(path)!r}, 'w').write('x' * 9999)"])

        refused = await a.call("session_send", targetSessionId=b.id, text="x")
        assert refused["reason"] == "store-unreadable"


async def test_a_checkpoint_that_a_reader_cuts_short_is_no_overwrite(tmp_path, monkeypatch):
    """It copies only some pages, so that the file alone is a mix of old and new."""
    monkeypatch.setattr(engine, "_CHANGES_KEPT", 20)
    chance = random.Random(2)

    def change(tx):
        tx.notify("x" * 900)
        if chance.random() < 0.2:
            engine.trim_changes(tx)  # So that pages are freed and used again.

    async def write_some():
        for _ in range(chance.randint(1, 9)):
            await store.write(change)

    with (
        closing(await open_store(Settings(home=tmp_path))) as store,
        closing(sqlite3.connect(store.dialect.path)) as other,
    ):
        for _ in range(40):
            await write_some()
            with store.dialect.reading() as reader:
                seen = reader.execute(text("SELECT max(id) FROM changes")).scalar()
                await write_some()
                _, in_log, copied = other.execute("PRAGMA wal_checkpoint").fetchone()

            assert copied < in_log and await store.read(engine.newest_change) > seen


async def test_a_damaged_or_foreign_file_is_left_as_it_is(tmp_path):
    path = tmp_path / "switchboard.db"
    with closing(sqlite3.connect(path)) as foreign:
        foreign.execute("CREATE TABLE photos (id)")

    for content in (path.read_bytes(), b"not a database" * 500):
        path.write_bytes(content)
        with pytest.raises(Refusal, match="left as it is"):
            await open_store(Settings(home=tmp_path))
        assert path.read_bytes() == content


async def test_a_process_older_than_the_store_refuses_to_write(world, cli):
    a, b = await world.session(), await world.session()
    newer = text("UPDATE switchboard_version SET version_num = '9999'")
    await world.store.write(lambda tx: tx.execute(newer))

    refused = await a.call("session_send", targetSessionId=b.id, text="x")

    assert (refused["reason"], "restart" in refused["error"]) == ("store-too-new", True)
    assert len(cli.run("status").stderr.splitlines()) == 1


def test_a_lock_that_is_never_freed_is_a_refusal_and_no_lasting_harm(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.05)
    frozen, waiter = lock.FairLock(tmp_path / "db"), lock.FairLock(tmp_path / "db")

    for descriptor in (frozen._lock, frozen._turnstile):
        lock_descriptor(descriptor)
        with pytest.raises(Refusal, match="has held the store"), waiter.held():
            pass
    frozen.close()

    monkeypatch.undo()
    with waiter.held(), (tmp_path / "db.lock").open() as other:
        assert not lock_descriptor(other.fileno(), blocking=False)
