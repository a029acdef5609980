"""Where runs keep their files. Each has a folder in the home, with its lock and its dsh's home."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import Settings

_RUNS = "runs"
# Whoever only watches a run takes its lock for an instant, to see whether it is free.
_LOCK_PATIENCE_SECONDS = 0.1


def of(settings: Settings, key: str) -> Path:
    return settings.home / _RUNS / key


def served_by(settings: Settings, dsh_home: str | None) -> Path | None:
    """Return the folder of the run whose own dsh has this home, or None for any other dsh."""
    if dsh_home is None:
        return None
    folder = Path(dsh_home).parent
    return folder if folder.parent == (settings.home / _RUNS).resolve() else None


def all_in(settings: Settings) -> list[Path]:
    return sorted((settings.home / _RUNS).glob("*"))


@contextmanager
def lock(folder: Path) -> Iterator[bool]:
    """Hold a run's lock if it is free, and yield whether it was. A kill releases it."""
    held = FileLock(folder / "lock", timeout=_LOCK_PATIENCE_SECONDS, thread_local=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held.acquire()
    except Timeout:
        is_ours = False
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be written: {why}.", path=folder, why=error.strerror)
        ) from error
    else:
        is_ours = True
    try:
        yield is_ours
    finally:
        held.release()


def is_running(folder: Path) -> bool:
    with lock(folder) as is_ours:
        return not is_ours
