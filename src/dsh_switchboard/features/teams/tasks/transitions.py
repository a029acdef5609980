"""Each way in which a task changes. Nothing else writes the tasks' tables.

A transition also begins and ends the task's attempts, and adds to its history. It trusts its caller
to have applied `rules`, and it tells nobody. It returns a `Move`, from which `dispatch.follow_ups`
works out who must hear of it and what can start.
"""

from dataclasses import dataclass, replace

from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import attempts, billing, dependencies, history, notes
from dsh_switchboard.features.teams.tasks.attempts import Attempt, Outcome
from dsh_switchboard.features.teams.tasks.history import Event, Rejection
from dsh_switchboard.features.teams.tasks.records import (
    NOBODY,
    OPEN,
    TAKEN,
    Stage,
    Status,
    Task,
    Texts,
)
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_texts, tasks

_EVENT_OF_REPORT: dict[Status, Event] = {
    "in_progress": "started",
    "completed": "completed",
    "failed": "failed",
    "cancelled": "cancelled",
}
# The text of these events is the holder's own account of the task, and so becomes its output.
_EVENTS_WITH_OUTPUT = ("claimed", "submitted", *_EVENT_OF_REPORT.values())
# Any other event that takes a task from its holder ends the attempt as `withdrawn`.
_OUTCOME_OF_EVENT: dict[Event, Outcome] = {
    "completed": "completed",
    "failed": "failed",
    "cancelled": "cancelled",
    "given-back": "given-back",
}


@dataclass(frozen=True)
class Move:
    """One change to a task, with the task as it was before and as it is now."""

    before: Task
    task: Task
    event: Event
    actor: Actor
    text: str | None
    """The words that came with the change, such as an output, a note or a check's evidence."""


def _save(tx: Transaction, team: Team, task: Task, **values: object) -> None:
    own = (tasks.c.team == team.id, tasks.c.number == task.number)
    tx.execute(tasks.update().where(*own), values)
    vars(task).update(values)
    tx.notify(team.topic)


def _move(
    tx: Transaction,
    team: Team,
    actor: Actor,
    task: Task,
    event: Event,
    text: str | None,
    **values: object,
) -> Move:
    """Save new values for a task, and bring all that depends on them into line."""
    before = replace(task)
    # Only a task in progress has a stage, and a request for review lapses when the stage changes.
    if values.get("status", task.status) != "in_progress":
        values["stage"] = None
    if values.get("stage", task.stage) != task.stage:
        values["review_message"] = None
    _save(tx, team, task, changed_at=tx.now, **values)
    if task.status != before.status:
        teams.count_move(tx, team, before.status, task.status)
    if before.status in TAKEN and task.status not in TAKEN:
        attempts.end(tx, team.id, task.number, _OUTCOME_OF_EVENT.get(event, "withdrawn"))
    if task.stage != before.stage or (task.status != before.status and task.status not in TAKEN):
        notes.call_off(tx, task)  # Whoever was at work on the task no longer is.
    if before.status in TAKEN or task.status in TAKEN:
        billing.update(tx, team.id, before.assignee, task.assignee, task.reviewer)
    move = Move(before, task, event, actor, text)
    _update_output(tx, move)
    history.add(tx, task, event, actor, text)
    return move


def _update_output(tx: Transaction, move: Move) -> None:
    # When a task that was handed in starts again, the text is our reason and not the holder's.
    is_restart = move.event == "started" and move.before.stage is not None
    if move.task.status == "pending":
        output = None  # An old failure must not pass for the output of the attempt that succeeds.
    elif move.event == "accepted" and move.before.stage is None:
        # The output may have been cleared since the hand-in, or replaced by a failure's reason.
        output = history.last_handed_in_with(tx, move.task)
    elif move.text and move.event in _EVENTS_WITH_OUTPUT and not is_restart:
        output = move.text
    else:
        return
    own = (task_texts.c.team == move.task.team, task_texts.c.number == move.task.number)
    tx.execute(task_texts.update().where(*own).values(output=output))


def _count_blockers(needed: list[Task]) -> int:
    return sum(each.status != "completed" for each in needed)


def create(
    tx: Transaction, team: Team, actor: Actor, task: Task, texts: Texts, needed: list[Task]
) -> None:
    """Store a new task, which depends on those in `needed`."""
    task.blockers = _count_blockers(needed)
    task.caps = turn_caps.carried_from(tx, actor.session)
    tx.execute(tasks.insert(), vars(task))
    stored_texts = vars(texts) | {"checks": [each.to_json() for each in texts.checks]}
    tx.execute(task_texts.insert(), {"team": team.id, "number": task.number, **stored_texts})
    dependencies.add(tx, task, needed)
    teams.count_new_task(tx, team, task.number, task.status)
    history.add(tx, task, "created", actor)
    if task.status in TAKEN:  # Only an import creates a task that is already held.
        holder = members.of_team(tx, team).get(task.assignee)
        attempts.begin(tx, task, task.assignee, holder.session if holder else None)
        billing.update(tx, team.id, task.assignee)


