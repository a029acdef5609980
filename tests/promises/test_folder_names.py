"""Pauses and domains that were named after a folder mean the same after the upgrade.

None of the folders exists, and one is on another machine.
"""

from contextlib import closing

import pytest
from sqlalchemy import MetaData

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.entrypoints.board.query import Query
from dsh_switchboard.entrypoints.board.views.home import home
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.money import caps, turn_caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import open_store, versions
from dsh_switchboard.store.engine import dialect_for
from dsh_switchboard.store.tables.mail import messages
from dsh_switchboard.store.tables.sessions import sessions


def session(id_, cwd, project, machine="here"):
    flags = dict.fromkeys(("running", "archived", "gone"), False)
    usual = {"role": "session", "search_text": id_, "created_at": 1, "active_at": 1}
    return "sessions", usual | flags | {
        "id": id_,
        "cwd": cwd,
        "project": project,
        "machine": machine,
    }


def halt(scope, key, by_folder=False):
    usual = {"halted_by": "person", "halted_at": 5, "paused_by": "person", "paused_at": 5}
    return "pauses", usual | {"scope": scope, "key": key, "by_folder": by_folder}


def domain(key, owner, **more):
    project, name = key.split(":")
    return "domains", {
        "key": key,
        "project": project,
        "name": name,
        "owner": owner,
        "since": 1,
    } | more


@pytest.fixture
def upgraded(tmp_path, database_url):
    async def open_with(*rows):
        settings = Settings(home=tmp_path, db=database_url)
        with closing(dialect_for(settings)) as dialect, dialect.writing() as connection:
            (current := MetaData()).reflect(connection)
            current.drop_all(connection)  # A test's PostgreSQL database starts in today's format.
            versions.migrate(connection, "0010")
            (old := MetaData()).reflect(connection)
            for table, row in rows:
                connection.execute(old.tables[table].insert(), row)
        return closing(await open_store(settings))

    return open_with


def held(tx):
    everyone = roster.search(tx, 100)[0]
    return {each.id for each in everyone if Holds(tx).on(each)}


async def test_a_halt_of_a_folder_holds_the_same_sessions_until_one_resume(upgraded):
    with await upgraded(
        session("inside", "/gone/shop/Server", "shop"),
        session("far", "C:\\blog\\server", "blog", machine="laptop"),
        session("root", "/gone/shop", "shop"),
        session("api", "/gone/home/api", "api"),
        session("namesake", "/gone/work/api", "work-api"),
        halt("project", "server", by_folder=True),
        halt("project", "api"),
    ) as store:
        later = session("later", "/gone/shop/Server", "shop")[1]
        await store.write(lambda tx: tx.execute(sessions.insert(), later))
        assert await store.read(held) == {"inside", "far", "later", "api"}
        on_the_board = (await store.read(home, Query({})))["waiting"].items
        assert [each.subject.key for each in on_the_board] == ["api", "server"]

        await store.write(pauses.remove, "project", "server")

        assert await store.read(held) == {"api"}


async def test_a_halt_outlasts_the_day_when_its_folder_turns_out_to_be_in_a_repository(upgraded):
    rows = session("inside", "/gone/shop/server", "server"), halt("project", "server", True)
    with await upgraded(*rows) as store:
        await store.write(lambda tx: tx.execute(sessions.update().values(project="shop")))

        assert await store.read(held) == {"inside"}


async def test_a_domain_joins_its_owners_project_with_its_halt_cap_and_mail(upgraded):
    cap = {"scope": "domain", "key": "server:api", "name": "server:api", "unit": "tokens"}
    cap |= {"limit": 9, "since": 1, "tokens": 4, "nanos": 0, "bound": []}
    mail = {"id": "m", "sender": "root", "recipient": "inside", "domain": "server:api"}
    mail |= {
        "channel": "domain",
        "mode": "steer",
        "status": "pending",
        "delay": "pause",
        "body": "Hi",
    }
    mail |= {"wakes": True, "resumes": False, "passes_pause": False}
    mail |= {"created_at": 1, "changed_at": 1, "caps": ["domain:server:api", "global:*"]}
    with await upgraded(
        session("inside", "/gone/shop/server", "shop", machine="laptop"),
        session("root", "/gone/shop", "shop"),
        domain("server:api", "inside"),
        domain("server:v2", "inside", inside=["server:api"]),
        domain("shop:api", None, released_at=2),
        halt("domain", "server:api"),
        ("caps", cap),
        ("messages", mail),
        ("turn_caps", {"session": "root", "caps": ["domain:server:api"]}),
    ) as store:
        domains = await store.read(ownership.everything)
        message = await store.read(lambda tx: tx.execute(messages.select()).one())

        assert [(each.key, each.project, each.owner, each.inside) for each in domains] == [
            ("shop:api", "shop", "inside", None),
            ("shop:v2", "shop", "inside", ["shop:api"]),
        ]
        assert await store.read(held) == {"inside"}
        assert (await store.read(caps.find, "domain", "shop:api")).spent == 4
        assert (message.domain, message.caps) == ("shop:api", ["domain:shop:api", "global:*"])
        assert await store.read(turn_caps.of, "root") == ["domain:shop:api"]


async def test_a_domain_keeps_its_key_if_the_new_one_would_mean_something_else(upgraded):
    owners = {
        "api:of-a-real-project": "namesake",
        "other:not-its-owners-folder": "inside",
        "server:of-an-unknown-owner": "nobody",
        "server:paused": "inside",
        "server:taken": "inside",
        "shop:taken": "api",
    }
    with await upgraded(
        session("inside", "/gone/shop/server", "shop"),
        session("api", "/gone/home/api", "api"),
        session("namesake", "/gone/work/api", "work-api"),
        halt("domain", "shop:paused"),
        *(domain(key, owner) for key, owner in owners.items()),
    ) as store:
        assert {each.key: each.owner for each in await store.read(ownership.everything)} == owners
