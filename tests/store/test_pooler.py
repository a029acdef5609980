"""PostgreSQL behind a pooler, where a transaction may get any of the server's connections."""

from contextlib import ExitStack, closing

import anyio
import psycopg
import pytest
from sqlalchemy import text

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services import audit
from dsh_switchboard.store import open_store


@pytest.fixture
def url(postgres_url, through_pgbouncer):
    pooled = through_pgbouncer(postgres_url)
    with ExitStack() as open_at_once:  # So that the pool has several to hand out.
        for _ in range(3):
            open_at_once.enter_context(psycopg.connect(pooled)).execute("SELECT 1")
    return pooled


@pytest.fixture
async def store(tmp_path, url):
    with closing(await open_store(Settings(home=tmp_path, db=url))) as opened:
        yield opened


async def test_a_statement_can_be_repeated_and_nothing_is_left_on_the_server(store, url):
    for number in range(20):
        await store.write(audit.record, "me", "counted", str(number))
        assert len(await store.read(audit.recent, 99)) == number + 1

    left = "SELECT count(*), current_setting('lock_timeout') FROM pg_prepared_statements"
    with psycopg.connect(url, autocommit=True) as other:
        assert {other.execute(left).fetchone() for _ in range(4)} == {(0, "0")}


async def test_every_transaction_has_its_limits(store):
    def limit(tx):
        return tx.execute(text("SHOW lock_timeout")).scalar()

    assert {await run(limit) for run in (store.read, store.write) * 4} == {"10s"}


async def test_another_process_hears_of_a_change_and_nobody_listens(store, tmp_path, url):
    with (
        closing(await open_store(Settings(home=tmp_path, db=url))) as other,
        other.feed.subscribe("news") as news,
    ):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(other.follow)
            for _ in range(3):
                await store.write(lambda tx: tx.notify("news"))
                assert await news.wait(60) == {"news"}
            tasks.cancel_scope.cancel()

    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as last:
        assert not any(last.execute("SELECT pg_listening_channels()").fetchall() for _ in range(6))


async def test_a_direct_connection_still_prepares_its_statements(tmp_path, postgres_url):
    def prepared(tx):
        return tx.execute(text("SELECT count(*) FROM pg_prepared_statements")).scalar()

    with closing(await open_store(Settings(home=tmp_path, db=postgres_url))) as store:
        assert max([await store.read(prepared) for _ in range(10)]) > 0