def offer(tx: Transaction, task: Task, member: Member) -> Attempt:
    """Show an unassigned task to one member. The task stays pending until it is claimed."""
    attempt = attempts.begin(tx, task, member.key, member.session, is_offer=True)
    billing.update(tx, task.team, member.key)
    return attempt


def end_offer(tx: Transaction, offered: Attempt, outcome: Outcome) -> None:
    attempts.end(tx, offered.team, offered.task, outcome)
    billing.update(tx, offered.team, offered.member)


def pass_on(tx: Transaction, team: Team, actor: Actor, task: Task) -> Move:
    """Record that a member has not taken a task that it was offered, and must not get it again."""
    return _move(tx, team, actor, task, "passed", None, declined=[*task.declined, actor.key])


def claim(
    tx: Transaction,
    team: Team,
    actor: Actor,
    task: Task,
    holder: Member,
    message: MessageId | None,
    text: str | None = None,
) -> Attempt:
    """Give a task to a member, and return its attempt. Any offer to another must have ended.

    `message` is the mail that tells the holder, unless it took the task itself. An attempt that is
    open already is this member's offer, and goes on.
    """
    attempt = attempts.current(tx, task)
    if attempt:
        attempts.accept_offer(tx, attempt)
    else:
        attempt = attempts.begin(tx, task, holder.key, holder.session)
    values = {"status": "claimed", "assignee": holder.key, "message": message}
    _move(tx, team, actor, task, "claimed", text, **values)
    return attempt


def report(
    tx: Transaction, team: Team, actor: Actor, task: Task, status: Status, output: str | None
) -> Move:
    """Start, complete, fail or cancel a task."""
    if status == "completed":
        dependents = (tasks.c.team == team.id, dependencies.are_dependents_of(task))
        one_blocker_less = {"blockers": tasks.c.blockers - 1, "changed_at": tx.now}
        tx.execute(tasks.update().where(*dependents).values(one_blocker_less))
    return _move(tx, team, actor, task, _EVENT_OF_REPORT[status], output, status=status)


def submit(tx: Transaction, team: Team, actor: Actor, task: Task, output: str | None) -> Move:
    """Record the holder's word that a task is done, which the stages have yet to confirm."""
    return _move(tx, team, actor, task, "submitted", output, status="in_progress", stage="checking")


def set_stage(
    tx: Transaction,
    team: Team,
    actor: Actor,
    task: Task,
    event: Event,
    text: str | None,
    stage: Stage | None,
) -> Move:
    """Move a task to another stage, or with None out of the stages.

    The person may accept a task that nobody holds any more. It then counts as the captain's, or in
    a team with no captain as that of the member whose work it is.
    """
    assignee = task.assignee
    if assignee == NOBODY:
        assignee = CAPTAIN if team.captain else attempts.require_current(tx, task).member
    values = {"status": "in_progress", "assignee": assignee, "stage": stage}
    return _move(tx, team, actor, task, event, text, **values)


def queue_for_merge(tx: Transaction, team: Team, task: Task) -> None:
    """Move a task whose work is committed to the merge queue, which has yet to check it."""
    _save(tx, team, task, stage="merging", changed_at=tx.now)


def set_checks(tx: Transaction, team: Team, task: Task, checks: list[Check]) -> None:
    own = (task_texts.c.team == team.id, task_texts.c.number == task.number)
    tx.execute(task_texts.update().where(*own).values(checks=[each.to_json() for each in checks]))
    tx.notify(team.topic)


def check_again(tx: Transaction, team: Team, actor: Actor, task: Task) -> Move:
    """Take a task that was handed in back to its first stage, because its checks have changed."""
    return _move(tx, team, actor, task, "checks-changed", None, stage="checking")


def turn_down(
    tx: Transaction, team: Team, actor: Actor, task: Task, event: Rejection, evidence: str
) -> Move:
    """End the attempt that a check, a review or the merge has failed.

    The caller must go on to `try_again`, `return_to_queue` or a failure, in the same transaction.
    """
    attempts.end(tx, team.id, task.number, event)
    return _move(tx, team, actor, task, event, evidence, stage=None, failures=task.failures + 1)


def try_again(tx: Transaction, task: Task, holder: Member) -> Attempt:
    """Begin another attempt at a task that stays with its holder. The last must have ended."""
    attempt = attempts.begin(tx, task, holder.key, holder.session)
    billing.update(tx, task.team, holder.key, task.reviewer)
    return attempt


