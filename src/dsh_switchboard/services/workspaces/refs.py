"""Reading and moving the refs of the person's repository."""

import time
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.host import Host
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.repository import Repository

# Git holds a ref's lock for an instant, so an older one was left by a kill.
_STALE_LOCK_SECONDS = 5


class Refs:
    """The repository's refs. Git runs with only its git directory writable, and with no hooks."""

    def __init__(self, host: Host, repository: Repository, *readable: Path) -> None:
        self._git_dir = Path(repository.git_dir)
        env = {
            "GIT_DIR": repository.git_dir,
            "GIT_COMMITTER_NAME": repository.name,
            "GIT_COMMITTER_EMAIL": repository.email,
        }
        visible = (Path(repository.top), *readable)
        self.git = Git(host, self._git_dir, self._git_dir, visible, env)

    async def branch(self, name: str) -> tuple[str | None, str | None]:
        """Its commit if it exists, and where it is checked out if it is."""
        shape = "--format=%(refname) %(objectname) %(worktreepath)"
        for line in (await self.git("for-each-ref", shape, f"refs/heads/{name}")).splitlines():
            ref, commit, place = line.split(" ", 2)
            if ref == f"refs/heads/{name}":
                return commit, place or None
        return None, None

    async def names(self, prefix: str) -> list[str]:
        return (await self.git("for-each-ref", "--format=%(refname)", prefix)).splitlines()

    def _unlock(self, ref: str) -> None:
        lock = self._git_dir / f"{ref}.lock"
        with suppress(OSError):
            if lock.stat().st_mtime < time.time() - _STALE_LOCK_SECONDS:
                lock.unlink()

    async def move(self, ref: str, commit: str, expected: str | None, why: str) -> None:
        """Refused unless the ref is still at `expected`, or with None does not exist."""
        self._unlock(ref)
        await self.git("update-ref", "--create-reflog", "-m", why, ref, commit, expected or "")

    async def delete(self, refs: list[str]) -> None:
        if refs:
            await self.git("update-ref", "--stdin", feed="".join(f"delete {r}\n" for r in refs))

    async def contains(self, tip: str, commit: str) -> bool:
        return tip == commit or await self.git.succeeds("merge-base", "--is-ancestor", commit, tip)

    async def unknown(self, commits: list[str]) -> list[str]:
        lines = await self.git("cat-file", "--batch-check", feed="\n".join(commits) + "\n")
        return [line.split()[0] for line in lines.splitlines() if line.endswith(" missing")]

    async def take_in(self, bundle: Path, source: str, ref: str) -> None:
        """A bundle is plain data. Fetching from a copy would run git on that copy's config."""
        self._unlock(ref)
        quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        await self.git("fetch", *quiet, "--no-prune", str(bundle), f"+{source}:{ref}")
