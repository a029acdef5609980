"""Git LFS in copies, with no network.

A copy borrows the person's objects, and LFS looks for its own files beside any objects that are
borrowed. So a copy has each large file that the person has, and a pointer in place of any other.
"""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.git_config import GitConfig
from dsh_switchboard.services.workspaces.records import lender_of

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n){0,10}"
    rb"oid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n"
)
_POINTER_IN_LISTING = re.compile(rb" blob \d+\n" + _POINTER.pattern)
# This prints each small object that the first commit has and the others lack, as a pointer is.
_SMALL_NEW_OBJECTS = """
    set -o pipefail
    git rev-list --objects --no-object-names --filter=blob:limit=1024 "$@" -- | git cat-file --batch
"""
POINTER_BYTES = 1024
"""The size that no pointer reaches."""
_CHUNK_BYTES = 2**20


def settings() -> dict[str, str]:
    """Return the git settings that make LFS work in a copy, if it is installed."""
    if own_program("git-lfs") is None:
        return {}
    return {
        "filter.lfs.clean": "git-lfs clean -- %f",
        "filter.lfs.smudge": "git-lfs smudge -- %f",
        "filter.lfs.process": "git-lfs filter-process",
        "filter.lfs.required": "true",
        "lfs.storage": "lfs",
        # No server is asked for a file that the person lacks.
        "lfs.url": "file:///nowhere",
        "lfs.skipDownloadErrors": "true",
    }


def require_installed() -> None:
    if not settings():
        message = _("The repository uses Git LFS, and git-lfs is not installed. Install it.")
        raise Refusal("unsupported-repository", message)


def store_of(config: GitConfig, git_dir: Path) -> Path:
    """Return the person's folder of large files."""
    return (git_dir / (config.get("lfs.storage") or "lfs")).resolve() / "objects"


def lend(store: str) -> Path:
    """Make an empty folder for a copy to borrow objects from, beside which LFS finds that store."""
    lender = lender_of(store)
    for name in ("lfs", "objects"):
        (lender / name).mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (lender / "lfs" / "objects").symlink_to(store)
    return lender / "objects"


async def take_in(git: Git, store: Path, commit: str, known: str) -> list[str]:
    """Put the large files that a copy's commit adds to `known` into the person's store.

    Return the ids of those that the copy lacks too.
    """
    own_store = git.cwd / ".git" / "lfs" / "objects"
    if not own_store.parent.exists():  # LFS has never run in this copy.
        return []
    listing = await git.shell(_SMALL_NEW_OBJECTS, commit, f"^{known}")
    sizes = {it[1].decode(): int(it[2]) for it in _POINTER_IN_LISTING.finditer(listing)}
    missing = []
    for oid, size in sizes.items():
        name = _name_in_store(oid)
        if (store / name).exists():
            continue
        if not await to_thread.run_sync(_copy_if_true, own_store / name, store / name, size):
            missing.append(oid)
    return missing


async def fill_in(git: Git, store: Path) -> None:
    """Replace a copy's pointers whose files the person has fetched since it was checked out."""
    if store.exists() and (git.cwd / ".git" / "lfs").exists():
        await git.attempt("lfs", "checkout")


def _name_in_store(oid: str) -> Path:
    return Path(oid[:2], oid[2:4], oid)


def file_behind(blob: bytes, store: Path) -> Path | None:
    """Return the place of the file that a pointer stands for, or None for any other blob."""
    pointer = _POINTER.match(blob)
    return store / _name_in_store(pointer[1].decode()) if pointer else None


def _copy_if_true(source: Path, target: Path, size: int) -> bool:
    """Copy a file if its content has the hash that is its name.

    An agent can put anything at `source`, even a link. But only content that it has named by its
    hash, and so knows already, is kept.
    """
    if not (source.is_file() and source.stat().st_size == size):
        return False
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft, content = Path(folder, "draft"), hashlib.sha256()
            with source.open("rb") as reading, draft.open("wb") as writing:
                while chunk := reading.read(min(_CHUNK_BYTES, size - writing.tell())):
                    content.update(chunk)
                    writing.write(chunk)
                writing.flush()
                os.fsync(writing.fileno())
            if content.hexdigest() != target.name:
                return False
            draft.replace(target)
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be written: {why}.", path=target, why=error.strerror)
        ) from error
    return True
