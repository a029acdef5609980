"""Telling each member's account which task its requests are for."""

from sqlalchemy import bindparam, or_, select

from dsh_switchboard.services.money import accounts
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import members, tasks

_IS_HOLDER = tasks.c.assignee == members.c.key
_IS_ASKED_TO_REVIEW = (tasks.c.reviewer == members.c.key) & tasks.c.review_message.is_not(None)
_PRESENT_TASK = (
    select(tasks.c.number)
    .where(
        tasks.c.team == bindparam("team"),
        tasks.c.status.in_(("claimed", "in_progress")),
        or_(_IS_HOLDER, _IS_ASKED_TO_REVIEW),
    )
    .order_by(tasks.c.stage.is_not(None), tasks.c.assignee == bindparam("key"), tasks.c.number)
    .limit(1)
)
_MEMBER = select(members.c.session, members.c.offer, _PRESENT_TASK.label("held")).where(
    members.c.team == bindparam("team"), members.c.key == bindparam("key"), members.c.serving
)


def update(tx: Transaction, team_id: str, *member_keys: str | None) -> None:
    """Bill each of these members to its present task.

    That is a task that it works on, else one that it reviews, else one that it has handed in, else
    one that it has been offered.
    """
    for key in set(filter(None, member_keys)):
        for row in tx.rows(_MEMBER, team=team_id, key=key):
            number = row["held"] or row["offer"]
            accounts.bill_to(tx, row["session"], f"t{number}" if number else None, None)
