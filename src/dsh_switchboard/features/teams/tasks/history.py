"""What has happened to each task, and who did it. Entries are only ever added."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

from sqlalchemy import ColumnElement, func, literal, select

from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.tasks.records import TAKEN, Task
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_history, tasks

Event = Literal[
    "created",
    "claimed",
    "passed",  # A member was offered the task, and did not take it.
    "started",
    "completed",
    "failed",
    "cancelled",
    "given-back",
    "retried",  # A failed or cancelled task was made pending again.
    "replanned",  # An open task was put back in the queue, or given another place in it.
    "unassigned",  # Its assignee has left the team.
    "asked",  # A run's agent has put a question to the person.
    "answered",
    "noted",  # The person has added a note to the task.
    "moved",  # Another program has taken over at a usage limit, or a dearer model has.
    "submitted",
    "checked",
    "checks-changed",  # It was in review, and must first pass the new checks.
    "changes-tests",  # It breaks tests that were there before, which needs a verdict.
    "approved",  # Its reviewer has passed the work.
    "accepted",  # The person has taken the work as it is, whatever its checks and reviewer say.
    "landed",
    "followed-up",  # It was completed, and the person has asked for more in a new task.
    "redone",  # Its commit was taken off the branch, and a new task is to do it again.
    "check-failed",
    "rejected",
    "merge-failed",
    "gave-up",  # A run's agent has got nowhere, and a dearer model is to go on.
]

Rejection = Literal["check-failed", "rejected", "merge-failed", "gave-up"]
"""The events with which a check, a review or the merge turns a task down."""
TURNED_DOWN: tuple[Event, ...] = get_args(Rejection)


@dataclass(frozen=True)
class Entry:
    at: int
    event: Event
    actor: str
    assignee: str
    """The key of whoever had the task afterwards."""
    text: str | None


_ENTRIES = select(*(task_history.c[name] for name in ("at", "event", "actor", "assignee", "text")))


def add(tx: Transaction, task: Task, event: Event, actor: Actor, text: str | None = None) -> None:
    entry = Entry(tx.now, event, actor.name, task.assignee, text)
    tx.execute(task_history.insert(), {"team": task.team, "task": task.number, **vars(entry)})


def add_to_all(tx: Transaction, event: Event, actor: Actor, *chosen: ColumnElement[bool]) -> None:
    """Add the same entry to every task that meets the conditions, in one statement."""
    same = (literal(tx.now, task_history.c.at.type), literal(event), literal(actor.name))
    entries = select(tasks.c.team, tasks.c.number, tasks.c.assignee, *same).where(*chosen)
    columns = ["team", "task", "assignee", "at", "event", "actor"]
    tx.execute(task_history.insert().from_select(columns, entries))


def _of(task: Task) -> tuple[ColumnElement[bool], ...]:
    return task_history.c.team == task.team, task_history.c.task == task.number


def of(tx: Transaction, task: Task) -> list[Entry]:
    rows = tx.execute(_ENTRIES.where(*_of(task)).order_by(task_history.c.id))
    return [Entry(**row) for row in rows.mappings()]


def of_team(tx: Transaction, team_id: str) -> dict[int, list[tuple[int, Event]]]:
    """Return when each thing happened to each of a team's tasks, by the task's number."""
    columns = select(task_history.c.task, task_history.c.at, task_history.c.event)
    found = defaultdict(list)
    for row in tx.execute(columns.where(task_history.c.team == team_id).order_by("id")):
        found[row.task].append((row.at, row.event))
    return found


def count(tx: Transaction, task: Task, event: Event) -> int:
    query = select(func.count()).where(*_of(task), task_history.c.event == event)
    return int(tx.execute(query).scalar_one())


def latest(tx: Transaction, task: Task, *events: Event) -> Entry | None:
    """Return the latest of a task's entries that has one of these events."""
    query = _ENTRIES.where(*_of(task), task_history.c.event.in_(events))
    row = tx.execute(query.order_by(task_history.c.id.desc()).limit(1)).mappings().first()
    return Entry(**row) if row else None


