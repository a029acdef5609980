"""Backs the store up, restores it, and moves it from SQLite to PostgreSQL.

This module works below `store.read` and `store.write`, on the database's own connections. So it
uses `store.explained()` itself, which turns the database's errors into refusals.
"""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.sessions import processes, store_users
from dsh_switchboard.store import Store, Transaction, transfer, versions
from dsh_switchboard.store.engine import FILE_NAME, dialect_for
from dsh_switchboard.store.tables import metadata

# These are the tables that a copy of the store includes, each after those that it refers to.
_TABLES = transfer.lasting(metadata)


def _open(settings: Settings) -> closing[Store]:
    """Open the store and bring it to the current format, for use in a `with` block."""
    store = Store(dialect_for(settings))
    try:
        store.upgrade(settings.home / "backups")
    except BaseException:
        store.close()
        raise
    return closing(store)


def _new_backup(settings: Settings, label: str) -> Path:
    """Return the path for a new file in `backups/`, named after the label and the time."""
    stamp = clock.iso(clock.now_ms()).replace(":", "")
    return settings.home / "backups" / f"{label}-{stamp}.db"


def back_up(settings: Settings, target: Path | None) -> Path:
    """Write a snapshot of the store to `target`, or to a new file, and return its path."""
    target = target or _new_backup(settings, "switchboard")
    if target.exists():
        raise Refusal("file-exists", _("{target} exists. Name a new file.", target=target))
    with _open(settings) as store, store.explained():
        transfer.back_up(store.dialect, target)
    return target


def _require_unused(tx: Transaction) -> None:
    if running := processes.alive(tx):
        users = ", ".join(each.name for each in running)
        raise Refusal(
            "store-in-use",
            _("Stop dsh and MCP clients first. Still running: {users}.", users=users),
        )


def restore(settings: Settings, backup: Path) -> Path:
    """Replace the store's contents with a backup, and return where the old ones were kept."""
    store_users.require_same_file(settings)
    kept = _new_backup(settings, "before-restore")
    # A copy of the backup is opened, since opening an older one upgrades it.
    with tempfile.TemporaryDirectory(dir=settings.home) as scratch:
        shutil.copyfile(backup, Path(scratch, FILE_NAME))
        staging = settings.model_copy(update={"home": Path(scratch), "db": None})
        _check_backup(staging, backup)
        with _open(staging) as source, source.dialect.reading() as rows:
            try:
                _replace(settings, Transaction(rows, source.dialect), kept)
            except Refusal as refusal:
                if refusal.reason != "store-unreadable" or settings.db:
                    raise
                # A damaged SQLite file cannot be backed up. It is kept as it is, and the backup
                # is restored into a new file.
                _set_aside(settings.home / FILE_NAME, kept)
                _replace(settings, Transaction(rows, source.dialect), keep_at=None)
    return kept


def _check_backup(staging: Settings, backup: Path) -> None:
    """Refuse unless the copy in `staging` is an undamaged Switchboard store."""
    try:
        with (
            closing(Store(dialect_for(staging))) as store,
            store.explained(),
            store.dialect.reading() as connection,
        ):
            has_our_format = bool(versions.of(connection))
            sound = has_our_format and not store.dialect.damage(connection)
    except Refusal as refusal:
        if refusal.reason != "store-unreadable":
            raise
        sound = False
    if not sound:
        raise Refusal(
            "bad-backup",
            _("{backup} is no sound Switchboard backup. Nothing was changed.", backup=backup),
        )


def _replace(settings: Settings, source: Transaction, keep_at: Path | None) -> None:
    """Replace every row of the store with those of `source`, after a backup to `keep_at`."""
    with _open(settings) as store, store.explained(), store.dialect.writing() as target:
        if store.dialect.damage(target):
            raise Refusal("store-unreadable", _("The store is damaged."))
        _require_unused(Transaction(target, store.dialect))
        store.dialect.allow_long_write(target)
        if keep_at:
            transfer.back_up(store.dialect, keep_at)
        for table in reversed(_TABLES):  # A row is deleted before the rows that it refers to.
            target.execute(table.delete())
        transfer.copy_rows(source.connection, target, store.dialect, _TABLES)


def _set_aside(path: Path, kept: Path) -> None:
    """Move a damaged SQLite store out of the way, so that it is never overwritten."""
    try:
        kept.parent.mkdir(exist_ok=True)
        for suffix in ("", "-wal", "-shm"):
            if (file := Path(f"{path}{suffix}")).exists():
                file.replace(f"{kept}{suffix}")
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be moved aside: {why}.", path=path, why=error.strerror)
        ) from error


def move_to_server(
    settings: Settings, begin: Callable[[int], transfer.Progress]
) -> tuple[int, str]:
    """Copy the SQLite store into the empty PostgreSQL database that the settings name.

    Return the number of rows, and the database's address. `begin` is given that number first, and
    returns the function to which progress is reported.
    """
    if settings.db is None:
        raise Refusal("bad-config", _("Set DSH_SWITCHBOARD_DB to the PostgreSQL URL first."))
    if not (settings.home / FILE_NAME).exists():
        raise Refusal("not-found", _("There is no {path} to copy.", path=settings.home / FILE_NAME))
    with (
        _open(settings.model_copy(update={"db": None})) as source,
        _open(settings) as server,
        source.explained(),
        server.explained(),
        # The source is only read, but its write lock keeps it from changing meanwhile.
        source.dialect.writing() as rows,
        server.dialect.writing() as target,
    ):
        server.dialect.allow_long_write(target)
        _require_unused(Transaction(rows, source.dialect))
        if transfer.count_rows(target, _TABLES):
            raise Refusal(
                "not-empty", _("{location} already holds data.", location=server.dialect.location)
            )
        total = transfer.count_rows(rows, _TABLES)
        transfer.copy_rows(rows, target, server.dialect, _TABLES, begin(total))
    return total, server.dialect.location
