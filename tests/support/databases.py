"""The databases under the `world` fixture: each test runs on SQLite and on a real PostgreSQL."""

import uuid

import pytest

from benchmarks.postgres import PostgresServer, find_postgres


@pytest.fixture(scope="session")
def postgres():
    """One server for all of a worker's tests. It skips syncs, since nothing here cuts its power."""
    if not find_postgres():
        pytest.skip("PostgreSQL is not installed")
    with PostgresServer(durable=False) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty store of its own. A schema is much quicker to make than a database."""
    name = f"test_{uuid.uuid4().hex}"
    postgres.sql(f"CREATE SCHEMA {name}")
    return f"{postgres.url}?options=-csearch_path%3D{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """The `db` setting for one test's empty store. None is the SQLite file in its home."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None
