"""The PostgreSQL dialect, for a store that several machines share."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import psycopg
from anyio import from_thread
from psycopg.types.json import set_json_dumps
from sqlalchemy import Connection, Table, create_engine, func, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, one_line

LOCK_SECONDS = 10
IDLE_SECONDS = 5
"""The server ends a write that is idle this long, which frees the lock of a frozen process."""

_CLOCK = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now"
# One statement takes the write lock, sets its time limits and reads the clock, in one round trip.
_LOCK = text(
    f"SELECT set_config('lock_timeout', '{LOCK_SECONDS}s', true),"
    " pg_advisory_xact_lock(hashtext('switchboard'), hashtext(current_schema())),"
    f" set_config('idle_in_transaction_session_timeout', '{IDLE_SECONDS}s', true), {_CLOCK}"
)
_NOW = text(f"SELECT {_CLOCK}")
_NOTIFY = text("NOTIFY switchboard")
# A network that drops packets must be noticed in seconds, not in the system's two hours.
_CONNECTING = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "2",
    "tcp_user_timeout": "5000",
    "application_name": "switchboard",
    "client_encoding": "UTF8",
}
# These limits apply to reads. `_LOCK` sets a shorter idle time for each write.
_LIMITS = {"lock_timeout": f"{LOCK_SECONDS}s", "idle_in_transaction_session_timeout": "5min"}
# This matches an address such as `postgresql://me@one:5432,two:5432/db`.
_SEVERAL_HOSTS = re.compile(r"(?P<before>\w+://(?>.*@)?+)(?P<hosts>[^/?]*,[^/?]*)(?P<after>.*)")
_HOST = re.compile(r"(?:\[(?P<address>[^]]+)]|(?P<name>[^:]+))(?::(?P<port>[0-9]+))?")
_CANCEL_CHECK_SECONDS = 0.05
_POLL_SECONDS = 2
_POOLED_POLL_SECONDS = 0.2
_LIVELY_POOLED_POLL_SECONDS = 0.02


def _read_address(address: str) -> tuple[dict[str, Any], str]:
    """Return libpq's parameters for an address, and a form of it that hides the password."""
    several = _SEVERAL_HOSTS.fullmatch(address)
    # SQLAlchemy cannot parse a list of hosts, so the word "hosts" stands in for the list.
    url = make_url(f"{several['before']}hosts{several['after']}" if several else address)
    # After a stray @, part of the password would be taken for the host, and be shown.
    if url.drivername not in ("postgresql", "postgres") or address.count("@") > 1:
        raise ValueError
    given = url.translate_connect_args(username="user", database="dbname")
    shown = url.set(query={}).render_as_string(hide_password=True)
    if several:
        hosts = []
        for each in several["hosts"].split(","):
            host = _HOST.fullmatch(each)
            if host is None:
                raise ValueError
            hosts.append(host)
        given["host"] = ",".join(unquote(each["address"] or each["name"]) for each in hosts)
        given["port"] = ",".join(each["port"] or "" for each in hosts)
        shown = re.sub(r"(?<=[/@])hosts(?=/|$)", lambda _match: several["hosts"], shown, count=1)
    given |= {key: ",".join(values) for key, values in url.normalized_query.items()}
    # Without this, the first of several hosts to answer may be a read-only standby.
    if "," in given.get("host", ""):
        given.setdefault("target_session_attrs", "read-write")
    return given, shown


def _set_limits(*, local: bool) -> str:
    """Return the SQL that sets the timeouts, for the connection or if `local` one transaction."""
    calls = (f"set_config('{name}', '{value}', {local})" for name, value in _LIMITS.items())
    return f"SELECT {', '.join(calls)}"


def _is_pooled(connection: Any) -> bool:
    """Return whether `Postgres._connect` found a pooler, such as PgBouncer, on this connection."""
    # `_connect` turns prepared statements off, in this way, only behind a pooler.
    return connection.prepare_threshold is None


