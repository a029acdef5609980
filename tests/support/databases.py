"""The databases under the `world` fixture: SQLite, a real PostgreSQL, and that behind PgBouncer."""

import uuid
from collections import defaultdict
from contextlib import closing

import pytest

from benchmarks.postgres import PostgresServer, find_postgres
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import Store
from dsh_switchboard.store.engine import dialect_for

_POOLED = "postgres-pooled"
# Where the two databases differ most: locks, order, migrations and odd text.
_WHOLLY_ON_POSTGRES = (
    "tests/admin/test_backup.py",
    "tests/features/test_mail.py",
    "tests/features/test_money.py",
    "tests/fuzz/",
    "tests/promises/",
    "tests/services/",
    "tests/store/",
)
_OTHERS_ON_POSTGRES = 3
"""How many of each other file's tests."""
# These also run through PgBouncer.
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
    parser.addoption("--all-databases", action="store_true", help="run every test on each database")


def pytest_collection_modifyitems(config, items):
    """Every test on every database would take CI past its half hour."""
    on_postgres = defaultdict(set)

    def is_wanted(item):
        database = getattr(item, "callspec", None) and item.callspec.params.get("database_url")
        if database == _POOLED:
            return item.nodeid.startswith(_ALSO_POOLED)
        if database != "postgres" or item.nodeid.startswith(_WHOLLY_ON_POSTGRES):
            return True
        chosen = on_postgres[item.path]
        if item.originalname in chosen or len(chosen) == _OTHERS_ON_POSTGRES:
            return False
        chosen.add(item.originalname)
        return True

    if not config.getoption("--all-databases"):
        items[:] = filter(is_wanted, items)
