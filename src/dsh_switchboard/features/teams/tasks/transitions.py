"""Each way in which a task changes. Nothing else writes the tasks' tables.

A transition trusts its caller to have applied `rules`, and tells nobody. It returns a `Change`,
from which the scheduler works out who must hear of it and what can start.
"""

from dataclasses import dataclass, replace

from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.members import CAPTAIN
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import billing, dependencies, history
from dsh_switchboard.features.teams.tasks.history import Event
from dsh_switchboard.features.teams.tasks.records import (
    NOBODY,
    OPEN,
    TAKEN,
    Stage,
    Status,
    Task,
    Texts,
)
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_texts, tasks

_REPORTS: dict[Status, Event] = {
    "in_progress": "started",
    "completed": "completed",
    "failed": "failed",
    "cancelled": "cancelled",
}


_SETS_OUTPUT = ("claimed", "submitted", *_REPORTS.values())


@dataclass(frozen=True)
class Change:
    before: Task
    task: Task
    event: Event
    actor: Actor
    text: str | None


def _save(tx: Transaction, team: Team, task: Task, **values: object) -> None:
    own = (tasks.c.team == team.id, tasks.c.number == task.number)
    tx.execute(tasks.update().where(*own), values)
    holder_before = task.assignee if task.status in TAKEN else None
    vars(task).update(values)
    if holder_before or task.status in TAKEN:
        billing.update(tx, team.id, holder_before, task.assignee, task.reviewer)
    tx.notify(team.topic)


def _move(
    tx: Transaction,
    team: Team,
    actor: Actor,
    task: Task,
    event: Event,
    text: str | None,
    **values: object,
) -> Change:
    before = replace(task)
    if values.get("status", task.status) != "in_progress":
        values["stage"] = None
    if values.get("stage", task.stage) != task.stage:
        values["review_message"] = None
    _save(tx, team, task, changed_at=tx.now, **values)
    if task.status != before.status:
        teams.count_move(tx, team, before.status, task.status)
    # An old failure or a note must not pass for the output of the attempt that succeeds.
    if (
        text and event in _SETS_OUTPUT and not (before.stage and event == "started")
    ) or task.status == "pending":
        own = (task_texts.c.team == team.id, task_texts.c.number == task.number)
        output = text if event in _SETS_OUTPUT else None
        tx.execute(task_texts.update().where(*own).values(output=output))
    history.add(tx, task, event, actor, text)
    return Change(before, task, event, actor, text)


def _blockers(needed: list[Task]) -> int:
    return sum(each.status != "completed" for each in needed)


def create(
    tx: Transaction, team: Team, actor: Actor, task: Task, texts: Texts, needed: list[Task]
) -> None:
    task.blockers = _blockers(needed)
    task.caps = turn_caps.carried_from(tx, actor.session)
    tx.execute(tasks.insert(), vars(task))
    tx.execute(task_texts.insert(), {"team": team.id, "number": task.number, **vars(texts)})
    dependencies.add(tx, task, needed)
    teams.count_new_task(tx, team, task.number, task.status)
    history.add(tx, task, "created", actor)
    if task.status in TAKEN:
        billing.update(tx, team.id, task.assignee)


def claim(
    tx: Transaction,
    team: Team,
    actor: Actor,
    task: Task,
    holder: str,
    message: MessageId | None,
    text: str | None = None,
) -> Change:
    """`message` is the mail that tells the holder, unless it took the task itself."""
    values = {"status": "claimed", "assignee": holder, "message": message}
    return _move(tx, team, actor, task, "claimed", text, **values)


def pass_on(tx: Transaction, team: Team, actor: Actor, task: Task) -> Change:
    """A member has let an offer go."""
    return _move(tx, team, actor, task, "passed", None, declined=[*task.declined, actor.key])


def report(
    tx: Transaction, team: Team, actor: Actor, task: Task, status: Status, output: str | None
) -> Change:
    """Start, complete, fail or cancel it."""
    if status == "completed":
        dependents = (tasks.c.team == team.id, dependencies.are_dependents_of(task))
        freed = {"blockers": tasks.c.blockers - 1, "changed_at": tx.now}
        tx.execute(tasks.update().where(*dependents).values(freed))
    return _move(tx, team, actor, task, _REPORTS[status], output, status=status)


