"""Notes, outside the SQLite file, of the processes that use it.

If the file is deleted or replaced, its own list of processes goes with it. A command would then
start a new store, find nobody in it, and report a halt that reaches no one.
"""

import json
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.hub.process import Process
from dsh_switchboard.services.sessions import pids
from dsh_switchboard.store.engine import FILE_NAME
from dsh_switchboard.store.file_guard import FileGuard, identity

DIRECTORY = "running"


def _note_of(settings: Settings, process: Process) -> Path:
    return settings.home / DIRECTORY / f"{process.id}.json"


def join(settings: Settings, process: Process) -> None:
    if settings.db is None:
        note = {"space": process.pid_space, "pid": process.pid, "born": process.born}
        store = identity(settings.home / FILE_NAME)
        write_json(_note_of(settings, process), note | {"store": store})


def leave(settings: Settings, process: Process) -> None:
    _note_of(settings, process).unlink(missing_ok=True)


def require_same_file(settings: Settings) -> None:
    """Refuse to open the store while a running process has another file under its name."""
    if settings.db is not None:
        return
    path = settings.home / FILE_NAME
    for file in (settings.home / DIRECTORY).glob("*.json"):
        with suppress(OSError, ValueError, KeyError):
            note = json.loads(file.read_bytes())
            if note["space"] != pids.space():
                continue
            if not pids.is_running(note["pid"], note["born"]):
                file.unlink()
                continue
            current = identity(path)
            if current != note["store"]:
                fate = "replaced" if current else "deleted"
                raise FileGuard.refusal(f"{path}, which process {note['pid']} has open, was {fate}")


def is_missing(settings: Settings) -> bool:
    """Whether a store that has been used is no longer there."""
    was_used = settings.db is None and (settings.home / DIRECTORY).exists()
    return was_used and not (settings.home / FILE_NAME).exists()