def return_to_queue(tx: Transaction, team: Team, actor: Actor, task: Task, assignee: str) -> Move:
    """Make a task that was turned down pending. Unlike a retry, this keeps its failures counted."""
    values = {"status": "pending", "assignee": assignee, "declined": []}
    return _move(tx, team, actor, task, "replanned", None, **values)


def set_assignee(tx: Transaction, team: Team, task: Task, assignee: str) -> None:
    """Say which of a run's agents is to get a pending task, or with `NOBODY` that none is."""
    _save(tx, team, task, assignee=assignee)


def set_reviewer(tx: Transaction, team: Team, task: Task, reviewer: str | None) -> None:
    """Say which of a run's agents reviews a task now, if any."""
    _save(tx, team, task, reviewer=reviewer, review_message=None)


def rewrite(tx: Transaction, team: Team, task: Task, title: str, texts: Texts) -> None:
    """Give a run's task the words that its plan has now."""
    _save(tx, team, task, title=title)
    own = (task_texts.c.team == team.id, task_texts.c.number == task.number)
    values = {"description": texts.description, "tests_may_change": texts.tests_may_change}
    tx.execute(task_texts.update().where(*own), values)


def note_review_request(tx: Transaction, team: Team, task: Task, sent: MessageId | None) -> None:
    _save(tx, team, task, review_message=sent)
    billing.update(tx, team.id, task.reviewer)


def pass_reviews_to_captain(tx: Transaction, team: Team, reviewer: str) -> None:
    """Give a member's reviews to the captain, who is then asked for each that is due.

    A run hires a fresh reviewer instead.
    """
    theirs = (tasks.c.team == team.id, tasks.c.reviewer == reviewer, tasks.c.status != "completed")
    tx.execute(tasks.update().where(*theirs).values(reviewer=CAPTAIN, review_message=None))
    billing.update(tx, team.id, reviewer)
    tx.notify(team.topic)


def give_back(tx: Transaction, team: Team, actor: Actor, task: Task, note: str | None) -> Move:
    """Record that the holder has let a task go. It is not offered that task again."""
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
) -> Move:
    """Retry or replan a task, which makes it pending with no failures counted.

    With no `assignee`, a task that is held goes to anyone, and any other keeps its assignee. With
    no `needed`, it keeps its dependencies.
    """
    if assignee is None:
        assignee = NOBODY if task.status in TAKEN else task.assignee
    blockers = task.blockers
    if needed is not None:
        dependencies.replace(tx, task, needed)
        blockers = _count_blockers(needed)
    event: Event = "replanned" if task.status in OPEN else "retried"
    values = {"status": "pending", "assignee": assignee, "declined": [], "blockers": blockers}
    return _move(tx, team, actor, task, event, note, failures=0, **values)


def unassign(tx: Transaction, team: Team, actor: Actor, task: Task) -> Move:
    """Free a task whose holder has left the team."""
    values = {"status": "pending", "assignee": NOBODY, "declined": []}
    return _move(tx, team, actor, task, "unassigned", None, **values)


def pass_to_captain(tx: Transaction, team: Team, actor: Actor, task: Task) -> Move:
    """Make a task the captain's, so that its attempt can go on though its holder has left."""
    return _move(tx, team, actor, task, "claimed", None, assignee=CAPTAIN)


def unassign_all(tx: Transaction, team: Team, actor: Actor, assignee: str) -> None:
    """Clear the assignee of a member's pending and failed tasks, so that anyone can take them."""
    statuses = tasks.c.status.in_(("pending", "failed"))
    theirs = (tasks.c.team == team.id, statuses, tasks.c.assignee == assignee)
    history.add_to_all(tx, "unassigned", actor, *theirs)
    tx.execute(tasks.update().where(*theirs).values(assignee=NOBODY, changed_at=tx.now))
    tx.notify(team.topic)


def cancel_open(tx: Transaction, team: Team, actor: Actor) -> None:
    """Cancel all of a team's open tasks, and their attempts."""
    still_open = (tasks.c.team == team.id, tasks.c.status.in_(OPEN))
    history.add_to_all(tx, "cancelled", actor, *still_open)
    cancelled = {"status": "cancelled", "stage": None, "changed_at": tx.now}
    tx.execute(tasks.update().where(*still_open).values(cancelled))
    attempts.cancel_all(tx, team.id)
    for status in OPEN:
        teams.count_move(tx, team, status, "cancelled", team.counts.get(status, 0))


def note_stall_reported(tx: Transaction, team: Team, task: Task, key: str) -> None:
    _save(tx, team, task, told=key)
