"""A directory's project, which is its repository. Git's files are read, and git is not run."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path, PureWindowsPath

from sqlalchemy import select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import KEY_LIMIT, Settings
from dsh_switchboard.core.text import fold
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import repositories

ORIGIN_FILE = "switchboard-origin"
"""Lies in a team's folder of copies, and names the checkout that they are copies of."""

_GIT_FILE_LIMIT = 256 * 1024
_REMOTE = re.compile(r"^\s*url\s*=\s*(.+?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class _Repository:
    machine: str
    root: str
    """Its main checkout."""
    remotes: list[str]

    def is_related_to(self, other: "_Repository") -> bool:
        if {self.root, *self.remotes} & {other.root, *other.remotes}:
            return True
        if self.remotes and other.remotes:
            return False
        # With no remote to go by, a namesake is taken for its twin elsewhere or its old place.
        return self.machine != other.machine or not os.path.isdir(other.root)  # noqa: PTH112


def folder_name(directory: str | None) -> str | None:
    # PureWindowsPath splits on both kinds of slash.
    return fold(PureWindowsPath(directory or "").name) or None


def new_name(text: str) -> str:
    """For a project that may have no session yet. No folder's name is longer."""
    name = fold(text)
    if len(name) > KEY_LIMIT:
        raise Refusal("too-large", f"A project's name has at most {KEY_LIMIT} characters.")
    return name


def read_git_file(path: Path) -> str:
    """Return the text of one of git's small files, or nothing if it cannot be read.

    No link is followed, since a session could point one at a file that it may not read.
    """
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(_GIT_FILE_LIMIT).strip()
    return ""


def _checkout_of(directory: Path) -> Path | None:
    # A home directory under git holds dotfiles, and is no project of all that lies below it.
    ceilings = {str(Path.home()), *os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)}
    for each in (directory, *directory.parents):
        if each != directory and str(each) in ceilings:
            break
        if os.path.lexists(each / ".git"):
            return each
    return None


def _locate(directory: Path) -> tuple[Path, Path] | None:
    """The main checkout and the git directory of the repository that a directory is in."""
    checkout = _checkout_of(directory)
    if checkout is None:
        return None
    origin = origin_of_copy(checkout)
    if origin:
        checkout = _checkout_of(origin) or checkout
    return _main_checkout_of(checkout)


def origin_of_copy(directory: Path) -> Path | None:
    """Return the checkout behind a directory in a team's copy, or in one of dsh's own worktrees."""
    for folder in directory.parents:
        if origin := read_git_file(folder / ORIGIN_FILE):
            return Path(origin)
    outer, separator, _ = directory.as_posix().partition("/.agents/worktrees/")
    return Path(outer) if outer and separator else None


def _main_checkout_of(checkout: Path) -> tuple[Path, Path]:
    git_dir = checkout / (read_git_file(checkout / ".git").removeprefix("gitdir: ") or ".git")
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
        if place := read_git_file(link):
            found.append((link.parent / place).parent)
    return [Path(os.path.realpath(each)) for each in found]


def shared_git_dir(checkout: Path) -> Path | None:
    """Return the git directory that a linked worktree shares, or None for any other folder."""
    main, git_dir = _main_checkout_of(checkout)
    return None if main == checkout else Path(os.path.realpath(git_dir))


def checkout_root(directory: str) -> str:
    """The top of the checkout or worktree that a directory is in, or else the directory."""
    return str(_checkout_of(Path(directory)) or directory)


def _plain_remote(url: str) -> str:
    """The same for ssh and https, and with no password."""
    if url.startswith("/"):
        return url.rstrip("/").removesuffix("/.git")
    place = url.rpartition("://")[2].rpartition("@")[2]
    return re.sub(r":(\d+/)?", "/", place).rstrip("/").removesuffix(".git").lower()


def _configured_name(settings: Settings, directory: Path) -> str | None:
    named = (each for each in (directory, *directory.parents) if each in settings.projects)
    return next((fold(settings.projects[each]) for each in named), None)


def _identify(settings: Settings, directory: str) -> str | _Repository | None:
    """A project's name, or the repository whose name the store must give."""
    if name := _configured_name(settings, Path(directory)):
        return name
    found = _locate(Path(directory))
    if found is None:
        return folder_name(directory)
    root, git_dir = found
    remotes = sorted(
        {_plain_remote(url) for url in _REMOTE.findall(read_git_file(git_dir / "config"))}
    )
    return _configured_name(settings, root) or _Repository(
        settings.machine_name, str(root), remotes
    )


def _usual_name(repository: _Repository) -> str:
    return (folder_name(repository.root) or "root").removesuffix(".git")


def usual_name(settings: Settings, directory: str) -> str | None:
    """For where there is no store. Two repositories can have the same."""
    found = _identify(settings, directory)
    return _usual_name(found) if isinstance(found, _Repository) else found


def _name_of(tx: Transaction, repository: _Repository) -> str:
    """The first repository with a name keeps it. The next has its parent folder's in front."""
    here = (repositories.c.machine == repository.machine, repositories.c.root == repository.root)
    if known := tx.execute(select(repositories.c.project).where(*here)).scalar():
        return str(known)

    def is_free(name: str) -> bool:
        rows = tx.execute(select(repositories).where(repositories.c.project == name))
        others = (_Repository(row.machine, row.root, row.remotes) for row in rows)
        return all(map(repository.is_related_to, others))

    usual = _usual_name(repository)
    longer = f"{folder_name(str(Path(repository.root).parent)) or 'other'}-{usual}"
    numbered = (f"{longer}-{number}" for number in count(2))
    return next(name for name in chain([usual, longer], numbered) if is_free(name))


def of(tx: Transaction, settings: Settings, directory: str | None) -> str | None:
    found = _identify(settings, directory) if directory else None
    return _name_of(tx, found) if isinstance(found, _Repository) else found


def register(tx: Transaction, settings: Settings, directory: str | None) -> str | None:
    """Like `of`, and a repository keeps that name from now on."""
    found = _identify(settings, directory) if directory else None
    if not isinstance(found, _Repository):
        return found
    name = _name_of(tx, found)
    key = {"machine": found.machine, "root": found.root}
    tx.upsert(repositories, key, {"project": name, "remotes": found.remotes})
    return name


def is_repository(tx: Transaction, name: str) -> bool:
    query = select(repositories.c.root).where(repositories.c.project == name)
    return tx.execute(query.limit(1)).first() is not None


def main_checkouts(tx: Transaction, project: str) -> list[str]:
    here = (repositories.c.project == project, repositories.c.machine == tx.machine)
    roots = tx.execute(select(repositories.c.root).where(*here).order_by(repositories.c.root))
    return [os.path.realpath(root) for root in roots.scalars()]
