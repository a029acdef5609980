"""The databases under the `world` fixture: each test runs on SQLite and on a real PostgreSQL."""

import uuid
from contextlib import closing

import pytest

from benchmarks.postgres import PostgresServer, find_postgres
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import Store
from dsh_switchboard.store.engine import dialect_for


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """One server for all of a worker's tests. It skips syncs, since nothing here cuts its power."""
    if not find_postgres():
        pytest.skip("PostgreSQL is not installed")
    with PostgresServer(durable=False) as server:
        server.sql("CREATE DATABASE empty_store")
        _migrate(tmp_path_factory.mktemp("empty"), server.url_of("empty_store"))
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty store of its own."""
    name = f"test_{uuid.uuid4().hex}"
    postgres.sql(f"CREATE DATABASE {name} TEMPLATE empty_store")
    yield postgres.url_of(name)
    postgres.sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A SQLite store to copy, which is much quicker than migrating a new one."""
    home = tmp_path_factory.mktemp("empty")
    _migrate(home, None)
    return home / "switchboard.db"


def _migrate(home, url):
    with closing(Store(dialect_for(Settings(home=home, db=url)))) as store:
        store.upgrade(home)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """The `db` setting for one test's empty store. None is the SQLite file in its home."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None
