"""The store's format version, and upgrades to it."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.store.dialect import Dialect

# Named here so that an ordinary start need not import Alembic. A test keeps the two in step.
CURRENT = "0001"
VERSION_TABLE = "switchboard_version"
MIGRATIONS = Path(__file__).with_name("migrations")

_VERSION = text(f"SELECT version_num FROM {VERSION_TABLE}")


def require_current(connection: Connection) -> None:
    version = connection.execute(_VERSION).scalar()
    if version != CURRENT:
        raise _too_new(version)


def upgrade(dialect: Dialect, backups: Path) -> None:
    with dialect.reading() as connection:
        if _version(connection) == CURRENT:
            return

    from alembic import command
    from alembic.config import Config

    with dialect.writing() as connection:
        version = _version(connection)
        if version == CURRENT:
            return  # Another process upgraded it while we waited for the lock.
        if version is not None:
            backups.mkdir(exist_ok=True)
            dialect.back_up(backups / f"format-{version}-{clock.now_ms()}.db")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, CURRENT)


def _version(connection: Connection) -> str | None:
    """The format, or None for an empty database. Anything we cannot upgrade is refused."""
    tables = inspect(connection).get_table_names()
    if VERSION_TABLE not in tables:
        if tables:
            raise Refusal(
                "store-unreadable",
                "The database holds another program's tables and was left as it is. "
                "Give Switchboard an empty database of its own.",
            )
        return None
    version: str | None = connection.execute(_VERSION).scalar()
    if version is None or version > CURRENT:
        raise _too_new(version)
    return version


def _too_new(version: str | None) -> Refusal:
    return Refusal(
        "store-too-new",
        f"The store has format {version} and this Switchboard knows {CURRENT}. "
        "Upgrade Switchboard and restart this process.",
    )
