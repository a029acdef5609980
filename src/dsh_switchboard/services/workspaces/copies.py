"""A copy of a repository, which one sandbox can commit in and which reaches none of its refs."""

import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.sessions.projects import ORIGIN_FILE
from dsh_switchboard.services.workspaces import file_rules
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.refs import Refs
from dsh_switchboard.services.workspaces.repository import Repository
from dsh_switchboard.services.workspaces.surroundings import Surroundings

WORK_BRANCH = "switchboard-work"
LEFT_OVER = "left-over-"
"""Begins the name of a folder that holds what could not be kept as a commit."""

_making: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


def remove_tree(path: Path) -> None:
    """Also removes what a package manager has made read-only. No link is followed."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, each) for each in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    if path.exists():
        shutil.rmtree(path)


@dataclass(frozen=True)
class Copy:
    runner: Commands
    repository: Repository
    path: Path
    """Its parent is the root of every sandbox that writes it."""

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def pool(self) -> Path:
        """The team's folder of copies, which no member can write."""
        return self.root.parent

    @property
    def directory(self) -> Path:
        """The counterpart of the folder in which the work was asked for."""
        inner = self.path / self.repository.subfolder
        return inner if inner.is_dir() else self.path

    @property
    def exists(self) -> bool:
        # A peer can write its whole pool, and a link there would give our sandbox another root.
        is_linked = any(each.is_symlink() for each in (self.pool, self.root, self.path))
        return (self.path / ".git" / "HEAD").is_file() and not is_linked

    @property
    def installation_record(self) -> Path:
        """The file that says what the setup has installed in this copy."""
        return self.pool / f"{self.root.name}-{self.path.name}.setup.json"

    @property
    def surroundings(self) -> Surroundings:
        """What works in the copy sees no other copy, and none of the person's working files."""
        # Node looks for a package in every folder above the file that wants it.
        packages = (folder / "node_modules" for folder in self.pool.parents)
        hidden = (*self.repository.checkouts, places.data_directory(), self.pool, *packages)
        return Surroundings(
            tree=self.path,
            hidden=tuple(each for each in hidden if each.is_dir()),
            readable=(Path(self.repository.git_dir, "objects"), self.root),
        )

    @property
    def git(self) -> Git:
        # These are named so that git never takes a repository above the copy for it.
        env = {"GIT_DIR": str(self.path / ".git"), "GIT_WORK_TREE": str(self.path)}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"] = self.repository.name
            env[f"GIT_{role}_EMAIL"] = self.repository.email
        return Git(self.runner, self.path, self.root, self.surroundings, env)

    @property
    def refs(self) -> Refs:
        return Refs(self.runner, self.repository, self.root)

    async def ensure(self, commit: str) -> bool:
        """Make it, at that commit, unless it is there. Returns whether it was."""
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
        """It is built where no session can write, and appears whole or not at all."""
        places.data_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        # The ignore file keeps a repository above the pool from taking the copies in.
        files = {self.pool / ORIGIN_FILE: self.repository.top, self.pool / ".gitignore": "*\n"}
        for path in (self.pool, self.root, *files):
            if path.is_symlink():
                path.unlink()
        self.root.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
        self.installation_record.unlink(missing_ok=True)
        staging = Path(tempfile.mkdtemp(".new", ".", self.pool))
        draft = Copy(self.runner, self.repository, staging / "copy")
        try:
            await draft._clone()
            await draft.git("checkout", "--quiet", "--force", "-B", WORK_BRANCH, commit, "--")
            if self.repository.rules.marks_text:
                await file_rules.spare_line_endings(draft.git)
            await to_thread.run_sync(draft.add_included_files)
            await file_rules.ignore(draft.git, self.repository.included)
            if os.path.lexists(self.path):
                await to_thread.run_sync(self.set_aside, self.path)
            draft.path.rename(self.path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    async def _clone(self) -> None:
        repository, rules = self.repository, self.repository.rules
        settings = rules.settings | {
            "user.name": repository.name,
            "user.email": repository.email,
            "commit.gpgSign": "false",
            "core.ignoreStat": "false",
            "core.logAllRefUpdates": "true",
        }
        # The copy has its own versions of these. Git takes a path from the top of the work tree.
        if rules.attributes_file:
            settings["core.attributesFile"] = ".git/info/personal-attributes"
        if rules.excludes_file:
            settings["core.excludesFile"] = os.devnull
        options = [f"--config={key}={value}" for key, value in settings.items()]
        # The survey found that the person trusts the checkout, whoever owns it. That trust does
        # not extend to its git directory by itself, nor to the second git that a clone starts.
        trust = ("-c", f"safe.directory={repository.git_dir}")
        options += [
            "--origin=origin",
            f"--upload-pack={shlex.join(('git', *trust, 'upload-pack'))}",
        ]
        clone = ("clone", "--quiet", "--shared", "--no-checkout", "--template=", *options)
        personal = map(Path, filter(None, (rules.excludes_file, rules.attributes_file)))
        visible = Surroundings(readable=(*repository.readable, *personal))
        git = Git(self.runner, self.root, self.root, visible)
        await git(*trust, *clone, "--", repository.git_dir, str(self.path))
        # Git does not share the objects of a shallow clone by itself.
        alternates = self.path / ".git" / "objects" / "info" / "alternates"
        alternates.write_text(f"{repository.git_dir}/objects\n", encoding="utf-8")
        await file_rules.carry_over(git, rules, Path(repository.git_dir), self.path / ".git")

    def add_included_files(self) -> None:
        """Give the copy the person's ignored files that it is to have, as they are now."""
        for name in self.repository.included:
            source, target = Path(self.repository.top, name), self.path / name
            if os.path.lexists(source) and self.holds(source) and self.holds(target):
                remove_tree(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)

    def set_aside(self, path: Path) -> None:
        """Move something out of the way without deleting it, since it may be somebody's work."""
        if path.is_symlink() or (path.is_dir() and not any(path.iterdir())):
            remove_tree(path)
        else:
            path.rename(Path(tempfile.mkdtemp("", LEFT_OVER, self.root)) / path.name)

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether no link leads to the path's folder. This process acts outside any sandbox."""
        return Path(os.path.realpath(path.parent)) == path.parent

    def unlock(self) -> None:
        """Remove the locks of a git that was killed. Call it only while nobody works here."""
        git_dir = self.path / ".git"
        for lock in (*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock")):
            if self.holds(lock):
                remove_tree(lock)

    async def reset(self, commit: str) -> None:
        """Put the copy at a commit. Ignored files stay, since the setup installed them."""
        self.unlock()
        # Checking out does not end a rebase or a series of picks that was left half done.
        for name in ("rebase-merge", "rebase-apply", "sequencer"):
            if self.holds(state := self.path / ".git" / name):
                remove_tree(state)
        await self.git("checkout", "--quiet", "--force", "-B", WORK_BRANCH, commit, "--")
        await self.git("clean", "--quiet", "--force", "-d")
        await file_rules.spare_line_endings(self.git)

    async def remove_ignored_files(self, kept: list[str]) -> None:
        """Remove all that git does not track, but for `kept` and the files that were copied in."""
        names = (*kept, *self.repository.included)
        # An argument must be valid text, so a byte that is not matches as any character.
        patterns = (file_rules.pattern_for(name).encode(errors="replace") for name in names)
        spared = (f"--exclude={pattern.decode()}" for pattern in patterns)
        await self.git("clean", "--quiet", "--force", "--force", "-d", "-x", *spared)
