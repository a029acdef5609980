"""What only PostgreSQL has: addresses, a server's lock, and moving in."""

import socket
import subprocess
import sys
import threading
from contextlib import closing

import anyio
import pytest
from anyio import to_thread

from benchmarks.postgres import PASSWORD
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services import audit
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.store import open_store
from dsh_switchboard.store import postgres as dialect
from tests.support.cli import Cli
from tests.support.fuzzing import ODD_TEXTS
from tests.support.teams import task
from tests.support.world import open_world

RUN = ("dsh_switchboard", None, "__main__")


@pytest.fixture
def database_url():
    """`cli` stays on the SQLite file, unless a test points it elsewhere."""


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("postgresql://", "mysql://"), "must look like"),
        ((PASSWORD, f"a@{PASSWORD}"), "%40"),
        ((PASSWORD, f"{PASSWORD}x"), "password authentication failed"),
        (("/postgres", "/nowhere"), "does not exist"),
    ],
)
def test_a_wrong_url_is_one_clear_line_without_the_password(cli, postgres, change, named):
    url = change[1].join(postgres.url.rsplit(change[0], 1))

    done = Cli(cli.environment | {"DSH_SWITCHBOARD_DB": url}).run("status")

    (line,) = done.stderr.splitlines()
    assert (done.returncode, named in line, PASSWORD in line) == (1, True, False)


@pytest.mark.parametrize(("module", "command"), [("psycopg", "status"), ("mcp", "mcp")])
def test_a_missing_extra_is_one_clear_line(cli, postgres, module, command):
    program = f"import runpy, sys; sys.modules['{module}'] = None; runpy.run_module(*{RUN})"
    environment = cli.environment | {"DSH_SWITCHBOARD_DB": postgres.url}

    done = subprocess.run(
        [sys.executable, "-c", program, command], env=environment, capture_output=True
    )

    (line,) = done.stderr.splitlines()
    assert b"install dsh-switchboard[" in line


async def test_a_frozen_holder_of_the_lock_is_cut_off_and_stores_nothing(tmp_path, postgres_url):
    frozen, other = [await open_store(Settings(home=tmp_path, db=postgres_url)) for _ in range(2)]
    holding, thaw = threading.Event(), threading.Event()

    def freeze(tx):
        audit.record(tx, "frozen", "lost", "")
        holding.set()
        thaw.wait(3 * dialect.LOCK_SECONDS)
        audit.record(tx, "frozen", "lost", "")

    async def be_frozen():
        with pytest.raises(Refusal, match="Nothing was stored"):
            await frozen.write(freeze)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(be_frozen)
        await to_thread.run_sync(holding.wait)
        await other.write(audit.record, "other", "kept", "")
        thaw.set()

    assert [entry.action for entry in await frozen.read(audit.recent, 9)] == ["kept"]
    for store in (frozen, other):
        store.close()


async def test_a_store_is_copied_once_nothing_uses_it_and_works_on(cli, tmp_path, postgres):
    postgres.sql("CREATE DATABASE moved_in")
    url = postgres.url_of("moved_in")
    moving = Cli(cli.environment | {"DSH_SWITCHBOARD_DB": url})
    async with open_world(tmp_path) as world:
        a, b = await world.session(), await world.session(domain="shop:文档")
        await a.call("team_create", name="T", tasks=[task(), task(None, "t1")])
        await b.unload()
        await a.call("session_send", targetSessionId=b.id, text="Before the move")
        assert "Stop dsh" in moving.run("db", "copy").stderr

    assert "verified" in moving.ok("db", "copy")

    assert "already holds data" in moving.run("db", "copy").stderr
    assert moving.json("status") == cli.json("status")
    moving.ok("send", b.id, "After")
    assert [row["text"] for row in moving.json("mail")] == ["After", "Before the move"]


@pytest.mark.parametrize(
    "place", ["{dead},{live}/{name}", "/{name}?host=127.0.0.1&host=127.0.0.1&port={ports}"]
)
async def test_a_url_may_name_several_hosts(tmp_path, postgres, postgres_url, place):
    login, _, name = postgres_url.replace(f"127.0.0.1:{postgres.port}", "").rpartition("/")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        ports = [refusing.getsockname()[1], postgres.port]
        dead, live = (f"127.0.0.1:{port}" for port in ports)
        url = login + place.format(dead=dead, live=live, name=name, ports="{},{}".format(*ports))

        with closing(await open_store(Settings(home=tmp_path, db=url))) as store:
            await store.write(audit.record, "me", "kept", "")

    assert store.dialect.location == url.replace(PASSWORD, "***").partition("?")[0]


async def test_of_several_hosts_a_read_only_one_is_passed_over(tmp_path, postgres, postgres_url):
    postgres.sql(
        f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET default_transaction_read_only = on"
    )
    host = f"127.0.0.1:{postgres.port}"

    with pytest.raises(Refusal, match="read-only") as refused:
        await open_store(Settings(home=tmp_path, db=postgres_url.replace(host, f"{host},{host}")))

    assert refused.value.reason == "store-unavailable"


@pytest.mark.parametrize(
    ("name", "reason"),
    [(ODD_TEXTS[-1], "too-large"), ("\0", "invalid-argument")],
    ids=["long", "nul"],
)
async def test_a_name_that_cannot_be_stored_is_not_an_outage(tmp_path, postgres_url, name, reason):
    async with open_world(tmp_path, postgres_url) as world:
        with pytest.raises(Refusal) as refused:
            await world.store.write(ownership.set_owner, f"{name}:a", "me", None, None)

    assert refused.value.reason == reason
