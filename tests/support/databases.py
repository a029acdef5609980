"""The databases under the `world` fixture: each test runs on SQLite and on a real PostgreSQL."""

import uuid
from contextlib import closing

import pytest

from benchmarks.postgres import PostgresServer, find_postgres
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import Store
from dsh_switchboard.store.engine import dialect_for

_POOLED = "postgres-pooled"
# These also run through PgBouncer. With --all-pooled, every test of both databases does.
_ALSO_POOLED = (
    "tests/admin/test_backup.py::test_a_backup_taken",
    "tests/features/test_mailbox.py",
    "tests/services/test_routing.py",
    "tests/store/",
)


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


@pytest.fixture(params=["sqlite", "postgres", _POOLED])
def database_url(request):
    """The `db` setting for one test's empty store. None is the SQLite file in its home."""
    if request.param == "sqlite":
        return None
    url = request.getfixturevalue("postgres_url")
    return request.getfixturevalue("through_pgbouncer")(url) if request.param == _POOLED else url


def pytest_addoption(parser):
    parser.addoption("--all-pooled", action="store_true", help="also run all through PgBouncer")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        database = getattr(item, "callspec", None) and item.callspec.params.get("database_url")
        return database != _POOLED or item.nodeid.startswith(_ALSO_POOLED)

    if not config.getoption("--all-pooled"):
        items[:] = filter(is_wanted, items)
