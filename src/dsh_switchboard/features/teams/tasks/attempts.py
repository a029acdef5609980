"""Attempts: each try by one agent at one task.

An attempt begins when a task is offered or given to a member, and each time that it is sent back.
It ends with an outcome, and its row outlives the member. Three other records belong to an attempt:
what it handed in (`submissions`), the copy that it works in (`copies`), and what it cost, which
`services.money.totals.by_attempt` reads.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, bindparam, func, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks.records import NOBODY, Task
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import attempts

Outcome = Literal[
    "completed",
    "failed",
    "cancelled",
    "check-failed",
    "rejected",
    "merge-failed",
    "gave-up",
    "given-back",  # The member let the task go.
    "passed",  # The member was offered the task, and did not take it.
    "replaced",  # The member handed in a later version.
    "copy-lost",  # Somebody removed the copy before the work in it was committed.
    "withdrawn",  # The task or the offer was taken from the member.
]

_IS_OPEN = attempts.c.ended_at.is_(None)
_OPEN_IN_TEAM = select(attempts).where(attempts.c.team == bindparam("team"), _IS_OPEN)
_OPEN_FOR_TASK = _OPEN_IN_TEAM.where(attempts.c.task == bindparam("task"))
_OFFERS = _OPEN_IN_TEAM.where(attempts.c.is_offer)
_OF_TASK = (attempts.c.team == bindparam("team"), attempts.c.task == bindparam("task"))
_ALL_FOR_TASK = select(attempts).where(*_OF_TASK).order_by(attempts.c.number)
_LAST_NUMBER = select(func.max(attempts.c.number).label("number")).where(*_OF_TASK)


@dataclass(kw_only=True)
class Attempt:
    team: str
    task: int
    number: int
    """The attempt's place among those at its task, counted from 1."""
    member: str
    """The key of the member that makes the attempt."""
    session: SessionId | None
    """That member's session. It is None for an imported or migrated task whose holder has gone."""
    is_offer: bool = False
    """Whether the member has been offered the task, and has not claimed it."""
    began_at: int
    ended_at: int | None = None
    outcome: Outcome | None = None


def current(tx: Transaction, task: Task) -> Attempt | None:
    """Return a task's open attempt. A task has one while it is held or on offer."""
    rows = tx.rows(_OPEN_FOR_TASK, team=task.team, task=task.number)
    return Attempt(**rows[0]) if rows else None


def require_current(tx: Transaction, task: Task) -> Attempt:
    """Return the open attempt of a task that is held."""
    attempt = current(tx, task)
    assert attempt, f"{task.id} is held, and has no attempt"
    return attempt


def of_task(tx: Transaction, task: Task) -> list[Attempt]:
    return [Attempt(**row) for row in tx.rows(_ALL_FOR_TASK, team=task.team, task=task.number)]


def of_team(tx: Transaction, team_id: str) -> dict[int, list[Attempt]]:
    """Return the attempts at each of a team's tasks, by the task's number."""
    query = select(attempts).where(attempts.c.team == team_id).order_by(attempts.c.number)
    found = defaultdict(list)
    for row in tx.execute(query).mappings():
        found[row["task"]].append(Attempt(**row))
    return found


def any_began(tx: Transaction, team_id: str, since: int) -> bool:
    """Return whether any of a team's attempts has begun since a time."""
    query = select(attempts.c.task).where(attempts.c.team == team_id, attempts.c.began_at >= since)
    return tx.execute(query.limit(1)).first() is not None


def offers(tx: Transaction, team_id: str) -> dict[str, Attempt]:
    """Return a team's open offers, by the key of the member. A member has one at most."""
    return {row["member"]: Attempt(**row) for row in tx.rows(_OFFERS, team=team_id)}


def is_on_offer_to(tx: Transaction, member: Member, task: Task) -> bool:
    if not task.ready or task.assignee != NOBODY:
        return False
    attempt = current(tx, task)
    return attempt is not None and attempt.member == member.key


def begin(
    tx: Transaction, task: Task, member: str, session: SessionId | None, *, is_offer: bool = False
) -> Attempt:
    """Open the next attempt at a task. The one before must have ended."""
    (last,) = tx.rows(_LAST_NUMBER, team=task.team, task=task.number)
    attempt = Attempt(
        team=task.team,
        task=task.number,
        number=(last["number"] or 0) + 1,
        member=member,
        session=session,
        is_offer=is_offer,
        began_at=tx.now,
    )
    tx.execute(attempts.insert(), vars(attempt))
    tx.notify(teams.topic_of(task.team))
    return attempt


def _update_open(
    tx: Transaction, team_id: str, *chosen: ColumnElement[bool], **values: object
) -> None:
    tx.execute(attempts.update().where(attempts.c.team == team_id, _IS_OPEN, *chosen), values)
    tx.notify(teams.topic_of(team_id))


def accept_offer(tx: Transaction, attempt: Attempt) -> None:
    """Record that the member has claimed the task that it was offered. The attempt goes on."""
    _update_open(tx, attempt.team, attempts.c.task == attempt.task, is_offer=False)
    attempt.is_offer = False


def end(tx: Transaction, team_id: str, task: int, outcome: Outcome) -> None:
    """End a task's open attempt, if it has one."""
    _update_open(tx, team_id, attempts.c.task == task, ended_at=tx.now, outcome=outcome)


def cancel_all(tx: Transaction, team_id: str) -> None:
    _update_open(tx, team_id, ended_at=tx.now, outcome="cancelled")


def follow_member(tx: Transaction, member: Member) -> None:
    """Record that a member's open attempts go on in the session that it has now."""
    _update_open(tx, member.team, attempts.c.member == member.key, session=member.session)
