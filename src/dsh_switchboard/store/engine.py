"""Transactions on worker threads, and the change feed between processes."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import anyio
from anyio import to_thread
from sqlalchemy import bindparam, func, select
from sqlalchemy.exc import DBAPIError

from dsh_switchboard.core import clock, effects, machine
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import new_id
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import copying, requirements, versions
from dsh_switchboard.store.dialect import Dialect
from dsh_switchboard.store.feed import Feed
from dsh_switchboard.store.sqlite import Sqlite
from dsh_switchboard.store.tables.processes import changes
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.transaction import Transaction

P = ParamSpec("P")
T = TypeVar("T")

FILE_NAME = "switchboard.db"

_CHANGES_KEPT = 10_000
_LIVELY_SECONDS = 10
_PACE_SECONDS = 0.1
_BURST = 20
_APPEND = changes.insert()
_SINCE = select(changes).where(changes.c.id > bindparam("after")).order_by(changes.c.id)
_NEWEST = select(func.coalesce(func.max(changes.c.id), 0))


class Store:
    """Runs plain functions as transactions, so that none can wait on the host or a person."""

    def __init__(self, dialect: Dialect, machine: str = "") -> None:
        self.dialect = dialect
        self._machine = machine
        self.feed = Feed()
        self._origin = new_id("o", 4)
        self._seen = 0
        self._lively_until = 0.0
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
                return fn(Transaction(connection, self.dialect, self._machine), *args, **kwargs)

        return await to_thread.run_sync(run, limiter=self._readers)

    async def write(
        self, fn: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Commit what `fn` does, durably, or none of it if it raises."""

        def run() -> tuple[T, set[str]]:
            with self.explained(), self.dialect.writing() as connection:
                versions.require_current(connection)
                tx = Transaction(connection, self.dialect, self._machine)
                result = fn(tx, *args, **kwargs)
                if tx.topics:
                    tx.execute(_APPEND, {"origin": self._origin, "topics": list(tx.topics)})
                    self.dialect.announce(connection)
            return result, tx.topics

        result, topics = await to_thread.run_sync(run, limiter=self._writer)
        if topics:
            effects.note()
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
            due = 0.0
            while True:
                # A burst is followed at once. If every process read after every commit of a
                # steady stream, the readers would leave the writers no processor.
                due = max(due, anyio.current_time() - _BURST * _PACE_SECONDS) + _PACE_SECONDS
                await anyio.sleep_until(due)
                lively = anyio.current_time() < self._lively_until
                if await to_thread.run_sync(partial(watcher.wait, lively=lively)):
                    await self.catch_up()

    async def catch_up(self) -> None:
        seen = self._seen
        rows = await self.read(lambda tx: tx.execute(_SINCE, {"after": seen}).all())
        if len(rows) >= _CHANGES_KEPT:
            self.feed.publish_all()
        for row in rows:
            if row.id > self._seen and row.origin != self._origin:
                self.feed.publish(row.topics)
                self._lively_until = anyio.current_time() + _LIVELY_SECONDS
            self._seen = max(self._seen, row.id)

    def upgrade(self, backups: Path) -> None:
        """Bring the store to this release's format, after a backup."""
        with self.explained(), self.dialect.reading() as connection:
            if versions.of(connection) == versions.CURRENT:
                return
        with self.explained(), self.dialect.writing() as connection:
            self.dialect.take_time(connection)
            version = versions.of(connection)
            if version == versions.CURRENT:
                return  # Another process upgraded it while we waited for the lock.
            if version is not None:
                copying.back_up(self.dialect, backups / f"format-{version}-{clock.now_ms()}.db")
            versions.migrate(connection, versions.CURRENT)

    async def start(self, backups: Path) -> None:
        await to_thread.run_sync(self.upgrade, backups)
        self._seen = await self.read(newest_change)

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


def newest_change(tx: Transaction) -> int:
    return int(tx.execute(_NEWEST).scalar_one())


def trim_changes(tx: Transaction) -> None:
    oldest_kept = newest_change(tx) - _CHANGES_KEPT
    tx.execute(changes.delete().where(changes.c.id <= oldest_kept))


def dialect_for(settings: Settings) -> Dialect:
    if settings.db is None:
        return Sqlite(settings.home / FILE_NAME)
    try:
        from dsh_switchboard.store.postgres import Postgres
    except ImportError:
        message = "PostgreSQL needs the extra: install dsh-switchboard[postgres]."
        raise Refusal("missing-extra", message) from None
    return Postgres(settings.db.get_secret_value().strip())


def machine_name(settings: Settings) -> str:
    """The machine's name, which is settled here if it has to be kept."""
    if settings.machine is None and machine.needs_name(settings.home):
        machine.keep_name(settings.home, _last_machine_name(settings))
    return settings.machine_name


def _last_machine_name(settings: Settings) -> str | None:
    """A SQLite store is one machine's, whatever that is called on today's network."""
    if settings.db is None and (settings.home / FILE_NAME).exists():
        latest = select(sessions.c.machine).order_by(sessions.c.active_at.desc()).limit(1)
        with suppress(DBAPIError), closing(dialect_for(settings)) as file, file.reading() as rows:
            return rows.execute(latest).scalar()
    return None


async def open_store(settings: Settings) -> Store:
    """Open the store, and bring it to this release's format."""
    if settings.db is None:
        requirements.require_local_disk(settings.home / FILE_NAME)
    name = machine_name(settings)
    store = Store(dialect_for(settings), name)
    try:
        await store.start(settings.home / "backups")
    except BaseException:
        store.close()
        raise
    return store
