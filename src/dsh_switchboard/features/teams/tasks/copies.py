"""The state of an isolated team's copies: which are ready, and whose work is in the others.

A member's sandbox is fixed when it starts, so all its attempts work in the same folder. The copy in
that folder belongs to one attempt at a time, and is reset before it goes to another task.
`jobs.preparing` does the resetting.
"""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import bindparam, select

from dsh_switchboard.core.ids import PEER_PREFIX
from dsh_switchboard.core.text import slug
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks.attempts import Attempt
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.workspaces.ports import MEMBERS_PORTS
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import copies

_OF_TEAM = select(copies).where(copies.c.team == bindparam("team"))


@dataclass(kw_only=True)
class CopyState:
    """The state of the copy that one member can write. It is stored once it first changes."""

    team: str
    member: str
    ports: int | None = None
    """The first of the ports on which programs in this copy may listen."""
    ready_at: str | None = None
    """The commit at which the copy stands untouched. It is None once it may have been edited."""
    is_wanted: bool = False
    """Whether a task is waiting for the copy to be made ready."""
    task: int | None = None
    """The number of the task whose work is in the copy, if any."""
    attempt: int | None = None
    """The number of the attempt at that task."""

    def belongs_to(self, attempt: Attempt) -> bool:
        return (self.task, self.attempt) == (attempt.task, attempt.number)


def path_of(branch: Branch, member: Member) -> Path:
    # The number keeps apart two members whose names give the same slug. A run's agents take turns
    # in their folders, which are therefore not named after them.
    folder = f"{member.place}-{'agent' if member.duty else slug(member.key)}"
    return branch.copy_path(folder, for_peer=member.session.startswith(PEER_PREFIX))


def of_team(tx: Transaction, team_id: str) -> dict[str, CopyState]:
    """Return the stored states of a team's copies, by the key of the member."""
    return {row["member"]: CopyState(**row) for row in tx.rows(_OF_TEAM, team=team_id)}


def _save(tx: Transaction, copy: CopyState, **values: object) -> None:
    """Store these values, and no others, since the caller's view of the rest may be outdated."""
    own = (copies.c.team == copy.team, copies.c.member == copy.member)
    vars(copy).update(values)
    if not tx.execute(copies.update().where(*own), values).rowcount:
        tx.execute(copies.insert(), vars(copy))
    tx.notify(teams.topic_of(copy.team))


def assign_ports(tx: Transaction, copy: CopyState) -> None:
    """Give a copy a range of ports that no copy of any live team has, if one is left."""
    taken = set(tx.execute(select(copies.c.ports)).scalars())
    free = (first_port for first_port in MEMBERS_PORTS if first_port not in taken)
    _save(tx, copy, ports=next(free, None))


def want_for_next_task(tx: Transaction, copy: CopyState) -> None:
    """Ask for a copy to be reset to the branch's head, which takes it from its last attempt."""
    if not copy.is_wanted:
        _save(tx, copy, is_wanted=True, task=None, attempt=None)


def want_made_again(tx: Transaction, copy: CopyState) -> None:
    """Ask for a copy that was removed to be made again, for the attempt that has it."""
    if not copy.is_wanted:
        _save(tx, copy, is_wanted=True)


def mark_ready(tx: Transaction, copy: CopyState, commit: str) -> None:
    _save(tx, copy, ready_at=commit, is_wanted=False, task=None, attempt=None)


def mark_touched(tx: Transaction, copy: CopyState) -> None:
    """Record that a copy is neither ready nor any attempt's. It is reset before its next use."""
    _save(tx, copy, ready_at=None, is_wanted=False, task=None, attempt=None)


def mark_outdated(tx: Transaction, copy: CopyState) -> None:
    """Have a copy that lies ready and unused made ready again before its next use."""
    if copy.ready_at and not copy.is_wanted:
        mark_touched(tx, copy)


def give_to(tx: Transaction, copy: CopyState, attempt: Attempt) -> None:
    _save(tx, copy, ready_at=None, is_wanted=False, task=attempt.task, attempt=attempt.number)


def forget(tx: Transaction, team_id: str, member: str | None = None) -> None:
    """Forget the copy of a member that has left, or all of a team's. Their folders stay for now."""
    chosen = [copies.c.team == team_id]
    if member is not None:
        chosen.append(copies.c.member == member)
    tx.execute(copies.delete().where(*chosen))
