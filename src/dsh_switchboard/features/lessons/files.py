"""The files that a lesson rests on: hashing them, and noticing that they have changed or gone."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.agents import View
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.store import Transaction

MOST_FILES = 10
LIMIT_BYTES = 4 * 2**20
_STATES_KEPT = 8
_GONE = "gone"
_OTHER = "other"
"""The state of what is there but is not hashed: a directory, a link out, a file grown too large."""
_SETTLED_NS = 3 * 10**9
_PLACE_IN_FILE = re.compile(r"(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?)$")
_REFUSED = {"accepted": False, "gate": "files"}


class File(TypedDict):
    path: str
    """From `root`, with forward slashes."""
    machine: str
    root: str
    project: str | None
    """Set if `root` is a checkout, so that the project's other checkouts have the file too."""
    states: list[str]
    """The hashes with which the lesson is known to hold. Two branches can each have their own."""


@dataclass(frozen=True)
class Place:
    """Where a reader stands. The default is no project, as on the board."""

    project: str | None = None
    checkout: str | None = None


def place_of(tx: Transaction, settings: Settings, directory: str | None) -> Place:
    if not directory:
        return Place()
    root = projects.checkout_root(os.path.realpath(directory))
    is_checkout = os.path.lexists(Path(root, ".git"))
    return Place(projects.of(tx, settings, directory), root if is_checkout else None)


def _hash(path: Path) -> str:
    # Without O_NONBLOCK, a pipe swapped in for the file would keep this thread for ever.
    with os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:
        content = file.read(LIMIT_BYTES) or b""
    # Git gives one commit different line endings on different systems.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]


@lru_cache(maxsize=2048)
def _remembered_hash(path: Path, stamp: tuple[int, ...]) -> str:
    return _hash(path)


def _state(root: str, path: str) -> str | None:
    """None if it cannot be told, as when access is denied."""
    named = Path(root, path)
    real = Path(os.path.realpath(named))
    # At a loop of links, realpath stops resolving, and a link after it would go unnoticed.
    if real != named and not (real.is_relative_to(root) and str(real) == os.path.realpath(real)):
        return _OTHER
    try:
        status = real.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > LIMIT_BYTES:
            return _OTHER
        # A second edit within one tick of the disk's clock would leave the stamp as it is.
        if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < _SETTLED_NS:
            return _hash(real)
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _remembered_hash(real, stamp)
    except (FileNotFoundError, NotADirectoryError):
        return _GONE
    except OSError:
        return None


def _roots(tx: Transaction, file: File, place: Place) -> Iterator[str]:
    """The reader's own checkout first, since the author's may not have what git ignores."""
    if place.checkout and file["project"] and place.project == file["project"]:
        yield place.checkout
    if file["machine"] == tx.machine:
        yield file["root"]
        # A team's copy or a worktree is removed once its work has landed.
        if file["project"] and not os.path.lexists(file["root"]):
            yield from projects.main_checkouts(tx, file["project"])


def _present_state(tx: Transaction, file: File, place: Place) -> str | None:
    for root in _roots(tx, file, place):
        if (state := _state(root, file["path"])) != _GONE:
            return state
    return _GONE if file["machine"] == tx.machine else None


def changed(tx: Transaction, files: Sequence[File], place: Place) -> list[str]:
    """The paths of those that have changed or gone, as far as can be seen from here."""
    states = ((file, _present_state(tx, file, place)) for file in files)
    return [file["path"] for file, state in states if state and state not in file["states"]]


def confirmed(tx: Transaction, files: Sequence[File], place: Place) -> list[File]:
    """The same files, with the state that each has now among those in which the lesson holds."""

    def confirm(file: File) -> File:
        state = _present_state(tx, file, place)
        if state is None:
            return file
        others = [each for each in file["states"] if each != state]
        return {**file, "states": [*others, state][-_STATES_KEPT:]}

    return [confirm(file) for file in files]


def _paths(directory: str, name: str) -> list[Path]:
    """What a model may mean by a name: `a.py:12`, a Windows path, or several with commas."""
    if os.path.lexists(Path(directory, name)):
        return [Path(directory, name)]
    parts = (part.strip("`'\" \t").replace("\\", "/") for part in re.split("[,，、\n]", name))
    paths = (Path(_PLACE_IN_FILE.sub("", part)) for part in parts if part)
    return [directory / _expanded(path) for path in paths]


def _expanded(path: Path) -> Path:
    with suppress(RuntimeError):
        return path.expanduser()
    return path


def record(
    tx: Transaction,
    names: Sequence[str],
    place: Place,
    directory: str | None,
    workspace: str | None,
    view: View,
) -> list[File]:
    """Hash the named files, which must lie in the session's checkout or workspace."""
    if not names:
        return []
    if not directory:
        raise Refusal("not-found", "You have no directory. Leave files out.", **_REFUSED)
    roots = [os.path.realpath(each) for each in (place.checkout, workspace, directory) if each]
    # A link in the last place is kept, so that pointing it elsewhere counts as a change.
    paths = dict.fromkeys(
        Path(os.path.realpath(path.parent), path.name)
        for name in names
        for path in _paths(directory, name)
    )
    if len(paths) > MOST_FILES:
        raise Refusal("too-large", f"Name at most {MOST_FILES} files.", **_REFUSED)
    if hidden := [path for path in paths if view.hides(Path(os.path.realpath(path)))]:
        raise Refusal("outside-workspace", f"{hidden[0]} is hidden from sessions.", **_REFUSED)
    return [_record(tx, path, roots, place) for path in paths]


def _record(tx: Transaction, path: Path, roots: list[str], place: Place) -> File:
    real = Path(os.path.realpath(path))
    root = next((r for r in roots if path.is_relative_to(r) and real.is_relative_to(r)), None)
    if root is None:
        message = f"{path} leads out of the workspace. Name files inside {roots[0]}."
        raise Refusal("outside-workspace", message, **_REFUSED)
    relative = path.relative_to(root).as_posix()
    state = _state(root, relative)
    if state is None or state == _GONE:
        message = f"{path} does not exist or cannot be read. Paths start from your directory."
        raise Refusal("not-found", message, **_REFUSED)
    if state == _OTHER:
        message = f"{path} is not a regular file of at most {LIMIT_BYTES // 2**20} MiB."
        raise Refusal("invalid-argument", f"{message} Name another, or leave it out.", **_REFUSED)
    project = place.project if root == place.checkout else None
    return File(path=relative, machine=tx.machine, root=root, project=project, states=[state])
