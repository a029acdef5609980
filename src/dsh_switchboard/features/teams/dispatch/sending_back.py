"""Sending a task back: when that happens, and to whom the task then goes.

A task is sent back when one of these turns it down:

- the commit of its work, or a check, in the stage `checking` (see `services.landing.intake`);
- its reviewer or the person, with a rejection;
- the merge queue, for a conflict, a failed check, or a change to a file that belongs to another
  session's domain (see `services.landing.queue`).

That ends the task's attempt. The third time, the task fails, unless it is the person who sends it
back. Otherwise it goes straight back to its holder if the holder's copy still has the work. If the
holder has moved on or left, the task waits in the queue for that holder or a new one, who is told
the evidence and the work's commit.

In a run, a task also moves up to the next of its role's models, and its agent goes on only when
there is room. `scheduler.retries` sees to both.
"""

from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.actors import THE_SCHEDULER, Actor
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import follow_ups, summons
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_members, for_run_agents, phrases
from dsh_switchboard.features.teams.tasks import (
    NOBODY,
    Task,
    attempts,
    copies,
    submissions,
    transitions,
)
from dsh_switchboard.features.teams.tasks.history import Rejection
from dsh_switchboard.services.mail import queue

FAILURES_AT_MOST = 3


def send_back(
    snapshot: Snapshot, actor: Actor, task: Task, event: Rejection, evidence: str
) -> None:
    tx, team = snapshot.tx, snapshot.team
    # These two read the task's open attempt, so they come before `turn_down` ends it.
    holder = holder_with_the_work(snapshot, task)
    next_assignee = _next_assignee(snapshot, task)
    summons.recall(tx, task.review_message)
    transitions.turn_down(tx, team, actor, task, event, evidence)
    is_last_try = task.failures >= FAILURES_AT_MOST and actor.kind != "person"
    # A conflict says nothing of the model, but no task fails before each model has had its try.
    is_conflict = bool(submissions.of_staged(tx, task).conflicts)
    moves_up = snapshot.has_dearer_model(task) and (is_last_try or not is_conflict)
    if moves_up:
        runs.set_step(tx, team.id, task.number, runs.task(tx, team.id, task.number).step + 1)

    if is_last_try and not moves_up:
        why = f"Turned down {task.failures} times. {evidence}"
        move = transitions.report(tx, team, THE_SCHEDULER, task, "failed", why)
        follow_ups.announce(tx, team, move)
    elif holder:
        begin_next_attempt(snapshot, task, holder)
        if holder.duty:
            member_transitions.wait_for_room(tx, holder)
        else:
            tell_holder(snapshot, task, holder, evidence)
    else:
        move = transitions.return_to_queue(tx, team, THE_SCHEDULER, task, next_assignee)
        follow_ups.announce(tx, team, move)


def tell_holder(snapshot: Snapshot, task: Task, holder: Member, evidence: str) -> None:
    """Send the mail that gives a task back to the member which handed it in."""
    sent_back = for_run_agents.sent_back if holder.duty else for_members.sent_back
    # The holder has not seen the notes that came after it had handed the work in.
    with_notes = "\n\n".join([*phrases.notes_on(snapshot.tx, task), evidence])
    text = sent_back(task, with_notes, max(FAILURES_AT_MOST - task.failures, 1))
    if holder.duty and not _was_told_its_task(snapshot, holder):
        text = f"{for_run_agents.assignment(snapshot, task, holder)}\n\n{text}"
    summons.send(snapshot, holder, text)


def _was_told_its_task(snapshot: Snapshot, holder: Member) -> bool:
    """Return False if the holder's session has replaced the one that handed the task in."""
    last_mail = queue.find(snapshot.tx, holder.summons) if holder.summons else None
    return last_mail is not None and last_mail.recipient == holder.session


def would_return_to_its_copy(snapshot: Snapshot, task: Task) -> bool:
    """Return whether a task, if it were sent back now, would go on in the copy that it is in."""
    has_tries_left = task.failures + 1 < FAILURES_AT_MOST or snapshot.has_dearer_model(task)
    return has_tries_left and holder_with_the_work(snapshot, task) is not None


def holder_with_the_work(snapshot: Snapshot, task: Task) -> Member | None:
    """Return a task's holder, unless it has left or its copy has gone on to another use."""
    holder = snapshot.members.get(task.assignee)
    if holder is None or snapshot.branch is None:
        return holder
    copy = snapshot.copy_of(holder)
    has_the_work = copy.belongs_to(attempts.require_current(snapshot.tx, task))
    return holder if has_the_work and not copy.is_wanted else None


def _next_assignee(snapshot: Snapshot, task: Task) -> str:
    """Return for whom a task waits if it goes back into the queue."""
    author = attempts.require_current(snapshot.tx, task).member
    # The captain holds a task whose member has left only so that the merge can finish.
    is_stand_in = task.assignee == CAPTAIN and author != CAPTAIN
    if is_stand_in or task.assignee not in snapshot.members:
        return NOBODY
    return task.assignee


def begin_next_attempt(snapshot: Snapshot, task: Task, holder: Member) -> None:
    """Begin a new attempt by the same holder, which goes on with the work that is in its copy."""
    attempt = transitions.try_again(snapshot.tx, task, holder)
    if snapshot.branch:
        copies.give_to(snapshot.tx, snapshot.copy_of(holder), attempt)


def wait_for_lost_copy(snapshot: Snapshot, task: Task) -> None:
    """Return a task to its holder, whose copy was removed. That does not count as a failure."""
    tx, holder = snapshot.tx, snapshot.members[task.assignee]
    attempts.end(tx, task.team, task.number, "copy-lost")
    why = "Its holder's copy had been removed."
    transitions.set_stage(tx, snapshot.team, THE_SCHEDULER, task, "started", why, stage=None)
    begin_next_attempt(snapshot, task, holder)
    copies.want_made_again(tx, snapshot.copy_of(holder))
