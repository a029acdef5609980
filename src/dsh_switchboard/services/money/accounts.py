"""Accounts say for which team, member and task a session spends.

Teams open, change and close accounts in their own transactions. The meter reads them to decide
whom a request is billed to, so nothing in this package needs the teams' tables. A subagent that has
no account spends on that of its nearest ancestor that has one.
"""

from dataclasses import dataclass

from sqlalchemy import bindparam, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.services.money import budgets
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import NO_ATTEMPT, accounts

_OF_SESSIONS = select(accounts).where(accounts.c.session.in_(bindparam("ids", expanding=True)))
_OPEN_IN_TEAM = select(accounts.c.session).where(
    accounts.c.team == bindparam("team"), accounts.c.is_open
)
_CHANGE_IF_OPEN = accounts.update().where(accounts.c.session == bindparam("id"), accounts.c.is_open)


@dataclass(frozen=True)
class Account:
    """What one session's requests are billed to."""

    session: SessionId
    team: str
    member: str
    in_budget: bool
    """Whether the requests count against the team's budget. A captain's do not."""
    is_open: bool = True
    """False once the session has left the team. The team's budget then no longer holds it."""
    task: str = ""
    """The task's id, such as `t1`, or empty between tasks."""
    attempt: int = NO_ATTEMPT


def open(tx: Transaction, session: SessionId, *, team: str, member: str, in_budget: bool) -> None:
    """Bill a session's requests to the team that it has joined, replacing any earlier account."""
    tx.upsert(accounts, {"session": session}, vars(Account(session, team, member, in_budget)))
    tx.notify(budgets.TOPIC)


def bill_to(tx: Transaction, session: SessionId, task: str | None, attempt: int | None) -> None:
    """Bill a session's requests from now on to a task, and to an attempt at it, counted from 1.

    A closed account does not change, so that it stays billed to the last task that it had.
    """
    tx.execute(
        _CHANGE_IF_OPEN, {"id": session, "task": task or "", "attempt": attempt or NO_ATTEMPT}
    )


def close(tx: Transaction, session: SessionId, *, still_billed: bool) -> None:
    """Close the account of a session that leaves its team, or whose team ends.

    With `still_billed`, its later requests go to the same team, task and attempt. That suits a
    spawned member, whose request in flight ends after it has been removed. Close the account before
    taking the member's task away.
    """
    own = accounts.c.session == session
    if still_billed:
        tx.execute(accounts.update().where(own).values(is_open=False))
    else:
        tx.execute(accounts.delete().where(own))
    tx.notify(budgets.TOPIC)


def move(tx: Transaction, before: SessionId, after: SessionId) -> None:
    """Move a member's account and spent tokens from its old session to its new one."""
    if account := nearest(tx, [before]):
        tx.execute(accounts.update().where(accounts.c.session == before).values(session=after))
        budgets.move_share(tx, account.team, before, after)
        tx.notify(budgets.TOPIC)


def nearest(tx: Transaction, lineage: list[SessionId]) -> Account | None:
    """Return the first account found among a session and then its ancestors."""
    found = {row["session"]: Account(**row) for row in tx.rows(_OF_SESSIONS, ids=lineage)}
    return next((found[session] for session in lineage if session in found), None)


def sessions_of(tx: Transaction, team: str) -> list[SessionId]:
    """Return the sessions that have an open account with a team, its captain included."""
    return list(tx.execute(_OPEN_IN_TEAM, {"team": team}).scalars())
