"""The person's notes on a task, and the mail that takes them to whoever is at work on it.

A note is an entry in the task's history, and so is in every later prompt about the task. Its mail
matters only until the task moves on. `dispatch.note_mail` sends that.
"""

from sqlalchemy import bindparam, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.tasks.records import Task
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD, Message
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_history

CHARACTERS_AT_MOST = 16_000
"""The most that all the notes on one task may hold, since no prompt ever shortens one."""

_NOTES = (
    select(task_history.c.task, task_history.c.text)
    .where(task_history.c.event == "noted")
    .order_by(task_history.c.id)
)
_ON_TASK = _NOTES.where(
    task_history.c.team == bindparam("team"), task_history.c.task == bindparam("task")
)


def of(tx: Transaction, task: Task) -> list[str]:
    return [row["text"] for row in tx.rows(_ON_TASK, team=task.team, task=task.number)]


def of_team(tx: Transaction, team_id: str) -> list[tuple[int, str]]:
    """Return the notes on all of a team's tasks, each with its task's number."""
    rows = tx.execute(_NOTES.where(task_history.c.team == team_id))
    return [(row.task, row.text) for row in rows]


def tag_of(task: Task) -> str:
    return f"note:{task.team}:{task.id}"


def unread(tx: Transaction, task: Task, session: SessionId | None = None) -> list[Message]:
    """Return the unread mail with notes on a task, to one session or else to any."""
    if not of(tx, task):  # Most tasks have no note, and this is cheaper than a search of the mail.
        return []
    return list(queue.matching(tx, UNREAD, recipient=session, tag=tag_of(task)))


def call_off(tx: Transaction, task: Task, session: SessionId | None = None) -> None:
    """Keep the unread mail with notes on a task from starting a turn, or holding up a report."""
    for message in unread(tx, task, session):
        if message.status == "pending":
            queue.change(tx, [message], status="withdrawn", reason="the note is with its task")
        else:  # The host has it, so it can only be made ordinary mail of the team's.
            queue.change(tx, [message], wakes=False, tag=teams.topic_of(task.team))
