"""A copy of a repository, which one sandbox can commit in and which reaches none of its refs."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.foreign_json import read_json
from dsh_switchboard.host import Host
from dsh_switchboard.services.workspaces.git import Git, complaint
from dsh_switchboard.services.workspaces.refs import Refs
from dsh_switchboard.services.workspaces.repository import Repository

_BRANCH = "switchboard-work"
_FEW_FILES = 50
_SET_UP = ".git/switchboard-set-up"


_making: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


def _pattern(path: str) -> str:
    """The line of an ignore file that matches just this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) + "\n"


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
    host: Host
    repository: Repository
    path: Path
    """Its parent is the root of every sandbox that writes it."""

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def directory(self) -> Path:
        """The counterpart of the folder in which the work was asked for."""
        inner = self.path / self.repository.subfolder
        return inner if inner.is_dir() else self.path

    @property
    def exists(self) -> bool:
        return (self.path / ".git" / "HEAD").is_file() and not self.path.is_symlink()

    @property
    def is_set_up(self) -> bool:
        return (self.path / _SET_UP).exists()

    @property
    def git(self) -> Git:
        # Named, so that git never takes the person's checkout around it for the copy.
        env = {"GIT_DIR": str(self.path / ".git"), "GIT_WORK_TREE": str(self.path)}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"] = self.repository.name
            env[f"GIT_{role}_EMAIL"] = self.repository.email
        return Git(self.host, self.path, self.root, self.repository.readable, env)

    @property
    def refs(self) -> Refs:
        return Refs(self.host, self.repository, self.root)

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
        make_pool(self.root.parent)
        self.root.mkdir(exist_ok=True)
        repository, staging = self.repository, Path(tempfile.mkdtemp(".new", ".", self.root.parent))
        draft = Copy(self.host, repository, staging / "copy")
        own = (f"user.name={repository.name}", f"user.email={repository.email}")
        settings = [f"--config={each}" for each in (*own, "commit.gpgSign=false")]
        try:
            clone = ("clone", "--quiet", "--shared", "--no-checkout", "--template=", *settings)
            git = Git(self.host, staging, staging, repository.readable)
            await git(*clone, "--", repository.git_dir, str(draft.path))
            # Git does not share the objects of a shallow clone by itself.
            alternates = draft.path / ".git" / "objects" / "info" / "alternates"
            alternates.write_text(f"{repository.git_dir}/objects\n", encoding="utf-8")
            await draft.git("checkout", "--quiet", "--force", "-B", _BRANCH, commit, "--")
            await to_thread.run_sync(draft._add_ignored_files)
            if os.path.lexists(self.path):
                await to_thread.run_sync(self._set_aside, self.path)
            draft.path.rename(self.path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _set_aside(self, path: Path) -> None:
        """It is in the way, and may be somebody's work."""
        if path.is_symlink() or (path.is_dir() and not any(path.iterdir())):
            remove_tree(path)
        else:
            path.rename(Path(tempfile.mkdtemp("", "left-over-", self.root)) / path.name)

    def _add_ignored_files(self) -> None:
        rules, exclude = Path(self.repository.git_dir, "info", "exclude"), self._exclude_file
        exclude.parent.mkdir(exist_ok=True)
        ours = "".join(map(_pattern, self.repository.included)).encode()
        exclude.write_bytes((rules.read_bytes() if rules.is_file() else b"") + b"\n" + ours)
        for name in self.repository.included:
            source, target = Path(self.repository.top, name), self.path / name
            if os.path.lexists(source) and self._holds(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)

    @property
    def _exclude_file(self) -> Path:
        return self.path / ".git" / "info" / "exclude"

    def _holds(self, path: Path) -> bool:
        """Whether no link leads the path elsewhere. This process writes outside any sandbox."""
        return Path(os.path.realpath(path)) == path

    async def mark_set_up(self) -> None:
        """What the setup made or changed is nobody's work, even if nothing ignores it."""
        await self.git("checkout", "--quiet", "--force", "HEAD", "--")
        untracked = ("--others", "--exclude-standard")
        made = await self.git.paths("ls-files", *untracked, "--directory", "--no-empty-directory")
        # Work may yet be put in a small folder. A large one holds what was installed.
        made = [name for each in made for name in self._files_if_few(each)]
        if made and self._holds(self._exclude_file) and self._exclude_file.is_file():
            with self._exclude_file.open("a", encoding="utf-8") as file:
                file.writelines(map(_pattern, made))
        installed = await self.git.paths("ls-files", *untracked, "--ignored", "--directory")
        # Git also lists a folder that merely holds nothing else.
        parents = {f"{each}/" for name in installed for each in PurePosixPath(name).parents}
        write_json(self._installed_file, [name for name in installed if name not in parents])
        await self.git("config", "--file", str(self.path / _SET_UP), "setup.done", "true")

    def _files_if_few(self, name: str) -> list[str]:
        inside = (Path(top, each) for top, _, files in os.walk(self.path / name) for each in files)
        found = [each.relative_to(self.path).as_posix() for each in islice(inside, _FEW_FILES + 1)]
        return found if 0 < len(found) <= _FEW_FILES else [name]

    @property
    def _installed_file(self) -> Path:
        return self.root.with_name(f"{self.root.name}-{self.path.name}.json")

    async def drop_build_output(self) -> None:
        """Remove the ignored files that the setup did not make, which could hide a fault."""
        has_list = self.is_set_up and self._installed_file.exists()
        installed = read_json(self._installed_file.read_bytes()) if has_list else []
        kept = (
            f"--exclude={_pattern(name)[:-1]}" for name in (*installed, *self.repository.included)
        )
        await self.git("clean", "--quiet", "--force", "--force", "-d", "-x", *kept)

    def unlock(self) -> None:
        """Remove the locks of a git that was killed. Call it only while nobody works here."""
        git_dir = self.path / ".git"
        for lock in (*git_dir.glob("*.lock"), *git_dir.glob("refs/heads/*.lock")):
            if self._holds(lock):
                lock.unlink(missing_ok=True)

    async def reset(self, commit: str) -> None:
        """Ignored files stay, since they hold what the setup installed."""
        self.unlock()
        await self.git("checkout", "--quiet", "--force", "-B", _BRANCH, commit, "--")
        await self.git("clean", "--quiet", "--force", "-d")

    async def leave_out_included(self) -> None:
        """Take the copied-in files out of the index, even if somebody added them by force."""
        if names := self.repository.included:
            feed = "".join(f"{name}\0" for name in names)
            await self.git("update-index", "--force-remove", "-z", "--stdin", feed=feed)

    async def commit_staged(self, message: str) -> str:
        """Returns the head, which is the same as before if nothing was staged."""
        await self.leave_out_included()
        words = ("commit", "--quiet", "--no-verify", "--cleanup=whitespace", "--file=-")
        outcome = await self.git.attempt(*words, feed=message)
        if outcome.exit_code and not await self.git.succeeds("diff", "--cached", "--quiet"):
            raise complaint("commit", outcome)
        return await self.git("rev-parse", "HEAD")

    async def commit_all(self, message: str, known: str) -> str:
        """`known` is a commit of the repository's, which has no nested one."""
        self.unlock()
        await self.git("add", "--all")
        while nested := await self._nested_repositories(known):
            # Git would record only a pointer to such a folder, and none of its files.
            for name in nested:
                if self._holds(git_dir := self.path / name / ".git") and git_dir.exists():
                    self._set_aside(git_dir)
            await self.git("update-index", "--force-remove", "--", *nested)
            await self.git("add", "--all")
        return await self.commit_staged(message)

    async def _nested_repositories(self, known: str) -> list[str]:
        words = await self.git.paths("diff-index", "--cached", "--diff-filter=AT", known, "--")
        return [
            name for about, name in zip(words[::2], words[1::2], strict=True) if " 160000 " in about
        ]

    async def hand_in(self, ref: str, known: str, source: str = "HEAD") -> None:
        """Give the repository what `source` has beyond its commit `known`, under a ref."""
        bundle = self.root / f"{self.path.name}.bundle"
        with suppress(FileNotFoundError):
            bundle.with_suffix(".bundle.lock").unlink()
        await self.git("bundle", "create", "--quiet", str(bundle), source, f"^{known}")
        await self.refs.take_in(bundle, source, ref)
        bundle.unlink(missing_ok=True)

    async def keep_work(self, prefix: str, known: str) -> list[str]:
        """Save each commit, branch and stash that the repository lacks. Returns the new refs."""
        head = await self.commit_all("Unfinished work", known)
        shape = "--format=%(objectname) %(refname)"
        listed = await self.git("for-each-ref", shape, "refs/heads", "refs/stash")
        sources = dict(map(partial(str.split, maxsplit=1), listed.splitlines())) | {head: "HEAD"}
        kept = []
        for commit in await self.refs.unknown(list(sources)):
            kept.append(f"{prefix}-{commit[:8]}")
            await self.hand_in(kept[-1], known, sources[commit])
        return kept

    async def apply(self, base: str, commit: str) -> list[str]:
        """Stage what changed from one commit to another. Returns the files that conflict."""
        change = await self.git("commit-tree", "-m", "Change", "-p", base, f"{commit}^{{tree}}")
        return await self._merge("cherry-pick", "--no-commit", change)

    async def _merge(self, *command: str) -> list[str]:
        """Returns the files that conflict, which are left with their markers."""
        outcome = await self.git.attempt(*command)
        if not outcome.exit_code:
            return []
        if conflicts := await self._conflicts():
            return conflicts
        raise complaint("merge", outcome)

    async def catch_up(self, commit: str, message: str) -> list[str]:
        """Merge a commit into the work here, unless that was begun and then cut off."""
        self.unlock()
        if (self.path / ".git" / "MERGE_HEAD").exists():
            return await self._conflicts()
        await self.commit_all(message, commit)
        return await self._merge("merge", "--quiet", "--no-edit", "--ff", commit)

    async def _conflicts(self) -> list[str]:
        return await self.git.paths("diff", "--name-only", "--diff-filter=U")

    async def with_markers(self, names: list[str]) -> list[str]:
        """Those of these files that still hold the markers of a conflict."""
        literal = (f":(literal){name}" for name in names[:200])
        search = ("--files-with-matches", "-E", "^(<{7}|>{7}) ", "--", *literal)
        return await self.git.paths("grep", *search) if names else []


def pool_in(base: Path, name: str) -> Path:
    """A folder for copies, in the place where dsh keeps its worktrees."""
    pool = base / ".agents" / "worktrees" / name
    if pool.resolve() != pool:
        raise Refusal("outside-workspace", f"{pool.parent} is a link. Copies need a real folder.")
    return pool


def make_pool(pool: Path) -> None:
    """It ignores itself. It is made again after a `git clean`, but a lost workspace is not."""
    pool.parent.parent.mkdir(exist_ok=True)
    for folder in (pool.parent, pool):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
