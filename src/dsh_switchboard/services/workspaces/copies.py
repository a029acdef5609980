"""Makes, resets and cleans a copy: a clone of the person's repository in which an agent works.

A copy borrows the repository's objects but has refs of its own. So a sandbox that may write only
the copy can commit there, and cannot move the person's branches.

A copy lies two levels below its team's pool, as in `POOL/1-api/work`. The folder in between, here
`POOL/1-api`, is the copy's *root*: the one directory that the copy's sandbox may write.
"""

import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from dsh_switchboard.core import credentials, places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.sessions.projects import ORIGIN_FILE
from dsh_switchboard.services.workspaces import file_rules, lfs, sparse, submodules
from dsh_switchboard.services.workspaces.caches import Cache
from dsh_switchboard.services.workspaces.folders import is_reached_without_links, remove_tree
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.records import Repository
from dsh_switchboard.services.workspaces.refs import Refs
from dsh_switchboard.services.workspaces.surroundings import Surroundings, Variables

WORK_BRANCH = "switchboard-work"
LEFT_OVER = "left-over-"
"""The prefix of a folder that holds files which were moved aside and could not be committed."""

# There is one lock for each copy's path, so that two tasks never make the same copy at once.
_making: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class Copy:
    """One copy of a repository, which may not have been made yet."""

    runner: Commands
    repository: Repository
    path: Path
    """The top of the copy's work tree."""
    cache: Cache
    also_hidden: tuple[Path, ...] = ()
    """Further directories that no program in the copy may see."""

    @property
    def root(self) -> Path:
        """The directory that a sandbox which works in this copy may write."""
        return self.path.parent

    @property
    def pool(self) -> Path:
        """The team's folder of copies, which no member can write."""
        return self.root.parent

    @property
    def directory(self) -> Path:
        """The folder in the copy that matches the folder in which the work was asked for."""
        inner = self.path / self.repository.subfolder
        return inner if inner.is_dir() else self.path

    @property
    def exists(self) -> bool:
        # A peer can write its whole pool. If it put a link there, our sandbox would follow the link
        # and be able to write some other directory.
        is_linked = any(each.is_symlink() for each in (self.pool, self.root, self.path))
        return (self.path / ".git" / "HEAD").is_file() and not is_linked

    @property
    def installation_record(self) -> Path:
        """The file that says what the setup has installed in this copy."""
        return self.pool / f"{self.root.name}-{self.path.name}.setup.json"

    @property
    def reset_mark(self) -> Path:
        """The file that says that this copy's work has been saved, and its reset has not ended."""
        return self.pool / f"{self.root.name}-{self.path.name}.resetting"

    @cached_property
    def surroundings(self) -> Surroundings:
        """What a program in the copy can see: no other copy, and none of the person's files."""
        # Node looks for a package in every folder above the file that imports it, so those
        # `node_modules` are hidden too.
        packages = (folder / "node_modules" for folder in self.pool.parents)
        persons = (*self.repository.checkouts, Path(self.repository.git_dir))
        secrets = (*credentials.paths(), *map(Path, self.repository.credential_files))
        variables: Variables = dict.fromkeys(credentials.variables())
        if Path.home().resolve() / ".gitconfig" in secrets:  # On macOS, git could not open it.
            variables["GIT_CONFIG_GLOBAL"] = os.devnull
        # Each path costs every command some time, so those that do not exist are left out.
        others = filter(os.path.exists, (*persons, *packages, *self.also_hidden, *secrets))
        return Surroundings(
            tree=self.path,
            hidden=(places.data_directory(), self.pool, *others),
            readable=(*self.repository.borrowed, self.root),
            own_variables=variables,
        )

    @property
    def surroundings_with_cache(self) -> Surroundings:
        """The same for a setup, a check or an agent, which may also write the package cache."""
        plain, cache = self.surroundings, self.cache
        variables = plain.own_variables | cache.variables(self.repository.signs_of_managers)
        # Some managers record full paths, which in a copied cache still lead to its seed.
        readable = (*plain.readable, *([cache.seed.folder] if cache.seed else []))
        return replace(plain, readable=readable, writable=(cache.folder,), own_variables=variables)

    @property
    def git(self) -> Git:
        # With these set, git never falls back to a repository in a folder above the copy.
        env = {"GIT_DIR": str(self.path / ".git"), "GIT_WORK_TREE": str(self.path)}
        env |= self.repository.identity
        settings = {"core.sparseCheckout": "true"} if self.repository.left_out else {}
        return Git(self.runner, self.path, self.root, self.surroundings, env, settings)

    @property
    def repositories(self) -> dict[str, Git]:
        """Git for the copy and for each of its submodules, by what their paths start with."""
        git = self.git
        return {"": git} | submodules.checked_out(git, self.repository.submodules)

    @property
    def refs(self) -> Refs:
        """The refs of the person's repository, with the copies' packs readable."""
        return Refs(self.runner, self.repository, self.pool)

    async def ensure(self, commit: str) -> bool:
        """Make the copy at that commit unless it exists. Return whether it existed already."""
        async with _making.setdefault(self.path, anyio.Lock()):
            if self.exists:
                return True
            try:
                await self._make(commit)
            except OSError as error:
                message = f"{self.path} cannot be made: {error.strerror}."
                raise Refusal("write-failed", message) from error
            return False

    async def _make(self, commit: str) -> None:
        """Build the copy where no session can write, and then move it into place in one step."""
        places.data_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        # The origin file says which project the copies belong to. The ignore file keeps them out of
        # any repository that the pool may lie in.
        files = {self.pool / ORIGIN_FILE: self.repository.top, self.pool / ".gitignore": "*\n"}
        for path in (self.pool, self.root, *files):
            if path.is_symlink():
                path.unlink()
        self.root.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
        self.installation_record.unlink(missing_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".", suffix=".new", dir=self.pool))
        draft = Copy(self.runner, self.repository, staging / "copy", self.cache)
        try:
            await draft._clone()
            await draft._check_out(commit)
            if self.repository.rules.marks_text:
                await draft._keep_committed_line_endings()
            await to_thread.run_sync(draft.add_included_files)
            await file_rules.ignore(draft.git, self.repository.included)
            if os.path.lexists(self.path):
                await to_thread.run_sync(self.set_aside, self.path)
            draft.path.rename(self.path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    async def _clone(self) -> None:
        repository = self.repository
        rules = self.repository.rules
        settings = rules.settings | {
            "user.name": repository.name,
            "user.email": repository.email,
            "commit.gpgSign": "false",
            "core.ignoreStat": "false",
            "core.logAllRefUpdates": "true",
        }
        if repository.left_out:
            settings |= {"core.sparseCheckout": "true", "core.sparseCheckoutCone": "false"}
        if repository.is_partial:  # Git would otherwise refuse to commit what it has no object of.
            settings["remote.origin.promisor"] = "true"
        # The copy does not read the person's own rule files, since `file_rules.carry_over` gives it
        # their content. Git resolves a relative path here from the top of the work tree.
        if rules.attributes_file:
            settings["core.attributesFile"] = ".git/info/personal-attributes"
        if rules.excludes_file:
            settings["core.excludesFile"] = os.devnull
        options = [f"--config={key}={value}" for key, value in settings.items()]
        # Git refuses a repository that another user owns unless `safe.directory` lists it. The
        # checkout passed that test in `repository.survey`, but its git directory needs an entry of
        # its own, also for the second git process that a clone starts.
        trust = ("-c", f"safe.directory={repository.git_dir}")
        options += [
            "--origin=origin",
            f"--upload-pack={shlex.join(('git', *trust, 'upload-pack'))}",
        ]
        clone = ("clone", "--quiet", "--shared", "--no-checkout", "--template=", *options)
        personal = [Path(file) for file in (rules.excludes_file, rules.attributes_file) if file]
        visible = Surroundings(readable=(*repository.readable, *personal))
        git = Git(self.runner, cwd=self.root, root=self.root, surroundings=visible)
        await git(*trust, *clone, "--", repository.git_dir, str(self.path))
        # Git does not share the objects of a shallow clone by itself.
        alternates = self.path / ".git" / "objects" / "info" / "alternates"
        lenders = [f"{repository.git_dir}/objects"]
        if store := repository.other_lfs_store:
            lenders.append(str(lfs.lend(store)))
        alternates.write_text("".join(f"{each}\n" for each in lenders), encoding="utf-8")
        await file_rules.carry_over(git, rules, Path(repository.git_dir), self.path / ".git")

    async def _check_out(self, commit: str) -> None:
        git = self.git
        await sparse.write_patterns(git, self.repository.left_out)
        await git("checkout", "--quiet", "--force", "-B", WORK_BRANCH, commit, "--")
        await submodules.check_out(git, self.repository.submodules, force=True)

    async def _keep_committed_line_endings(self) -> None:
        # The search would stop at the first file that the clone has never fetched.
        if not (self.repository.is_partial and self.repository.left_out):
            await file_rules.keep_committed_line_endings(self.git)

    def add_included_files(self) -> None:
        """Copy in the ignored files that `.worktreeinclude` names, as the person has them now."""
        for name in self.repository.included:
            source = Path(self.repository.top, name)
            target = self.path / name
            if os.path.lexists(source) and all(map(is_reached_without_links, (source, target))):
                remove_tree(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)

    def set_aside(self, path: Path) -> None:
        """Move something out of the way without deleting it, since it may be somebody's work."""
        if path.is_symlink() or (path.is_dir() and not any(path.iterdir())):
            remove_tree(path)
        else:
            folder = Path(tempfile.mkdtemp(prefix=LEFT_OVER, dir=self.root))
            path.rename(folder / path.name)

    def unlock(self) -> None:
        """Remove the lock files that a killed git left. Call this only while the copy is unused."""
        for tree in ("", *(each.path for each in self.repository.submodules)):
            git_dir = self.path / tree / ".git"
            for lock in (*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock")):
                if is_reached_without_links(lock):
                    remove_tree(lock)

    async def reset(self, commit: str) -> None:
        """Put the copy at a commit. Ignored files stay, since the setup installed them."""
        self.unlock()
        # Checking out does not end a rebase or a series of picks that was left half done.
        for name in ("rebase-merge", "rebase-apply", "sequencer"):
            state = self.path / ".git" / name
            if is_reached_without_links(state):
                remove_tree(state)
        await self._check_out(commit)
        await self.git("clean", "--quiet", "--force", "-d")
        await lfs.fill_in(self.git, self.repository.lfs_store)
        await self._keep_committed_line_endings()

    async def remove_ignored_files(self, kept: list[str]) -> None:
        """Remove every untracked file, except `kept` and those that `.worktreeinclude` names."""
        all_names = (*kept, *self.repository.included)
        for prefix, git in self.repositories.items():
            names = (name.removeprefix(prefix) for name in all_names if name.startswith(prefix))
            # An argument must be valid UTF-8, so any other byte becomes `?`, which matches any.
            patterns = (file_rules.pattern_for(name).encode(errors="replace") for name in names)
            spared = (f"--exclude={pattern.decode()}" for pattern in patterns)
            # The second `--force` also removes nested repositories, and `-x` the ignored files.
            await git("clean", "--quiet", "--force", "--force", "-d", "-x", *spared)
