"""Transactions on worker threads, and the change feed between processes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import anyio
from anyio import to_thread
from sqlalchemy import bindparam, func, select
from sqlalchemy.exc import DBAPIError

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import new_id
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import schema
from dsh_switchboard.store.dialect import Dialect
from dsh_switchboard.store.feed import Feed
from dsh_switchboard.store.sqlite import Sqlite
from dsh_switchboard.store.tables.processes import changes
from dsh_switchboard.store.transaction import Transaction

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_CHANGES_KEPT = 10_000
_APPEND = changes.insert()
_SINCE = select(changes).where(changes.c.id > bindparam("after")).order_by(changes.c.id)
_NEWEST = select(func.coalesce(func.max(changes.c.id), 0))


class Store:
    """Runs plain functions as transactions, so that none can wait on the host or a person."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.feed = Feed()
        self._origin = new_id("o", 4)
        self._seen = 0
        self._writer = anyio.CapacityLimiter(1)
        self._readers = anyio.CapacityLimiter(4)

    @property
    def busy(self) -> bool:
        return bool(self._writer.borrowed_tokens or self._readers.borrowed_tokens)

    async def read(
        self, fn: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def run() -> T:
            with self.explained(), self.dialect.reading() as connection:
                return fn(Transaction(connection, self.dialect), *args, **kwargs)

        return await to_thread.run_sync(run, limiter=self._readers)

    async def write(
        self, fn: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Commit what `fn` does, durably, or none of it if it raises."""

        def run() -> tuple[T, set[str]]:
            with self.explained(), self.dialect.writing() as connection:
                schema.require_current(connection)
                tx = Transaction(connection, self.dialect)
                result = fn(tx, *args, **kwargs)
                if tx.topics:
                    tx.execute(_APPEND, {"origin": self._origin, "topics": list(tx.topics)})
                    self.dialect.announce(connection)
            return result, tx.topics

        result, topics = await to_thread.run_sync(run, limiter=self._writer)
        self.feed.publish(topics)
        return result

    async def wait_for(
        self,
        look: Callable[[Transaction], T | None],
        *topics: str,
        seconds: float,
        recheck_seconds: float = 5,
    ) -> T | None:
        """The first thing that `look` finds, looking again at each change; None after `seconds`."""
        deadline = anyio.current_time() + seconds
        with self.feed.subscribe(*topics) as subscription:
            while (found := await self.read(look)) is None:
                left = deadline - anyio.current_time()
                if left <= 0:
                    return None
                await subscription.wait(min(left, recheck_seconds))
            return found

    async def follow(self) -> None:
        """Pass other processes' changes to this one's waiters, until cancelled."""
        with self.explained(), closing(await to_thread.run_sync(self.dialect.watch)) as watcher:
            await self.catch_up()
            while True:
                if await to_thread.run_sync(watcher.wait):
                    await self.catch_up()

    async def catch_up(self) -> None:
        seen = self._seen
        rows = await self.read(lambda tx: tx.execute(_SINCE, {"after": seen}).all())
        if len(rows) >= _CHANGES_KEPT:
            self.feed.publish_all()
        for row in rows:
            if row.id > self._seen and row.origin != self._origin:
                self.feed.publish(row.topics)
            self._seen = max(self._seen, row.id)

    async def start(self, backups: Path) -> None:
        def migrate() -> None:
            with self.explained():
                schema.upgrade(self.dialect, backups)

        await to_thread.run_sync(migrate)
        self._seen = await self.read(lambda tx: tx.execute(_NEWEST).scalar_one())

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a full disk, a lost connection and the like into a refusal that says what to do."""
        try:
            yield
        except Exception as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            refusal = self.dialect.explain(cause) if isinstance(cause, Exception) else None
            if refusal is None:
                raise
            raise refusal from None

    def close(self) -> None:
        self.dialect.close()


def trim_changes(tx: Transaction) -> None:
    oldest_kept = tx.execute(_NEWEST).scalar_one() - _CHANGES_KEPT
    tx.execute(changes.delete().where(changes.c.id <= oldest_kept))


def dialect_for(settings: Settings) -> Dialect:
    if settings.db is None:
        return Sqlite(settings.home / "switchboard.db")
    raise Refusal("bad-config", "The db setting is not supported yet.")


async def open_store(settings: Settings) -> Store:
    """Open the store, and bring it to this release's format."""
    store = Store(dialect_for(settings))
    try:
        await store.start(settings.home / "backups")
    except BaseException:
        store.close()
        raise
    return store
