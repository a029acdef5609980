"""The means to run git on a branch and in its copies."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

import anyio

from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.workspaces import caches
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.refs import Refs
from dsh_switchboard.services.workspaces.surroundings import CAN_GRANT_SEVERAL

# There is one lock for each copy that several changes use, by its path.
_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


def copy_of(branch: Branch, runner: Commands, path: Path) -> Copy:
    """Return the copy of the branch's repository at a path, with the cache that it may use."""
    holdout = (Path(branch.guard.holdout),) if branch.guard.holdout else ()
    git_dir, judges = branch.repository.git_dir, path.name == "merge"
    if judges or not CAN_GRANT_SEVERAL:
        cache = caches.private(git_dir, path.parent, is_for_judging=judges)
    else:
        cache = caches.for_agents(git_dir)
    return Copy(runner, branch.repository, path, cache, also_hidden=holdout)


class BranchLog(Protocol):
    """Where landing's caller records what the person has done to the branch."""

    async def last_head(self) -> str:
        """Return the commit at which the branch was last seen, by this caller or any other."""

    async def note_moved(self, before: str, after: str) -> None:
        """Record that the branch's head is no longer the commit at which it was last seen."""

    async def note_dropped(self, ref: str) -> None:
        """Record a ref that keeps commits which the person has taken off the branch."""


@dataclass(frozen=True)
class BranchGit:
    """A branch, with the means to run git on it and to record what is found."""

    branch: Branch
    runner: Commands
    log: BranchLog
    is_before_any_work: bool = False
    """Whether only the person's own commits have run in the copies, or are about to."""

    @property
    def refs(self) -> Refs:
        # With the same limits as `Copy.refs`, the commands of both share a sandbox.
        return Refs(self.runner, self.branch.repository, Path(self.branch.pool))

    def copy(self, path: Path) -> Copy:
        return copy_of(self.branch, self.runner, path)

    def _judging_copy(self, folder: str) -> Copy:
        copy = self.copy(Path(self.branch.pool, folder, "merge"))
        if self.is_before_any_work and CAN_GRANT_SEVERAL:
            return replace(copy, cache=caches.trusted(self.branch.repository.git_dir))
        return copy

    def clean_copy(self, number: int) -> Copy:
        """Return one of the copies in which the checks run. `window.Window` gives them out."""
        return self._judging_copy(f"queue-{number}")

    def held_back_copy(self, number: int) -> Copy:
        return self.copy(self.branch.held_back_folder / str(number) / "merge")

    @property
    def merging_copy(self) -> Copy:
        """The copy in which the queue merges. No setup or check ever runs there."""
        return self._judging_copy("merging")

    @property
    def merging_lock(self) -> anyio.Lock:
        return _locks.setdefault(self.merging_copy.path, anyio.Lock())

    @property
    def hooks_copy(self) -> Copy:
        """The copy in which the person's hooks run, so that they need not wait for the queue."""
        return self._judging_copy("hooks")

    @property
    def hooks_lock(self) -> anyio.Lock:
        return _locks.setdefault(self.hooks_copy.path, anyio.Lock())

    async def current_head(self) -> tuple[str, str | None]:
        """Return the branch's head, and how the person is using the branch if they are.

        Their use is a phrase such as "being rebased". If they have moved the branch, this records
        the new head, also in `self.branch`. If they have deleted it, this restores it.
        """
        branch, refs = self.branch, self.refs
        branch.head = await self.log.last_head()  # Other changes may have landed meanwhile.
        commit, use = await refs.branch(branch.name)
        if commit is None:
            await refs.move(branch.ref, branch.head, expected=None, why="Restore the team's branch")
        elif commit != branch.head:
            if not await refs.contains(tip=commit, commit=branch.head):
                # The person has taken commits off the branch, so a ref keeps the former head.
                dropped = branch.dropped_prefix + branch.head[:8]
                await refs.git("update-ref", dropped, branch.head)
                await self.log.note_dropped(dropped)
                branch.kept = sorted({*branch.kept, dropped})
            await self.log.note_moved(branch.head, commit)
            branch.head = commit
        return branch.head, use