class Postgres:
    def __init__(self, address: str) -> None:
        try:
            given, self.location = _read_address(address)
        except (ArgumentError, ValueError):
            raise Refusal(
                "bad-config",
                _(
                    "The db setting must look like postgresql://user:password@host:5432/database. "
                    "Write an @ in the password as %40."
                ),
            ) from None
        self._parameters: dict[str, Any] = _CONNECTING | given
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            hide_parameters=True,
        )

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self._parameters)
        set_json_dumps(compact_json, connection)
        # A pooler such as PgBouncer gives itself away by reporting a made-up process id at login.
        # Behind one, each transaction may get another server connection, so nothing may be
        # prepared or set for the session.
        real_pid = connection.execute("SELECT pg_backend_pid()").fetchone()
        if real_pid == (connection.info.backend_pid,):
            connection.execute(_set_limits(local=False))
        else:
            connection.prepare_threshold = None
        connection.commit()
        return connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            connection.execution_options(isolation_level="REPEATABLE READ")
            if _is_pooled(connection.connection):
                connection.exec_driver_sql(_set_limits(local=True))
            yield connection
            connection.commit()  # A rollback would make psycopg forget its prepared statements.

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            # Each later statement must see what the lock's last holder committed.
            connection.execution_options(isolation_level="READ COMMITTED")
            locked = connection.execute(_LOCK).one()
            yield connection.execution_options(now=locked.now)  # `now_ms` reads the time from here.
            try:
                connection.commit()
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                raise OutcomeUnknown(
                    "store-unavailable",
                    _(
                        "The connection to {location} broke at the commit, so the outcome is "
                        "unknown. Check before you repeat the call.",
                        location=self.location,
                    ),
                ) from None

    def allow_long_write(self, connection: Connection) -> None:
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '1h'"))

    def now_ms(self, connection: Connection) -> int:
        known = connection.get_execution_options().get("now")
        return int(known or connection.execute(_NOW).scalar_one())

    def announce(self, connection: Connection) -> None:
        connection.execute(_NOTIFY)

    def watch(self) -> "_Listener | _Poller":
        connection = self._connect()
        connection.autocommit = True
        return _Poller(connection) if _is_pooled(connection) else _Listener(connection)

    def renumber(self, connection: Connection, table: Table) -> None:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            after = select(func.coalesce(func.max(column), 0) + 1).scalar_subquery()
            connection.execute(select(func.setval(sequence, after, False)))

    def damage(self, connection: Connection) -> list[str]:
        """Report nothing, since the server checks its own pages as it reads them."""
        return []

    def explain(self, error: Exception) -> Refusal | None:
        if not isinstance(error, psycopg.Error):
            return None
        state = error.sqlstate or ""
        why = one_line(str(error), 300)
        if password := self._parameters.get("password"):
            why = why.replace(password, "***")
        if state == "55P03":  # The wait for the lock timed out.
            message = _("Another process has held the store for {seconds} s.", seconds=LOCK_SECONDS)
            return Refusal(
                "store-busy", _("{message} Nothing was stored; try again.", message=message)
            )
        if state == "53100":  # The disk is full.
            return Refusal(
                "store-full",
                _("{location} has no disk space. Nothing was stored.", location=self.location),
            )
        if state == "54000":  # A limit was exceeded, such as the size of an index entry.
            return Refusal(
                "too-large", _("A name is too long for the database. Nothing was stored.")
            )
        if isinstance(error, psycopg.DataError) and not state:  # Such as a NUL in a text.
            return Refusal("invalid-argument", _("Nothing was stored: {why}", why=why))
        # These are: no privilege, no such schema, an unsuitable encoding, and a read-only server.
        if state in ("42501", "3F000", "22P05", "25006"):
            return Refusal(
                "store-unreadable",
                _("{location} cannot be used: {why}", location=self.location, why=why),
            )
        # These are: a lost connection, an idle timeout, a failed login, no such database, a lack of
        # resources, and a shutdown.
        if not state or state.startswith(("08", "25P03", "28", "3D", "53", "57")):
            return Refusal(
                "store-unavailable",
                _(
                    "{location} cannot be reached ({why}). Nothing was stored; try again.",
                    location=self.location,
                    why=why,
                ),
            )
        return None

    def close(self) -> None:
        self.engine.dispose()


class _Listener:
    """A watcher that uses LISTEN, for a direct connection."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        connection.execute("LISTEN switchboard")

    def wait(self, *, lively: bool) -> bool:
        """Return True at a notification, or else after a while, in case a proxy drops them."""
        deadline = time.monotonic() + _POLL_SECONDS
        while time.monotonic() < deadline:
            from_thread.check_cancelled()
            if list(self._connection.notifies(timeout=_CANCEL_CHECK_SECONDS, stop_after=1)):
                break
        return True

    def close(self) -> None:
        self._connection.close()


class _Poller:
    """A watcher that polls, since LISTEN does not work through a pooler."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._newest: object = None

    def wait(self, *, lively: bool) -> bool:
        deadline = time.monotonic() + _POLL_SECONDS
        while time.monotonic() < deadline:
            from_thread.check_cancelled()
            time.sleep(_LIVELY_POOLED_POLL_SECONDS if lively else _POOLED_POLL_SECONDS)
            newest = self._connection.execute("SELECT max(id) FROM changes").fetchone()
            if newest != self._newest:
                self._newest = newest
                return True
        return False

    def close(self) -> None:
        self._connection.close()
