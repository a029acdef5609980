"""The folders in which package managers keep what they have downloaded for one project.

The person's own caches are never used, since their own programs trust what is in those. Nor may an
agent plant a package that its judge would install. So a project has a *trusted* cache, which only
the person's own commits write, and every other cache starts as a copy of that.
"""

import os
import posixpath
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import digest
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.workspaces.folders import is_reached_without_links, remove_tree
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.surroundings import (
    Surroundings,
    Variables,
)

_FOLDERS = {
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm/store",
    "pnpm_config_cache_dir": "pnpm/cache",
    "PNPM_HOME": "pnpm-home",
    "YARN_GLOBAL_FOLDER": "yarn",
    "COREPACK_HOME": "corepack",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": "go/build",
    "CARGO_HOME": "cargo",
    "MAVEN_USER_HOME": "maven",
    "GRADLE_USER_HOME": "gradle",
    "PRE_COMMIT_HOME": "pre-commit",
}
_SIGNS_OF_PNPM = ("pnpm-lock.yaml", "pnpm-workspace.yaml")
_SIGN_OF_NEW_YARN = ".yarnrc.yml"
# Cargo and Gradle keep their settings in the same folder as their downloads. For each, this has the
# variable that names the person's folder, and what is linked from there.
_SETTINGS = {
    "cargo": ("CARGO_HOME", ("config.toml", "config", "bin")),
    "gradle": (
        "GRADLE_USER_HOME",
        ("gradle.properties", "init.gradle", "init.gradle.kts", "init.d"),
    ),
}
# These managers run what they have downloaded from the cache, and put none of it into the tree.
_USED_IN_PLACE = ("go/pkg", "cargo/registry", "cargo/git", "maven", "gradle/caches", "yarn/cache")

# There is one lock for each cache's folder.
_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class Cache:
    folder: Path
    seed: Self | None = None
    """The cache that this one starts as a copy of."""
    is_for_judging: bool = False

    @property
    def _mark(self) -> Path:
        """The file which says that a setup has passed with this cache."""
        return self.folder.with_name(f"{self.folder.name}.filled")

    def variables(self, signs: Collection[str]) -> Variables:
        """Return the variables that have package managers use this cache. See `signs_in`."""
        folders = dict(_FOLDERS)
        # npm warns of these, which are for pnpm before version 11.
        if any(name in signs for name in _SIGNS_OF_PNPM):
            folders |= {"npm_config_store_dir": "pnpm/store", "npm_config_cache_dir": "pnpm/cache"}
        # Yarn 2 and later would pass over a cache that the project has committed.
        if _SIGN_OF_NEW_YARN not in signs:
            folders["YARN_CACHE_FOLDER"] = "yarn/classic"
        # Package managers also read these names in the other case.
        found: Variables = {name.swapcase(): None for name in folders if name.islower()}
        found |= {name: str(self.folder / folder) for name, folder in folders.items()}
        # An edit to an installed file must not reach the cache through a link.
        found["UV_LINK_MODE"] = "copy"
        repository = f"-Dmaven.repo.local={self.folder / 'maven' / 'repository'}"
        if " " in repository:  # Maven would split its own variable there.
            found |= _with_option("JAVA_TOOL_OPTIONS", f'"{repository}"')
        else:
            found |= _with_option("MAVEN_OPTS", repository)
        # Go would otherwise report a test as passed because it has passed before.
        return found | (_with_option("GOFLAGS", "-count=1") if self.is_for_judging else {})

    @asynccontextmanager
    async def in_turn(self) -> AsyncIterator[None]:
        """Wait for the other setups, while one's download would save the next from repeating it."""
        async with _locks.setdefault(self.folder, anyio.Lock()):
            if not self._mark.exists():
                yield
                return
        yield

    def note_filled(self) -> None:
        with suppress(OSError):  # Checked code may have made it first, even as a link.
            self._mark.open("x").close()

    async def make_ready(self, runner: Commands) -> bool:
        """Make the cache if need be. Return whether that has outdated what a copy has installed."""
        is_new = self.folder.is_symlink() or not self.folder.is_dir()
        if is_new:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            self.discard()
            if self.seed and self.seed._mark.exists():
                with suppress(Refusal, OSError):  # An empty cache serves too.
                    await self._copy_from(runner, self.seed)
            self.folder.mkdir(exist_ok=True)
        with suppress(OSError):  # Another setup may be doing the same, or links may be forbidden.
            self._link_settings()
        return is_new and any((self.folder / name).exists() for name in _USED_IN_PLACE)

    def discard(self) -> None:
        """Remove the cache. It is moved first, so that a kill leaves no half of it in use."""
        removed = self.folder.with_name(f".{self.folder.name}.removed")
        remove_tree(self._mark)
        remove_tree(removed)
        if os.path.lexists(self.folder):
            self.folder.rename(removed)
            remove_tree(removed)

    async def _copy_from(self, runner: Commands, seed: Self) -> None:
        staging = Path(tempfile.mkdtemp(prefix=".", suffix=".new", dir=self.folder.parent))
        try:
            # A setup writes the seed and may have left links, so it is read in the sandbox.
            visible = Surroundings(readable=(seed.folder,))
            git = Git(runner, staging, root=staging, surroundings=visible)
            await git.shell('cp -a "$1" cache', seed.folder)
            (staging / "cache").rename(self.folder)
            self.note_filled()
        finally:
            await to_thread.run_sync(remove_tree, staging)

    def _link_settings(self) -> None:
        for tool, (variable, names) in _SETTINGS.items():
            persons = Path(os.environ.get(variable) or Path.home() / f".{tool}")
            for name in (each for each in names if (persons / each).exists()):
                link = self.folder / tool / name
                link.parent.mkdir(exist_ok=True)
                if is_reached_without_links(link) and not os.path.lexists(link):
                    link.symlink_to(persons / name)


async def signs_in(git: Git) -> list[str]:
    """Return the names of a repository's files that show which package managers it uses."""
    pathspecs = (f":(glob)**/{name}" for name in (*_SIGNS_OF_PNPM, _SIGN_OF_NEW_YARN))
    return sorted({posixpath.basename(it) for it in await git.paths("ls-files", "--", *pathspecs)})


def _with_option(variable: str, option: str) -> Variables:
    return {variable: f"{os.environ.get(variable, '')} {option}".strip()}


def trusted(git_dir: str) -> Cache:
    return Cache(places.caches_directory() / digest(git_dir)[:16] / "trusted", is_for_judging=True)


def for_agents(git_dir: str) -> Cache:
    seed = trusted(git_dir)
    return Cache(seed.folder.with_name("agents"), seed)


def private(git_dir: str, root: Path, *, is_for_judging: bool) -> Cache:
    """Return a cache that lies in the folder around one copy, and goes with it."""
    return Cache(root / "cache", trusted(git_dir), is_for_judging)
