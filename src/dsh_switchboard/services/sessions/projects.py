"""Works out which project a directory belongs to.

A project is a git repository with all its worktrees and copies, unless the `[projects]` setting
names one for the directory. Outside any repository, the folder's name is the project.

This reads git's files and never runs git, since a repository's configuration can name programs.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path, PureWindowsPath

from sqlalchemy import select

from dsh_switchboard.core.checkouts import checkout_of
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import KEY_LIMIT, Settings
from dsh_switchboard.core.text import fold
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import repositories

ORIGIN_FILE = "switchboard-origin"
"""The file, in a team's folder of copies, that names the checkout which they are copies of."""

_GIT_FILE_LIMIT = 256 * 1024
_REMOTE = re.compile(r"^\s*url\s*=\s*(.+?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class _Repository:
    machine: str
    root: str
    """The path of the main checkout."""
    remotes: list[str]

    def is_related_to(self, other: "_Repository") -> bool:
        """Say whether two repositories with the same name are clones of one project."""
        if {self.root, *self.remotes} & {other.root, *other.remotes}:
            return True
        if self.remotes and other.remotes:
            return False
        # With no remotes to compare, assume that the other is a clone on another machine, or else
        # this same repository before it was moved.
        return self.machine != other.machine or not os.path.isdir(other.root)  # noqa: PTH112


def folder_name(directory: str | None) -> str | None:
    """Return the last part of a path in the form in which names are compared, or None if empty."""
    # PureWindowsPath splits on both kinds of slash.
    return fold(PureWindowsPath(directory or "").name) or None


def new_name(text: str) -> str:
    """Normalize a project's name as the person typed it, and refuse one that is too long.

    The project need not have a session yet. The limit is one that no folder's name exceeds.
    """
    name = fold(text)
    if len(name) > KEY_LIMIT:
        raise Refusal(
            "too-large", _("A project's name has at most {limit} characters.", limit=KEY_LIMIT)
        )
    return name


def read_git_file(path: Path) -> str:
    """Return the text of one of git's small files, or an empty string if it cannot be read.

    No link is followed, since a session could point one at a file that it may not read.
    """
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(_GIT_FILE_LIMIT).strip()
    return ""


def _locate(directory: Path) -> tuple[Path, Path] | None:
    """Return the main checkout and the git directory of the repository that a directory is in."""
    checkout = checkout_of(directory)
    if checkout is None:
        return None
    origin = origin_of_copy(checkout)
    if origin:
        checkout = checkout_of(origin) or checkout
    return _maincheckout_of(checkout)


def origin_of_copy(directory: Path) -> Path | None:
    """Return the original checkout, if the directory is in a team's copy or a worktree of dsh's."""
    for folder in directory.parents:
        if origin := read_git_file(folder / ORIGIN_FILE):
            return Path(origin)
    outer, separator, _inner = directory.as_posix().partition("/.agents/worktrees/")
    return Path(outer) if outer and separator else None


def _maincheckout_of(checkout: Path) -> tuple[Path, Path]:
    """Return the main checkout and the shared git directory of a checkout or a linked worktree."""
    # In a linked worktree `.git` is a file, such as "gitdir: /shop/.git/worktrees/fix". The folder
    # that it names has a file `commondir`, with the path of the shared git directory.
    linked_to = read_git_file(checkout / ".git").removeprefix("gitdir: ")
    git_dir = checkout / (linked_to or ".git")
    common = read_git_file(git_dir / "commondir")
    if not common:
        return checkout, git_dir
    git_dir = Path(os.path.normpath(git_dir / common))
    # A bare repository, such as `shop.git`, has no checkout and stands for itself.
    main = git_dir.parent if git_dir.name.startswith(".") else git_dir
    return main, git_dir


def checkouts_of(git_dir: Path) -> list[Path]:
    """Return the main checkout and the linked worktrees that share a git directory."""
    found = [git_dir.parent] if git_dir.name == ".git" else []
    for link in git_dir.glob("worktrees/*/gitdir"):
        if dot_git_of_worktree := read_git_file(link):
            found.append((link.parent / dot_git_of_worktree).parent)
    return [Path(os.path.realpath(each)) for each in found]


def shared_git_dir(checkout: Path) -> Path | None:
    """Return the git directory that a linked worktree shares, or None for any other folder."""
    main, git_dir = _maincheckout_of(checkout)
    return None if main == checkout else Path(os.path.realpath(git_dir))


def checkout_root(directory: str) -> str:
    """Return the top of the checkout or worktree that a directory is in, or else the directory."""
    return str(checkout_of(Path(directory)) or directory)


def _plain_remote(url: str) -> str:
    """Reduce a remote's URL to a form with no password, which is equal for ssh and https.

    `git@host:me/shop.git` and `https://me:pw@host:443/me/shop` both become `host/me/shop`.
    """
    if url.startswith("/"):
        return url.rstrip("/").removesuffix("/.git")
    host_and_path = url.rpartition("://")[2].rpartition("@")[2]
    return re.sub(r":(\d+/)?", "/", host_and_path).rstrip("/").removesuffix(".git").lower()


def _configured_name(settings: Settings, directory: Path) -> str | None:
    """Return the name that `[projects]` gives to the directory or its nearest listed parent."""
    named = (each for each in (directory, *directory.parents) if each in settings.projects)
    return next((fold(settings.projects[each]) for each in named), None)


def _identify(settings: Settings, directory: str) -> str | _Repository | None:
    """Return a directory's project name, or its repository if the store must choose the name."""
    if name := _configured_name(settings, Path(directory)):
        return name
    found = _locate(Path(directory))
    if found is None:
        return folder_name(directory)
    root, git_dir = found
    remotes = sorted(
        {_plain_remote(url) for url in _REMOTE.findall(read_git_file(git_dir / "config"))}
    )
    if name := _configured_name(settings, root):
        return name
    return _Repository(settings.machine_name, str(root), remotes)


def _usual_name(repository: _Repository) -> str:
    return (folder_name(repository.root) or "root").removesuffix(".git")


def usual_name(settings: Settings, directory: str) -> str | None:
    """Return a directory's project without asking the store.

    Unlike `of`, this can give the same name to two unrelated repositories.
    """
    found = _identify(settings, directory)
    return _usual_name(found) if isinstance(found, _Repository) else found


def _name_of(tx: Transaction, repository: _Repository) -> str:
    """Return a repository's project name, choosing a free one if it has none yet.

    The first repository with a name keeps it. An unrelated one gets its parent folder's name in
    front, as in `work-shop`, and then a number too if that is taken.
    """
    here = (repositories.c.machine == repository.machine, repositories.c.root == repository.root)
    if known := tx.execute(select(repositories.c.project).where(*here)).scalar():
        return str(known)

    def is_free(name: str) -> bool:
        rows = tx.execute(select(repositories).where(repositories.c.project == name))
        others = (_Repository(row.machine, row.root, row.remotes) for row in rows)
        return all(map(repository.is_related_to, others))

    usual = _usual_name(repository)
    with_parent = f"{folder_name(str(Path(repository.root).parent)) or 'other'}-{usual}"
    numbered = (f"{with_parent}-{number}" for number in count(2))
    return next(name for name in chain([usual, with_parent], numbered) if is_free(name))


def of(tx: Transaction, settings: Settings, directory: str | None) -> str | None:
    """Return the name of a directory's project, without storing anything."""
    found = _identify(settings, directory) if directory else None
    return _name_of(tx, found) if isinstance(found, _Repository) else found


def register(tx: Transaction, settings: Settings, directory: str | None) -> str | None:
    """Return the name of a directory's project, and reserve it for that repository."""
    found = _identify(settings, directory) if directory else None
    if not isinstance(found, _Repository):
        return found
    name = _name_of(tx, found)
    key = {"machine": found.machine, "root": found.root}
    tx.upsert(repositories, key, {"project": name, "remotes": found.remotes})
    return name


def is_repository(tx: Transaction, name: str) -> bool:
    """Say whether a project's name belongs to a registered repository."""
    query = select(repositories.c.root).where(repositories.c.project == name)
    return tx.execute(query.limit(1)).first() is not None


def main_checkouts(tx: Transaction, project: str) -> list[str]:
    """Return the real paths of a project's main checkouts on this machine."""
    here = (repositories.c.project == project, repositories.c.machine == tx.machine)
    roots = tx.execute(select(repositories.c.root).where(*here).order_by(repositories.c.root))
    return [os.path.realpath(root) for root in roots.scalars()]
