"""Lets all the stores that one test process opens share their compiled SQL.

SQLAlchemy keeps compiled statements for each engine. The product opens one engine in a process,
but the tests open thousands, and compiling everything anew was a third of their work.
"""

import pytest
from sqlalchemy import create_engine, event
from sqlalchemy.util import LRUCache

from dsh_switchboard.store import postgres, sqlite


class SharingEngines:
    """A stand-in for `create_engine`, for one kind of database."""

    def __init__(self):
        self._statements = LRUCache(5000)
        self._dialect = None

    def __call__(self, url, **options):
        engine = create_engine(url, **options)
        engine.update_execution_options(compiled_cache=self._statements)
        # The dialect object is part of each statement's key in the cache, so it is shared too.
        # A dialect is complete only once it has connected and seen the database's version.
        if self._dialect:
            engine.dialect = self._dialect
        else:
            event.listen(engine, "engine_connect", self._keep_dialect)
        return engine

    def _keep_dialect(self, connection):
        self._dialect = self._dialect or connection.dialect


@pytest.fixture(scope="session", autouse=True)
def shared_statements():
    with pytest.MonkeyPatch.context() as patch:
        for module in (sqlite, postgres):
            patch.setattr(module, "create_engine", SharingEngines())
        yield
