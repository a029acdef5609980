"""Lets an agent's reading commands work in its sandbox.

SQLite must write beside its file even to read it. Where the sandbox forbids that, the command runs
on a temporary copy of the store. Where the sandbox hides the home, the command is refused.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import home_directory, load_settings
from dsh_switchboard.entrypoints.agent_commands import SEND, Command
from dsh_switchboard.services.sessions import store_users
from dsh_switchboard.store.engine import FILE_NAME

_ADVICE = "Use Switchboard's tools instead. The person can use a terminal, or the board."


def _has_store(home: Path) -> bool:
    try:
        # A sandbox shows a hidden home as an empty folder.
        if not (home.is_dir() and any(home.iterdir())):
            return False
        uses_postgres = load_settings().db is not None
        return uses_postgres or (home / FILE_NAME).stat().st_size > 0
    except OSError:
        return False


def _can_write(home: Path) -> bool:
    try:
        tempfile.TemporaryFile(dir=home).close()
    except OSError:
        return False
    return True


def _copy_home(home: Path, copy: Path) -> None:
    """Fill `copy` with a snapshot of the SQLite store, and links to the rest of the home."""
    for each in home.iterdir():
        # In `store_users.DIRECTORY`, running processes note which file they use as the store. With
        # those notes in the copy, the snapshot would be refused for being another file.
        if not each.name.startswith(FILE_NAME) and each.name != store_users.DIRECTORY:
            (copy / each.name).symlink_to(each)
    # With no write-ahead log, nobody has the store open. SQLite would then have to create that
    # log, which the sandbox forbids, so it is told that the file cannot change.
    mode = "mode=ro" if (home / f"{FILE_NAME}-wal").exists() else "immutable=1"
    with (
        closing(sqlite3.connect(f"{(home / FILE_NAME).as_uri()}?{mode}", uri=True)) as source,
        closing(sqlite3.connect(copy / FILE_NAME)) as target,
    ):
        source.backup(target)


@contextmanager
def reaching_the_store(agent: str, command: Command, flags: set[str]) -> Iterator[None]:
    """Let a command use the person's store, or a snapshot of it. Never start a new store."""
    home = home_directory()
    if not _has_store(home):
        message = f"{agent}'s shell sees no store in {home}. Its sandbox may hide that folder."
        raise Refusal("agent-shell", f"{message} {_ADVICE}")
    if _can_write(home) or load_settings().db is not None:
        yield
        return
    # A snapshot will not do for these: the first two write, and `--watch` waits for changes.
    if command in (SEND, ("doctor",)) or "--watch" in flags:
        message = f"This command must write in {home}, which {agent}'s sandbox forbids."
        raise Refusal("agent-shell", f"{message} {_ADVICE}")
    with ExitStack() as stack:
        try:
            copy = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            _copy_home(home, Path(copy))
        except (OSError, sqlite3.Error) as error:
            message = f"The store cannot be read from {agent}'s sandbox ({error})."
            raise Refusal("agent-shell", f"{message} {_ADVICE}") from error
        os.environ["DSH_SWITCHBOARD_HOME"] = copy
        yield