def submit(tx: Transaction, team: Team, actor: Actor, task: Task, output: str | None) -> Change:
    """Its holder says that it is done, which checks, a review or the merge have yet to confirm."""
    return _move(tx, team, actor, task, "submitted", output, status="in_progress", stage="checking")


def pass_stage(
    tx: Transaction,
    team: Team,
    actor: Actor,
    task: Task,
    event: Event,
    text: str | None,
    following: Stage | None,
) -> Change:
    values = {"status": "in_progress", "assignee": task.assignee or CAPTAIN, "stage": following}
    return _move(tx, team, actor, task, event, text, **values)


def turn_down(
    tx: Transaction, team: Team, actor: Actor, task: Task, event: Event, evidence: str
) -> Change:
    """A check, a review or the merge has failed. Its holder still has it."""
    return _move(tx, team, actor, task, event, evidence, stage=None, failures=task.failures + 1)


def note_review_request(tx: Transaction, team: Team, task: Task, sent: MessageId | None) -> None:
    _save(tx, team, task, review_message=sent)


def pass_reviews_to_captain(tx: Transaction, team: Team, reviewer: str) -> None:
    """The reviewer has left, or is a new session that has yet to be asked."""
    theirs = (tasks.c.team == team.id, tasks.c.reviewer == reviewer, tasks.c.status != "completed")
    tx.execute(tasks.update().where(*theirs).values(reviewer=CAPTAIN, review_message=None))
    billing.update(tx, team.id, reviewer)
    tx.notify(team.topic)


def give_back(tx: Transaction, team: Team, actor: Actor, task: Task, note: str | None) -> Change:
    """Its holder lets it go, and is not offered it again."""
    values = {"status": "pending", "assignee": NOBODY, "declined": [*task.declined, actor.key]}
    return _move(tx, team, actor, task, "given-back", note, **values)


def requeue(
    tx: Transaction,
    team: Team,
    actor: Actor,
    task: Task,
    *,
    assignee: str | None = None,
    needed: list[Task] | None = None,
    note: str | None = None,
) -> Change:
    """Retry or replan it. With no `assignee` it keeps its own, unless it is taken from that one."""
    if assignee is None:
        assignee = NOBODY if task.status in TAKEN else task.assignee
    if needed is not None:
        dependencies.replace(tx, task, needed)
    blockers = task.blockers if needed is None else _blockers(needed)
    values = {"status": "pending", "assignee": assignee, "declined": [], "blockers": blockers}
    values["failures"] = 0
    event: Event = "replanned" if task.status in OPEN else "retried"
    return _move(tx, team, actor, task, event, note, **values)


def unassign(tx: Transaction, team: Team, actor: Actor, task: Task) -> Change:
    """Its holder has left the team."""
    values = {"status": "pending", "assignee": NOBODY, "declined": []}
    return _move(tx, team, actor, task, "unassigned", None, **values)


def pass_to_captain(tx: Transaction, team: Team, actor: Actor, task: Task) -> Change:
    """It goes on, though its holder is no longer a member."""
    return _move(tx, team, actor, task, "claimed", None, assignee=CAPTAIN)


def unassign_all(tx: Transaction, team: Team, actor: Actor, assignee: str) -> None:
    """Leave to anyone the tasks that waited for a member, or that it failed."""
    statuses = tasks.c.status.in_(("pending", "failed"))
    theirs = (tasks.c.team == team.id, statuses, tasks.c.assignee == assignee)
    history.add_to_all(tx, "unassigned", actor, *theirs)
    tx.execute(tasks.update().where(*theirs).values(assignee=NOBODY, changed_at=tx.now))
    tx.notify(team.topic)


def cancel_open(tx: Transaction, team: Team, actor: Actor) -> None:
    still_open = (tasks.c.team == team.id, tasks.c.status.in_(OPEN))
    history.add_to_all(tx, "cancelled", actor, *still_open)
    cancelled = {"status": "cancelled", "stage": None, "changed_at": tx.now}
    tx.execute(tasks.update().where(*still_open).values(cancelled))
    for status in OPEN:
        teams.count_move(tx, team, status, "cancelled", team.counts.get(status, 0))


def note_stall(tx: Transaction, team: Team, task: Task, key: str) -> None:
    _save(tx, team, task, told=key)
