"""Detects that the SQLite file has been deleted or replaced while processes still use it.

The store's own list of processes is lost with the file. A command would then start a new store,
find nobody in it, and report a halt that reaches no one. So each long-lived process also leaves a
note outside the store, saying which file it has open. With PostgreSQL this does nothing.
"""

import json
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.language import _
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.sessions import pids
from dsh_switchboard.store.engine import FILE_NAME
from dsh_switchboard.store.file_guard import FileGuard, identity

DIRECTORY = "running"
"""The folder of the notes, in Switchboard's home."""


def _note_of(settings: Settings, process: Process) -> Path:
    return settings.home / DIRECTORY / f"{process.id}.json"


def join(settings: Settings, process: Process) -> None:
    """Leave a note that the process has the current SQLite file open."""
    if settings.db is None:
        note = {"space": process.pid_space, "pid": process.pid, "born": process.born}
        store = identity(settings.home / FILE_NAME)  # The file's device and inode.
        write_json(_note_of(settings, process), note | {"store": store})


def leave(settings: Settings, process: Process) -> None:
    """Remove the process's note."""
    _note_of(settings, process).unlink(missing_ok=True)


def require_same_file(settings: Settings) -> None:
    """Refuse if a running process has open a store file that is no longer at the store's path.

    The notes of dead processes are removed on the way.
    """
    if settings.db is not None:
        return
    path = settings.home / FILE_NAME
    for file in (settings.home / DIRECTORY).glob("*.json"):
        with suppress(OSError, ValueError, KeyError):
            note = json.loads(file.read_bytes())
            if note["space"] != pids.space():
                continue  # The process is in another container or boot, so it cannot be checked.
            if not pids.is_running(note["pid"], note["born"]):
                file.unlink()
                continue
            current = identity(path)
            if current != note["store"]:
                fate = _("replaced") if current else _("deleted")
                raise FileGuard.refusal(
                    _(
                        "{path}, which process {pid} has open, was {fate}",
                        path=path,
                        pid=note["pid"],
                        fate=fate,
                    )
                )


def is_missing(settings: Settings) -> bool:
    """Say whether the SQLite file has been used before and no longer exists."""
    was_used = settings.db is None and (settings.home / DIRECTORY).exists()
    return was_used and not (settings.home / FILE_NAME).exists()
