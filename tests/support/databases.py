"""The databases under the `world` fixture: SQLite, a real PostgreSQL, and that behind PgBouncer."""

import uuid
from contextlib import closing, contextmanager, nullcontext

import pytest

from benchmarks.postgres import PostgresServer, find_postgres
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import Store
from dsh_switchboard.store.engine import dialect_for
from tests.support.memory import MEMORY_FOLDER

_POOLED = "postgres-pooled"
# CI runs all of these on PostgreSQL, since they cover where the two databases differ most: locks,
# order, clocks, migrations and odd text. Of each other file it runs the first test there.
_WHOLLY_ON_POSTGRES = (
    "tests/admin/test_backup.py",
    "tests/features/test_mail.py",
    "tests/fuzz/",
    "tests/promises/",
    "tests/services/test_presence.py",
    "tests/services/test_routing.py",
    "tests/store/",
)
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
    with PostgresServer(durable=False, parent=MEMORY_FOLDER) as server:
        server.sql("CREATE DATABASE empty_store")
        _migrate(tmp_path_factory.mktemp("empty"), server.url_of("empty_store"))
        yield server


@contextmanager
def _postgres_store(server):
    name = f"test_{uuid.uuid4().hex}"
    server.sql(f"CREATE DATABASE {name} TEMPLATE empty_store")
    try:
        yield server.url_of(name)
    finally:
        server.sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty store, for a test of what only PostgreSQL does."""
    with _postgres_store(postgres) as url:
        yield url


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
def new_database(request):
    """`with new_database() as url` gives the `db` setting of an empty store.

    The setting is None for SQLite, whose file lies in the home.
    """

    @contextmanager
    def create():
        with _postgres_store(server) as url:
            yield pooled(url) if pooled else url

    if request.param == "sqlite":
        return nullcontext
    server = request.getfixturevalue("postgres")
    pooled = request.getfixturevalue("through_pgbouncer") if request.param == _POOLED else None
    return create


@pytest.fixture
def database_url(new_database):
    """The `db` setting for one test's empty store. None is the SQLite file in its home."""
    with new_database() as url:
        yield url


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="run every test that can use PostgreSQL, on it"
    )
    parser.addoption("--all-databases", action="store_true", help="run every test on each database")


def _database_of(item):
    """Return which of `new_database`'s kinds a test runs on, or None if it takes no such store."""
    return item.callspec.params.get("new_database") if hasattr(item, "callspec") else None


def _suits_its_database(item):
    return _database_of(item) in (None, "sqlite") or not item.get_closest_marker("sqlite_only")


def _runs_in_postgres_target(item):
    database = _database_of(item)
    if database == _POOLED:
        return item.nodeid.startswith(_ALSO_POOLED)
    return database == "postgres" or "postgres" in item.fixturenames


def _usual_selection(items):
    """Yield every test on SQLite, and those on PostgreSQL that CI has time for."""
    sampled_files = set()
    for item in items:
        database = _database_of(item)
        if database != "sqlite" and item.get_closest_marker("slow_on_server"):
            is_wanted = False
        elif database == _POOLED:
            is_wanted = item.nodeid.startswith(_ALSO_POOLED)
        elif database != "postgres" or item.nodeid.startswith(_WHOLLY_ON_POSTGRES):
            is_wanted = True
        else:
            is_wanted = item.path not in sampled_files
            sampled_files.add(item.path)
        if is_wanted:
            yield item


def pytest_collection_modifyitems(config, items):
    items[:] = filter(_suits_its_database, items)
    if config.getoption("--postgres"):
        items[:] = filter(_runs_in_postgres_target, items)
    elif not config.getoption("--all-databases"):
        items[:] = _usual_selection(items)
