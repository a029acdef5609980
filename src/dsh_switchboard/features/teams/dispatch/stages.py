"""Moving a task through its stages. Each function is one step, within a transaction."""

from dataclasses import replace

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.actors import THE_SCHEDULER, Actor
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, changes
from dsh_switchboard.features.teams.jobs import checks
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.tasks import Task, submissions, transitions
from dsh_switchboard.features.teams.tasks.history import Event
from dsh_switchboard.features.teams.tasks.records import Stage
from dsh_switchboard.features.teams.tasks.submissions import Submission

FAILURES_AT_MOST = 3


def checks_of(snapshot: Snapshot, task: Task) -> list[checks.Stored]:
    return [*tasks.texts(snapshot.tx, task).checks, *snapshot.team.checks]


def are_needed(snapshot: Snapshot, task: Task) -> bool:
    """Otherwise the task is completed within the call that reports it."""
    return bool(snapshot.branch or task.reviewer or checks.has_commands(checks_of(snapshot, task)))


def submit(snapshot: Snapshot, actor: Actor, task: Task, output: str | None) -> None:
    tx, holder = snapshot.tx, snapshot.members[task.assignee]
    session, before = snapshot.sessions.get(holder.session), submissions.of(tx, task)
    if snapshot.branch:
        machine, directory = snapshot.branch.machine, str(snapshot.branch.path_of(holder))
    elif session and session.works_in:
        machine, directory = session.machine, session.works_in
    else:
        raise Refusal("check-failed", f"{holder.name} has no working directory to check in.")
    new = Submission(
        team=task.team, task=task.number, attempt=1, machine=machine, directory=directory
    )
    if before:
        new = replace(new, attempt=before.attempt + 1, commit=before.commit, base=before.base)
        new.conflicts, new.landed = before.conflicts, before.landed
    submissions.save(tx, new)
    transitions.submit(tx, snapshot.team, actor, task, output)


def go_on(snapshot: Snapshot, actor: Actor, task: Task, event: Event, text: str | None) -> None:
    """The task has passed its stage. The person's `accepted` passes all but the merge queue."""
    tx, team = snapshot.tx, snapshot.team
    following: Stage | None = None
    if event == "checked" and task.reviewer:
        following = "in-review"
    elif snapshot.branch and event != "landed":
        following = "merging"
    assignments.recall(tx, task.review_message)
    transitions.pass_stage(tx, team, actor, task, event, text, following)
    if following is None:
        changes.announce(
            tx, team, transitions.report(tx, team, THE_SCHEDULER, task, "completed", None)
        )


def submit_again(snapshot: Snapshot, actor: Actor, task: Task, output: str | None) -> None:
    """Replace what was handed in with what the holder has now, or refuse if it is too late."""
    branch = snapshot.branch
    if actor.key != task.assignee or not _still_has_work(snapshot, task):
        why = "Only its holder can replace that, from the copy in which it was done."
    elif branch and branch.landing_task == task.number:
        why = "It is landing at this moment. Ask the captain for a new task for your change."
    elif task.review_message and not assignments.recall(snapshot.tx, task.review_message):
        # A verdict on the earlier version would be taken for one on the later.
        reviewer = snapshot.reviewer_of(task).name
        why = f"{reviewer} is reviewing it. Ask {reviewer} to reject it, then hand it in again."
    else:
        submit(snapshot, actor, task, output)
        return
    message = f"{task.id} was already handed in, and that version stands. {why}"
    raise Refusal("invalid-transition", message, status=task.status)


def _still_has_work(snapshot: Snapshot, task: Task) -> bool:
    """Whether the holder's copy is the one in which the task was done, and has had no other use."""
    holder, branch = snapshot.members[task.assignee], snapshot.branch
    if branch is None:
        return True
    has_moved_on = len(snapshot.tasks_of(holder)) > 1 or holder.copy_at or holder.wants_copy
    place = submissions.get(snapshot.tx, task).directory
    return not has_moved_on and place == str(branch.path_of(holder))


def returns_to_holder(snapshot: Snapshot, task: Task) -> bool:
    """Whether one more failure would go to the holder, whose copy must still have its work."""
    return task.failures + 1 < FAILURES_AT_MOST and _still_has_work(snapshot, task)


def turn_down(snapshot: Snapshot, actor: Actor, task: Task, event: Event, evidence: str) -> None:
    tx, team, returns = snapshot.tx, snapshot.team, returns_to_holder(snapshot, task)
    assignments.recall(tx, task.review_message)
    transitions.turn_down(tx, team, actor, task, event, evidence)
    if returns:
        text = wording.sent_back(task, evidence, FAILURES_AT_MOST - task.failures)
        assignments.summon(snapshot, snapshot.members[task.assignee], text)
    else:
        why = f"Turned down {task.failures} times. {evidence}"
        changes.announce(tx, team, transitions.report(tx, team, THE_SCHEDULER, task, "failed", why))


def wait_for_copy(snapshot: Snapshot, task: Task) -> None:
    """Its holder's copy was removed, which is no failure of the task's."""
    why = "Its holder's copy had been removed."
    transitions.pass_stage(snapshot.tx, snapshot.team, THE_SCHEDULER, task, "started", why, None)
    member_transitions.want_copy(snapshot.tx, snapshot.members[task.assignee])
