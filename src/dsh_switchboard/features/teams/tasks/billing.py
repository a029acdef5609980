"""Telling each member's account which attempt its model requests are for."""

from sqlalchemy import bindparam, func, select

from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks.records import Task
from dsh_switchboard.services.money import accounts
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import attempts, members, tasks

_SESSION = select(members.c.session, members.c.task).where(
    members.c.team == bindparam("team"), members.c.key == bindparam("key"), members.c.serving
)
_IS_HOLDER = tasks.c.assignee == bindparam("key")
_IS_REVIEWING = (tasks.c.reviewer == bindparam("key")) & tasks.c.review_message.is_not(None)
_IS_OFFERED = attempts.c.member == bindparam("key")
_PRESENT_ATTEMPT = (
    select(attempts.c.task, attempts.c.number)
    .join_from(attempts, tasks)
    .where(
        attempts.c.team == bindparam("team"),
        attempts.c.ended_at.is_(None),
        (~attempts.c.is_offer & (_IS_HOLDER | _IS_REVIEWING)) | (attempts.c.is_offer & _IS_OFFERED),
    )
    # False sorts first. So offers come last, and work in hand comes before what is handed in. Of
    # the tasks that are handed in, one that the member reviews comes before one that it holds.
    .order_by(attempts.c.is_offer, tasks.c.stage.is_not(None), _IS_HOLDER, attempts.c.task)
    .limit(1)
)


def update(tx: Transaction, team_id: str, *member_keys: str | None) -> None:
    """Bill each of these members to its present attempt, or to no task if it has none.

    That is an attempt that it works on, else one that it reviews, else one that it has handed in,
    else an offer to it. A run's agent never has no task, since all that it does is for one.
    """
    for key in {each for each in member_keys if each}:
        sessions = tx.rows(_SESSION, team=team_id, key=key)
        if not sessions:
            continue
        session = sessions[0]["session"]
        if found := tx.rows(_PRESENT_ATTEMPT, team=team_id, key=key):
            accounts.bill_to(tx, session, f"t{found[0]['task']}", found[0]["number"])
        elif sessions[0]["task"] is None:
            accounts.bill_to(tx, session, None, None)


def keep_on_task(tx: Transaction, member: Member, task: Task) -> None:
    """Bill a member to its last attempt at a task that it has lost, until the next `update`.

    The request that it has in flight when it is interrupted was made for that task.
    """
    last = select(func.max(attempts.c.number)).where(
        attempts.c.team == task.team,
        attempts.c.task == task.number,
        attempts.c.member == member.key,
    )
    if number := tx.execute(last).scalar():
        accounts.bill_to(tx, member.session, task.id, number)
