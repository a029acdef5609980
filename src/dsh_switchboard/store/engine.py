"""Opens the store, runs its transactions on worker threads, and follows its change feed.

A write names the topics that it changed. They are appended to the `changes` table, which every
process follows in order to wake its own waiting tasks.
"""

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
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import requirements, transfer, versions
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
# After another process's write, more are likely, so the watcher polls faster for this long.
_LIVELY_SECONDS = 10
# The feed is read once per `_PACE_SECONDS` on average, and up to `_BURST` times without a pause.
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
        self._origin = new_id("o", 4)  # Marks this store's own rows in `changes`.
        self._seen = 0  # The id of the last row of `changes` that was handled.
        self._lively_until = 0.0
        self._writer = anyio.CapacityLimiter(1)
        self._readers = anyio.CapacityLimiter(4)

    @property
    def busy(self) -> bool:
        """Whether any transaction of this process is running."""
        return bool(self._writer.borrowed_tokens or self._readers.borrowed_tokens)

    async def read(
        self, fn: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `fn(tx, ...)` on one snapshot of the store, and return its result."""

        def run() -> T:
            with self.explained(), self.dialect.reading() as connection:
                return fn(Transaction(connection, self.dialect, self._machine), *args, **kwargs)

        return await to_thread.run_sync(run, limiter=self._readers)

    async def write(
        self, fn: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `fn(tx, ...)` under the write lock, and commit durably unless it raises."""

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
            # If the running tool call fails from here on, it must not say that nothing happened.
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
        """Return the first result of `look` that is not None, or None after `seconds`.

        `look` runs at once, then whenever one of the topics changes, and at least every
        `recheck_seconds`.
        """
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
                # A short burst of commits is followed at once, and a steady stream at a fixed pace.
                # If every process read after every commit, the readers would starve the writers of
                # CPU.
                # In a quiet time `due` falls behind the clock, by `_BURST` reads at most.
                furthest_behind = anyio.current_time() - _BURST * _PACE_SECONDS
                due = max(due, furthest_behind) + _PACE_SECONDS
                await anyio.sleep_until(due)
                lively = anyio.current_time() < self._lively_until
                if await to_thread.run_sync(partial(watcher.wait, lively=lively)):
                    await self.catch_up()

    async def catch_up(self) -> None:
        """Publish the changes that other processes have committed since the last call."""
        seen = self._seen
        rows = await self.read(lambda tx: tx.execute(_SINCE, {"after": seen}).all())
        # With so many new rows, older ones may have been trimmed before this process saw them.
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
            self.dialect.allow_long_write(connection)
            version = versions.of(connection)
            if version == versions.CURRENT:
                return  # Another process upgraded it while we waited for the lock.
            if version is not None:
                transfer.back_up(self.dialect, backups / f"format-{version}-{clock.now_ms()}.db")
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
        message = _("PostgreSQL needs the extra: install dsh-switchboard[postgres].")
        raise Refusal("missing-extra", message) from None
    return Postgres(settings.db.get_secret_value().strip())


def machine_name(settings: Settings) -> str:
    """Return this machine's name.

    A Mac's host name changes with its network, so there the name is saved on first use.
    """
    if settings.machine is None and machine.needs_name(settings.home):
        machine.keep_name(settings.home, _last_machine_name(settings))
    return settings.machine_name


def _last_machine_name(settings: Settings) -> str | None:
    """Return the machine name that an existing SQLite store last used.

    Such a store belongs to one machine, whose host name may have changed since then.
    """
    if settings.db is None and (settings.home / FILE_NAME).exists():
        latest = select(sessions.c.machine).order_by(sessions.c.active_at.desc()).limit(1)
        with suppress(DBAPIError), closing(dialect_for(settings)) as db, db.reading() as connection:
            return connection.execute(latest).scalar()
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