def latest_id(tx: Transaction) -> int:
    """Return the id of the latest entry of any task, to give to `after` later."""
    return tx.execute(select(func.max(task_history.c.id))).scalar() or 0


def after(tx: Transaction, team_id: str, entry_id: int) -> tuple[list[tuple[int, Entry]], int]:
    """Return a team's entries after an id, each with its task's number, and the latest id."""
    # The team is compared here and not in the query, which then reads only the new rows.
    query = _ENTRIES.add_columns(task_history.c.id, task_history.c.team, task_history.c.task)
    rows = tx.execute(query.where(task_history.c.id > entry_id).order_by(task_history.c.id)).all()
    entries = [
        (row.task, Entry(row.at, row.event, row.actor, row.assignee, row.text))
        for row in rows
        if row.team == team_id
    ]
    return entries, rows[-1].id if rows else entry_id


def setbacks(tx: Transaction, task: Task, most: int) -> list[Entry]:
    """Return a task's latest failures and notes, oldest first, for its next holder to read."""
    events: tuple[Event, ...] = ("failed", "given-back", "retried", "replanned", *TURNED_DOWN)
    has_text = (task_history.c.event.in_(events), task_history.c.text.is_not(None))
    query = _ENTRIES.where(*_of(task), *has_text).order_by(task_history.c.id.desc()).limit(most)
    newest_first = [Entry(**row) for row in tx.execute(query).mappings()]
    return newest_first[::-1]


def last_evidence(tx: Transaction, task: Task) -> str:
    """Return the reason for which a task was last turned down."""
    entry = latest(tx, task, *TURNED_DOWN)
    return (entry and entry.text) or ""


def answers(tx: Transaction, task: Task) -> list[tuple[str, str]]:
    """Return each question about a task that the person has answered, with that answer."""
    either = task_history.c.event.in_(("asked", "answered"))
    rows = tx.execute(_ENTRIES.where(*_of(task), either).order_by(task_history.c.id)).all()
    return [(asked.text, row.text) for asked, row in pairwise(rows) if row.event == "answered"]


def _has_since_hand_in(tx: Transaction, task: Task, *events: Event) -> bool:
    entry = latest(tx, task, *events, "submitted")
    return entry is not None and entry.event in events


def was_claimed_since_hand_in(tx: Transaction, task: Task) -> bool:
    """Return whether a task has been given to a holder since work was last handed in for it."""
    return _has_since_hand_in(tx, task, "claimed")


def was_judged_since_hand_in(tx: Transaction, task: Task) -> bool:
    """Return whether the history says already how a task's last work has fared."""
    return _has_since_hand_in(tx, task, "checked", "changes-tests", "accepted")


def last_handed_in_with(tx: Transaction, task: Task) -> str | None:
    """Return the output with which a task was last handed in, if its holder gave one."""
    entry = latest(tx, task, "submitted")
    return entry.text if entry else None


def last_change(tx: Transaction, team_id: str) -> int:
    """Return the time at which any of a team's tasks last changed."""
    latest = select(func.max(tasks.c.changed_at)).where(tasks.c.team == team_id)
    return tx.execute(latest).scalar() or 0


def last_by_others(tx: Transaction, team_id: str, actor: Actor) -> int:
    """Return the time at which anybody but an actor last did something to a team's tasks."""
    by_others = (task_history.c.team == team_id, task_history.c.actor != actor.name)
    return tx.execute(select(func.max(task_history.c.at)).where(*by_others)).scalar() or 0


def last_task_of(tx: Transaction, team_id: str, name: str, key: str, since: int) -> int | None:
    """Return the task that a member last acted on since a time, or else one that it holds.

    The history knows the member by its `name`, and tasks know it by its `key`.
    """
    own = (task_history.c.team == team_id, task_history.c.actor == name, task_history.c.at >= since)
    acted = select(task_history.c.task).where(*own).order_by(task_history.c.id.desc())
    holds = (tasks.c.team == team_id, tasks.c.status.in_(TAKEN), tasks.c.assignee == key)
    held = select(tasks.c.number).where(*holds)
    return tx.execute(acted.limit(1)).scalar() or tx.execute(held.limit(1)).scalar()
