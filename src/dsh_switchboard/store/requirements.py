"""Checks at the start that this machine suits SQLite, so that nothing fails obscurely later."""

import sqlite3
from pathlib import Path

import psutil

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

_OLDEST = (3, 35)  # This is the first version with RETURNING.
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs"),
    *("sshfs", "rclone", "ceph", "glusterfs", "lustre", "gpfs", "beegfs"),
}


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise Refusal(
            "bad-config",
            _(
                "This Python has SQLite {version}, and Switchboard needs 3.35 or newer. Install "
                "it with a newer Python, or set DSH_SWITCHBOARD_DB to use PostgreSQL.",
                version=sqlite3.sqlite_version,
            ),
        )


def require_local_disk(file: Path) -> None:
    """Refuse a file on a network drive.

    SQLite keeps the index of its write-ahead log in shared memory, which machines cannot share.
    """
    if kind := _network_kind(file.resolve()):
        raise Refusal(
            "bad-config",
            _(
                "{folder} is on a network drive ({kind}), where SQLite can lose data. Move it to "
                "a local disk and set DSH_SWITCHBOARD_HOME to its new place, or set "
                "DSH_SWITCHBOARD_DB to use PostgreSQL.",
                folder=file.parent,
                kind=kind,
            ),
        )


def _network_kind(path: Path) -> str | None:
    """Return the kind of network file system that a path is on, or None if it is local."""
    if psutil.WINDOWS:  # A mapped drive resolves to its share, and only a local drive has a colon.
        return None if path.drive.endswith(":") else path.drive
    try:
        mounts = psutil.disk_partitions(all=True)
    except OSError:
        return None
    # Of two mounts at one place, the later hides the earlier.
    kinds = {Path(each.mountpoint): each.fstype.removeprefix("fuse.") for each in mounts}
    kind = next((kinds[each] for each in path.parents if each in kinds), None)
    return kind if kind in _NETWORK_FILE_SYSTEMS else None
