"""Hands a team's branch to landing, with a log that writes to the store."""

from dataclasses import dataclass

from dsh_switchboard.features.teams import branches
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.store import Store, Transaction


@dataclass(frozen=True)
class _StoredLog:
    """Landing's `BranchLog`: it stores that the person has moved or rewritten a team's branch."""

    store: Store
    team_id: str

    async def last_head(self) -> str:
        return await self.store.read(branches.head_of, self.team_id)

    async def note_moved(self, before: str, after: str) -> None:
        def write(tx: Transaction) -> None:
            # Another job may have recorded a later head since git was asked.
            if branches.get(tx, self.team_id).head == before:
                branches.set_head(tx, self.team_id, after)

        await self.store.write(write)

    async def note_dropped(self, ref: str) -> None:
        await self.store.write(branches.note_dropped, self.team_id, ref)


def git_for(hub: Hub, branch: Branch) -> BranchGit:
    """Return the branch in the form that `services.landing` works on."""
    return BranchGit(branch, hub.host.commands, _StoredLog(hub.store, branch.id))
