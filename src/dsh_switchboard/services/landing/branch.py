"""The branch on which changes land, with the places of its copies and the names of its refs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dsh_switchboard.core import places
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.workspaces.records import Repository

Use = Literal["work", "review", "merge"]
"""What a copy is for, which is also the name of its folder. Work is judged in a `merge`."""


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

    def copy_path(self, folder: str, *, for_peer: bool = False) -> Path:
        """Return the path of a copy to work in. `folder` must differ for each author."""
        return Path(self.peers_pool if for_peer else self.pool, folder, "work")


def beside(copy_path: Path, use: Use) -> Path:
    """Return the path of another copy in the same folder, which the same sandbox can write."""
    return copy_path.with_name(use)
