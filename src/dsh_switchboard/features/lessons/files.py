"""Tracks the files that a lesson depends on, so that it can be marked stale when they change.

A file's state is the hash of its content, or else `_GONE` or `_OTHER`.
"""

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
"""The state of a path that is not hashed: a directory, a link out of its root or a huge file."""
_SETTLED_NS = 3 * 10**9
"""How long a file must have been unchanged before its hash is cached."""
# This matches a line reference after a file's name, such as `:12` or `#L3-L9`.
_LINE_REFERENCE = re.compile(r"(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?)$")
# These keys go into each refusal's receipt. `gate` names the check that a new lesson failed.
_REFUSED = {"accepted": False, "gate": "files"}


class File(TypedDict):
    """One file that a lesson depends on, as it is stored with the lesson."""

    path: str
    """The path from `root`, with forward slashes."""
    machine: str
    root: str
    """The checkout or workspace, on `machine`, in which the lesson's author had the file."""
    project: str | None
    """The project, if `root` is a checkout. Its other checkouts then have the file too."""
    states: list[str]
    """The states in which the lesson is known to hold. Two branches can each have their own."""


@dataclass(frozen=True)
class Place:
    """The project and checkout from which lessons are being read. The board has neither."""

    project: str | None = None
    checkout: str | None = None


def place_of(tx: Transaction, settings: Settings, directory: str | None) -> Place:
    if not directory:
        return Place()
    root = projects.checkout_root(os.path.realpath(directory))
    is_checkout = os.path.lexists(Path(root, ".git"))
    return Place(projects.of(tx, settings, directory), root if is_checkout else None)


def _hash(path: Path) -> str:
    # Without O_NONBLOCK, a pipe that was put in the file's place would block this thread for ever.
    with os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:
        content = file.read(LIMIT_BYTES) or b""
    # Git gives one commit different line endings on different systems.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]


@lru_cache(maxsize=2048)
def _remembered_hash(path: Path, stamp: tuple[int, ...]) -> str:
    """Hash a file. `stamp` is there only to make the cache miss when the file has changed."""
    return _hash(path)


def _state(root: str, path: str) -> str | None:
    """Return a file's state, or None if it cannot be told, as when access is denied."""
    named = Path(root, path)
    real = Path(os.path.realpath(named))
    # A link is followed only inside the root. Resolving twice catches a loop of links, at which
    # `realpath` gives up and leaves any later link unresolved.
    if real != named:
        is_safe_link = real.is_relative_to(root) and str(real) == os.path.realpath(real)
        if not is_safe_link:
            return _OTHER
    try:
        status = real.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > LIMIT_BYTES:
            return _OTHER
        # A file that has only just changed is not cached, since a second edit within one tick of
        # the disk's clock would leave its stamp as it is.
        if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < _SETTLED_NS:
            return _hash(real)
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _remembered_hash(real, stamp)
    except (FileNotFoundError, NotADirectoryError):
        return _GONE
    except OSError:
        return None


def _roots(tx: Transaction, file: File, place: Place) -> Iterator[str]:
    """Yield the directories in which to look for a file.

    The reader's own checkout comes first. The author's comes next, since a file that git ignores
    may exist only there.
    """
    if place.checkout and file["project"] and place.project == file["project"]:
        yield place.checkout
    if file["machine"] == tx.machine:
        yield file["root"]
        # A team's copy or a worktree is removed once its work has landed in the main checkout.
        if file["project"] and not os.path.lexists(file["root"]):
            yield from projects.main_checkouts(tx, file["project"])


def _present_state(tx: Transaction, file: File, place: Place) -> str | None:
    """Return a file's state now, or None if it cannot be told from this machine."""
    for root in _roots(tx, file, place):
        state = _state(root, file["path"])
        if state != _GONE:
            return state
    return _GONE if file["machine"] == tx.machine else None


def changed(tx: Transaction, files: Sequence[File], place: Place) -> list[str]:
    """Return the paths of the files that have changed or gone, as far as this machine can tell."""
    states = ((file, _present_state(tx, file, place)) for file in files)
    return [file["path"] for file, state in states if state and state not in file["states"]]


def confirmed(tx: Transaction, files: Sequence[File], place: Place) -> list[File]:
    """Return the files, each with its present state added to those in which the lesson holds."""

    def confirm(file: File) -> File:
        state = _present_state(tx, file, place)
        if state is None:
            return file
        others = [each for each in file["states"] if each != state]
        return {**file, "states": [*others, state][-_STATES_KEPT:]}

    return [confirm(file) for file in files]


def _paths(directory: str, name: str) -> list[Path]:
    """Return the paths that a model means by a name.

    The name may have a line number, as in `a.py:12`, be a Windows path, or list several files.
    """
    if os.path.lexists(Path(directory, name)):
        return [Path(directory, name)]
    parts = (part.strip("`'\" \t").replace("\\", "/") for part in re.split("[,，、\n]", name))
    paths = (Path(_LINE_REFERENCE.sub("", part)) for part in parts if part)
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
    # If the file itself is a link, it is not resolved, so that pointing it elsewhere counts as a
    # change.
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
    containing = (each for each in roots if path.is_relative_to(each) and real.is_relative_to(each))
    root = next(containing, None)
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
