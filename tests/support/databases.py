"""The database under the `world` fixture."""

import pytest


@pytest.fixture
def database_url():
    """The `db` setting for one test's empty store. None is the SQLite file in its home."""
    return
