"""Reads and moves the refs of the person's repository."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import signing
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.records import Repository
from dsh_switchboard.services.workspaces.surroundings import Surroundings

# Git holds a ref's lock for an instant, so an older one was left by a kill.
_STALE_LOCK_SECONDS = 5
# Every git command opens every pack, so a pack for each change would slow the repository down.
_UNPACKED_BELOW_BYTES = 256 * 2**10
# While git rebases or bisects a branch, one of these files in its git directory names the branch.
_OPERATIONS = {
    "rebase-merge/head-name": "being rebased",
    "rebase-merge/update-refs": "being rebased",
    "rebase-apply/head-name": "being rebased",
    "BISECT_START": "being bisected",
}


class Refs:
    """The repository's refs. Git runs with only its git directory writable, and with no hooks."""

    def __init__(self, runner: Commands, repository: Repository, *readable: Path) -> None:
        """`readable` are further folders that git may see, such as one that holds a pack."""
        self._repository = repository
        self._git_dir = Path(repository.git_dir)
        env = {"GIT_DIR": repository.git_dir, **repository.identity}
        visible = Surroundings(readable=(Path(repository.top), *readable))
        self.git = Git(runner, cwd=self._git_dir, root=self._git_dir, surroundings=visible, env=env)

    async def branch(self, name: str) -> tuple[str | None, str | None]:
        """Return a branch's commit, and a phrase that says how the person is using the branch.

        The commit is None if the branch does not exist. The phrase, such as "being rebased", is
        None if the branch is not in use.
        """
        shape = "--format=%(refname) %(objectname) %(worktreepath)"
        for line in (await self.git("for-each-ref", shape, f"refs/heads/{name}")).splitlines():
            ref, commit, worktree = line.split(" ", 2)
            if ref == f"refs/heads/{name}":  # Git also lists the refs below that name.
                use = f"checked out in {worktree}" if worktree else self._operation_on(name)
                return commit, use
        return None, None

    def _operation_on(self, name: str) -> str | None:
        """Return a phrase for the rebase or bisection that is under way on a branch, if one is.

        Git detaches the head meanwhile, so the branch does not show as checked out.
        """
        for worktree in (self._git_dir, *self._git_dir.glob("worktrees/*")):
            for file, operation in _OPERATIONS.items():
                lines = projects.read_git_file(worktree / file).splitlines()
                if name in lines or f"refs/heads/{name}" in lines:
                    return operation
        return None

    async def commits(self, prefix: str) -> dict[str, str]:
        """Return the commit of each ref that begins with the prefix."""
        listed = await self.git("for-each-ref", "--format=%(refname) %(objectname)", prefix)
        return dict(line.split() for line in listed.splitlines())

    async def names(self, prefix: str) -> list[str]:
        return (await self.git("for-each-ref", "--format=%(refname)", prefix)).splitlines()

    async def reasons_for_moves(self, ref: str) -> set[str]:
        """Return what a ref's log gives as the reason for each of its moves."""
        return set(
            (await self.git("log", "--walk-reflogs", "--format=%gs", ref, "--")).splitlines()
        )

    def _unlock(self, ref: str) -> None:
        """Remove a ref's lock file if a killed git left it."""
        lock = self._git_dir / f"{ref}.lock"
        with suppress(OSError):
            if lock.stat().st_mtime < time.time() - _STALE_LOCK_SECONDS:
                lock.unlink()

    async def move(self, ref: str, commit: str, expected: str | None, why: str) -> None:
        """Point a ref at a commit, or refuse if the ref is no longer at `expected`.

        With None for `expected`, the ref must not exist yet. `why` goes into the reflog.
        """
        self._unlock(ref)
        await self.git("update-ref", "--create-reflog", "-m", why, ref, commit, expected or "")

    async def delete(self, refs: list[str]) -> None:
        for ref in refs:
            self._unlock(ref)
        if refs:
            await self.git("update-ref", "--stdin", feed="".join(f"delete {r}\n" for r in refs))

    async def contains(self, tip: str, commit: str) -> bool:
        """Return whether `commit` is `tip` or one of its ancestors."""
        return tip == commit or await self.git.succeeds("merge-base", "--is-ancestor", commit, tip)

    async def unsaved(self, commits: list[str]) -> list[str]:
        """Return those of the commits that the repository lacks, or that no ref of it reaches."""
        present = await self._rev_list(commits, "--no-walk")
        saved = present - await self._rev_list(present, "--not", "--all")
        return [commit for commit in commits if commit not in saved]

    async def reached_from(self, tips: Collection[str], commits: Collection[str]) -> set[str]:
        """Return those of the commits that are one of the tips, or an ancestor of one."""
        unreached = await self._rev_list([*commits, *(f"^{tip}" for tip in tips)])
        return set(commits) - unreached

    async def _rev_list(self, revisions: Collection[str], *options: str) -> set[str]:
        """Return the commits that `git rev-list` gives for these revisions."""
        if not revisions:
            return set()
        feed = "".join(f"{each}\n" for each in revisions)
        # The second option keeps a partial clone from trying to fetch a commit that it lacks.
        lenient = ("--ignore-missing", "--missing=allow-any")
        listing = await self.git("rev-list", *lenient, "--stdin", *options, feed=feed)
        return set(listing.split())

    async def write_commit(self, source: str, parents: list[str], message: str) -> str:
        """Make a commit with the files of `source`, signed if the person's commits are."""
        options = [word for parent in parents for word in ("-p", parent)]
        commit = await self.git("commit-tree", *options, f"{source}^{{tree}}", feed=message)
        repository = self._repository
        if repository.signer is None:
            return commit
        text = f"{await self.git('cat-file', 'commit', commit)}\n".encode()
        committer = f"{repository.name} <{repository.email}>"
        signature = await to_thread.run_sync(repository.signer.signature, text, committer)
        signed = signing.with_signature(text, signature).decode()
        return await self.git("hash-object", "-t", "commit", "-w", "--stdin", feed=signed)

    async def take_in(self, pack: Path, commit: str, known: str, ref: str) -> None:
        """Store a pack that has what `commit` adds to `known`, and point `ref` at that commit.

        A pack is plain data. Fetching straight from a copy would run git with that copy's config,
        which an agent can write.
        """
        is_small = pack.lstat().st_size < _UNPACKED_BELOW_BYTES
        store = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin")
        # Unless it is told to, git syncs packs to the disk, but not single objects.
        await self.git.with_file("<", pack, *store, settings=("-c", "core.fsync=loose-object"))
        # This fails if the pack has left out anything that the commit needs.
        await self.git("rev-list", "--objects", "--quiet", commit, f"^{known}", "--")
        self._unlock(ref)
        await self.git("update-ref", ref, commit)
