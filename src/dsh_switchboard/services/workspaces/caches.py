"""The folders in which package managers keep what they have downloaded for one project.

The person's own caches are never used, since their own programs trust what is in those. A project
has two. The agents' starts as a copy of the one in which work is judged, and nothing ever goes the
other way, so an agent cannot plant a package that its judge would install.
"""

import json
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
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import digest
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.workspaces import cached_packages
from dsh_switchboard.services.workspaces.folders import is_reached_without_links, remove_tree
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.surroundings import (
    CAN_GRANT_SEVERAL,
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
# There is one lock for each cache's folder.
_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class Cache:
    folder: Path
    seed: Self | None = None
    """The cache that this one starts as a copy of."""
    is_for_judging: bool = False

    @property
    def _record(self) -> Path:
        """The file that says that a setup has filled the cache, and has the packages' states."""
        return self.folder.with_name(f"{self.folder.name}.json")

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
            if self.is_for_judging or not self._record.exists():
                yield
                return
        yield

    async def make_ready(self, runner: Commands) -> None:
        """Make the cache if need be, and put the person's settings in place of any others."""
        places.data_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        if self.folder.is_symlink():
            self.folder.unlink()
        if not self.folder.exists():
            self._record.unlink(missing_ok=True)
            if self.seed and self.seed._record.exists():
                with suppress(Refusal, OSError):  # An empty cache serves too.
                    await self._copy_from(runner, self.seed)
            self.folder.mkdir(exist_ok=True)
        with suppress(OSError):  # Another setup may be doing the same, or links may be forbidden.
            self._link_settings()

    async def _copy_from(self, runner: Commands, seed: Self) -> None:
        staging = Path(tempfile.mkdtemp(prefix=".", suffix=".new", dir=self.folder.parent))
        try:
            # Checked code writes the seed and may have left links, so it is read in the sandbox.
            visible = Surroundings(readable=(seed.folder,))
            git = Git(runner, staging, root=staging, surroundings=visible)
            await git.shell('cp -a "$1" cache', seed.folder)
            (staging / "cache").rename(self.folder)
            write_file(self._record, "{}")
        finally:
            await to_thread.run_sync(remove_tree, staging)

    def _link_settings(self) -> None:
        for tool, (variable, names) in _SETTINGS.items():
            persons = Path(os.environ.get(variable) or Path.home() / f".{tool}")
            if (self.folder / tool).is_symlink():
                (self.folder / tool).unlink()
            (self.folder / tool).mkdir(exist_ok=True)
            for link, target in ((self.folder / tool / it, persons / it) for it in names):
                is_right = link.is_symlink() and link.readlink() == target
                if not is_right and is_reached_without_links(link):
                    remove_tree(link)
                    if target.exists():
                        link.symlink_to(target)

    def drop_what_has_changed(self) -> bool:
        """Empty the cache of each manager of which a package has changed since it was first seen.

        Checked code can write the cache, and must not reach the checks of later work in that way.
        Return whether anything was dropped. This blocks.
        """
        if not self.is_for_judging:
            return False
        known: cached_packages.Seals = {}
        with suppress(OSError, ValueError):
            known = json.loads(self._record.read_bytes())
        seals, changed = cached_packages.compare(self.folder, known)
        managers = {name.partition("/")[0] for name in changed}
        for manager in managers:
            remove_tree(self.folder / manager)
        kept = {name: it for name, it in seals.items() if name.partition("/")[0] not in managers}
        if kept != known:
            write_file(self._record, json.dumps(kept))
        return bool(changed)

    def note_filled(self) -> None:
        """Record that a setup has passed with this cache. This blocks."""
        self.drop_what_has_changed()
        if not self._record.exists():
            write_file(self._record, "{}")


async def signs_in(git: Git) -> list[str]:
    """Return the names of a repository's files that show which package managers it uses."""
    pathspecs = (f":(glob)**/{name}" for name in (*_SIGNS_OF_PNPM, _SIGN_OF_NEW_YARN))
    return sorted({posixpath.basename(it) for it in await git.paths("ls-files", "--", *pathspecs)})


def _with_option(variable: str, option: str) -> Variables:
    return {variable: f"{os.environ.get(variable, '')} {option}".strip()}


def of_copy(git_dir: str, root: Path, *, judges: bool, is_private: bool) -> Cache:
    """Return the cache for a copy in the folder `root`. A private one lies in that folder."""
    project = places.caches_directory() / digest(git_dir)[:16]
    for_judging = Cache(project / "checks", is_for_judging=True)
    if is_private or not CAN_GRANT_SEVERAL:
        return Cache(root / "cache", seed=for_judging, is_for_judging=judges)
    return for_judging if judges else Cache(project / "agents", seed=for_judging)
