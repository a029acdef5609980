"""Reads the version of the store's format, and migrates the store to a newer one."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

# Named here so that an ordinary start need not import Alembic. A test keeps the two in step.
CURRENT = "0020"
TABLE = "switchboard_version"
MIGRATIONS = Path(__file__).with_name("migrations")

_VERSION = text(f"SELECT version_num FROM {TABLE}")


def require_current(connection: Connection) -> None:
    """Refuse to write if a newer release has upgraded the store since this process started."""
    # This runs in every write, while others wait for the lock, so it bypasses SQLAlchemy for speed.
    (version,) = connection.connection.execute(_VERSION.text).fetchone() or (None,)
    if version != CURRENT:
        raise _too_new(version)


def of(connection: Connection) -> str | None:
    """Return the store's format version, or None for an empty database.

    A newer format, or a database with another program's tables, is refused.
    """
    tables = inspect(connection).get_table_names()
    if TABLE not in tables:
        if tables:
            raise Refusal(
                "store-unreadable",
                _(
                    "The database holds another program's tables and was left as it is. Give "
                    "Switchboard an empty database of its own."
                ),
            )
        return None
    version: str | None = connection.execute(_VERSION).scalar()
    if version is None or version > CURRENT:
        raise _too_new(version)
    return version


def migrate(connection: Connection, version: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, version)


def _too_new(version: str | None) -> Refusal:
    return Refusal(
        "store-too-new",
        _(
            "The store has format {version} and this Switchboard knows {current}. Upgrade "
            "Switchboard and restart this process.",
            version=version,
            current=CURRENT,
        ),
    )
