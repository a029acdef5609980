"""The branch on which changes land, with the places of its copies and the names of its refs."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol
from weakref import WeakValueDictionary

import anyio

from dsh_switchboard.core import places
from dsh_switchboard.core.text import fold
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.workspaces import caches
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.refs import Refs
from dsh_switchboard.services.workspaces.repository import Repository
from dsh_switchboard.services.workspaces.surroundings import CAN_GRANT_SEVERAL

Use = Literal["work", "review", "merge"]
"""What a copy is for, which is also the name of its folder. Work is judged in a `merge`."""

# There is one lock for each copy that several changes use, by its path.
_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


class OpenMerge(Data):
    """A merge of the upstream that git could not finish, or that fails the checks."""

    commit: str
    """The upstream's commit that is being merged."""
    draft: str
    """The merge as far as git got, committed with its conflict markers. The work starts there."""
    task: int | None = None
    """The number of the task that is to finish it."""


class Upstream(Data):
    """The person's branch that the work started from. What it gains is merged in at the end."""

    ref: str | None = None
    """Such as `refs/heads/main`. It is None if the work started from a tag or a bare commit."""
    is_due: bool = False
    """Whether work has landed since the last look at whether it has moved."""
    open_merge: OpenMerge | None = None
    merged: str | None = None
    """Its commit that was last merged in, if any was."""

    @property
    def name(self) -> str:
        """The name as people write it, such as `main` or `origin/main`."""
        return (self.ref or "").split("/", 2)[-1]


@dataclass(kw_only=True)
class Branch:
    """A branch in the person's repository that only the merge queue and the person move."""

    id: str
    """A name that no other branch has had, under which its copies and its kept work are filed."""
    name: str
    machine: str
    """The machine that has the repository and the copies."""
    repository: Repository
    pool: str
    """The folder that holds the branch's copies."""
    base: str
    """The commit from which the branch started."""
    head: str
    """The commit at which the branch was last seen. The person may have moved it since."""
    setup: str | None
    """The command that installs what a copy needs."""
    window: int | None = None
    """The most runs of the checks that go on at once, or None to follow the machine."""
    guard: GuardRules = field(default_factory=GuardRules)
    upstream: Upstream = field(default_factory=Upstream)
    closed_at: int | None = None
    """The time at which the copies were removed."""
    kept: list[str] = field(default_factory=list)
    """The refs that hold work which is not on the branch, and folders whose work no ref holds."""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    @property
    def persons_last(self) -> str:
        """The latest commit of the person's that the work builds on: the base, or a merged one."""
        return self.upstream.merged or self.base

    @property
    def own_refs(self) -> str:
        """The prefix of the refs under which work that has not landed is kept."""
        return f"refs/switchboard/{self.id}"

    @property
    def landing_ref(self) -> str:
        """The ref of the commit that the merge queue last tried to land.

        It also keeps the branch's commits in the repository if the person deletes the branch.
        """
        return f"{self.own_refs}/landing"

    @property
    def merging_ref(self) -> str:
        """The ref of the last merge, as git made it before any check."""
        return f"{self.own_refs}/merging"

    @property
    def frozen_hooks(self) -> Path:
        """The folder that has the person's hooks, as they were when the work started."""
        return Path(self.pool, "frozen-hooks")

    @property
    def dropped_prefix(self) -> str:
        """The prefix of each ref that keeps a head which the person took off the branch."""
        return f"{self.own_refs}/dropped-"

    @property
    def was_rewritten(self) -> bool:
        """Whether the person has been seen to take commits off the branch."""
        return any(ref.startswith(self.dropped_prefix) for ref in self.kept)

    @property
    def peers_pool(self) -> Path:
        """The folder for peers' copies. Claude Code and Codex cannot write the usual pool."""
        return places.peer_copies_beside(Path(self.pool))

    @property
    def held_back_folder(self) -> Path:
        """The folder of the copies in which the held-back tests are run."""
        return Path(self.pool, "held-back")

    @property
    def hidden_from_agents(self) -> tuple[Path, ...]:
        """The directories that have held-back tests in them."""
        return (Path(self.guard.holdout), self.held_back_folder) if self.guard.holdout else ()

    def copy(self, runner: Commands, path: Path) -> Copy:
        holdout = (Path(self.guard.holdout),) if self.guard.holdout else ()
        git_dir, judges = self.repository.git_dir, path.name == "merge"
        if judges or not CAN_GRANT_SEVERAL:
            cache = caches.private(git_dir, path.parent, is_for_judging=judges)
        else:
            cache = caches.for_agents(git_dir)
        return Copy(runner, self.repository, path, cache, also_hidden=holdout)

    def copy_path(self, folder: str, *, for_peer: bool = False) -> Path:
        """Return the path of a copy to work in. `folder` must differ for each author."""
        return Path(self.peers_pool if for_peer else self.pool, folder, "work")


def beside(copy_path: Path, use: Use) -> Path:
    """Return the path of another copy in the same folder, which the same sandbox can write."""
    return copy_path.with_name(use)


def slug(name: str) -> str:
    """Turn a name into one that is safe in a ref, a path and a shell command."""
    return re.sub(r"\W+", "-", fold(name))[:40].strip("-") or "team"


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
        return Refs(self.runner, self.branch.repository)

    def copy(self, path: Path) -> Copy:
        return self.branch.copy(self.runner, path)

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
