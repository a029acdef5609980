"""An isolated team's branch, and where its copies are."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from dsh_switchboard.core import places
from dsh_switchboard.core.ids import PEER_PREFIX
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.host import Host
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.refs import Refs
from dsh_switchboard.services.workspaces.repository import Repository
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import branches


@dataclass(kw_only=True)
class Branch:
    team: str
    name: str
    machine: str
    repository: Repository
    pool: str
    """The folder that holds the team's copies."""
    base: str
    head: str
    """Where the branch was last seen. The person may have moved it since."""
    setup: str | None
    landing_task: int | None = None
    landing_attempt: int | None = None
    landing_commit: str | None = None
    """Set before the branch is moved there, so that a kill cannot land a task twice."""
    closed_at: int | None = None
    """When the copies were removed."""
    kept: list[str] = field(default_factory=list)
    """The refs that hold work which is not on the branch, and folders whose work no ref holds."""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    @property
    def own_refs(self) -> str:
        return f"refs/switchboard/{self.team}"

    @property
    def landing_ref(self) -> str:
        """Holds the queue's latest candidate, and with it the head, whatever the person deletes."""
        return f"{self.own_refs}/landing"

    @property
    def peers_pool(self) -> Path:
        return places.peer_copies_beside(Path(self.pool))

    @property
    def was_rewritten(self) -> bool:
        """Whether the person has been seen to take commits off the branch."""
        return any(ref.startswith(self.dropped_prefix) for ref in self.kept)

    @property
    def dropped_prefix(self) -> str:
        """Begins the name of each ref that keeps a head which the person took off the branch."""
        return f"{self.own_refs}/dropped-"

    def path_of(self, member: Member, use: str = "work") -> Path:
        pool = self.peers_pool if member.session.startswith(PEER_PREFIX) else self.pool
        return Path(pool, f"{member.place}-{slug(member.key)}", use)

    def copy_of(self, host: Host, member: Member, use: str = "work") -> Copy:
        return Copy(host.commands, self.repository, self.path_of(member, use))

    def scratch_copy(self, host: Host) -> Copy:
        return Copy(host.commands, self.repository, Path(self.pool, "queue", "merge"))

    def refs(self, host: Host) -> Refs:
        return Refs(host.commands, self.repository)


def slug(name: str) -> str:
    """Fit for a ref, a folder and a shell."""
    return re.sub(r"\W+", "-", fold(name))[:40].strip("-") or "team"


def of(tx: Transaction, team_id: str) -> Branch | None:
    for row in tx.rows(select(branches).where(branches.c.team == team_id)):
        return Branch(**{**row, "repository": Repository.model_validate(row["repository"])})
    return None


def get(tx: Transaction, team_id: str) -> Branch:
    branch = of(tx, team_id)
    assert branch
    return branch


def open_names(tx: Transaction) -> set[str]:
    return set(tx.execute(select(branches.c.name).where(branches.c.closed_at.is_(None))).scalars())


def add(tx: Transaction, branch: Branch) -> None:
    tx.execute(branches.insert(), vars(branch) | {"repository": branch.repository.model_dump()})


def _save(tx: Transaction, branch: Branch, **values: object) -> None:
    tx.execute(branches.update().where(branches.c.team == branch.team), values)
    vars(branch).update(values)
    tx.notify(teams.topic_of(branch.team))


def set_head(tx: Transaction, branch: Branch, commit: str) -> None:
    _save(tx, branch, head=commit)


def follow_head(tx: Transaction, branch: Branch, commit: str) -> None:
    """Record where git showed the branch, unless a later head has been recorded meanwhile."""
    if get(tx, branch.team).head == branch.head:
        set_head(tx, branch, commit)
    branch.head = commit


def note_dropped(tx: Transaction, branch: Branch, ref: str) -> None:
    _save(tx, branch, kept=sorted({*get(tx, branch.team).kept, ref}))


def reserve_landing(tx: Transaction, branch: Branch, task: int, attempt: int, commit: str) -> None:
    _save(tx, branch, landing_task=task, landing_attempt=attempt, landing_commit=commit)


def settle_landing(tx: Transaction, branch: Branch) -> None:
    _save(tx, branch, landing_task=None, landing_attempt=None, landing_commit=None)


def close(tx: Transaction, branch: Branch, kept: list[str]) -> None:
    _save(tx, branch, closed_at=tx.now, kept=kept)
