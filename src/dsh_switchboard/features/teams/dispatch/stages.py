"""Moving a task forward through its stages, from its hand-in to its completion.

    handed in ─▶ checking ─▶ in-review ─▶ merging ─▶ completed

A task with no reviewer skips the review, and one in a team with no branch skips the merge. On a
branch, the commands among the checks run in the merge queue, and also before a review. If the
queue finds that a task breaks old tests, the task returns to `in-review` for a verdict.

Each function here is one step in the store. `jobs` does the slow work of each stage, and
`sending_back` takes a task that fails one.
"""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import branches, tasks
from dsh_switchboard.features.teams.actors import THE_SCHEDULER, Actor
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import (
    assignments,
    follow_ups,
    sending_back,
    stopping,
    summons,
)
from dsh_switchboard.features.teams.notices import for_members
from dsh_switchboard.features.teams.tasks import (
    Stage,
    Task,
    attempts,
    copies,
    history,
    submissions,
    transitions,
)
from dsh_switchboard.features.teams.tasks.attempts import Attempt
from dsh_switchboard.features.teams.tasks.history import Event
from dsh_switchboard.services.landing import findings


def are_needed(snapshot: Snapshot, task: Task) -> bool:
    """Return whether a task has stages. If not, the call that reports it also completes it."""
    if snapshot.branch or task.reviewer:
        return True
    checks = tasks.checks_of(snapshot.team, tasks.texts(snapshot.tx, task))
    return any(check.is_command for check in checks)


def hand_in(snapshot: Snapshot, actor: Actor, task: Task, output: str | None) -> None:
    """Record a submission for a task's attempt, and have it checked where its holder works."""
    tx, branch = snapshot.tx, snapshot.branch
    holder = snapshot.members.get(task.assignee)
    session = snapshot.sessions.get(holder.session) if holder else None
    if branch and holder:
        machine, directory = branch.machine, str(copies.path_of(branch, holder))
    elif session and session.works_in:
        machine, directory = session.machine, session.works_in
    else:
        name = snapshot.name_of(task.assignee)
        raise Refusal("check-failed", _("{name} has no working directory to check in.", name=name))
    submissions.add(tx, attempts.require_current(tx, task), machine, directory)
    transitions.submit(tx, snapshot.team, actor, task, output)


def hand_in_again(snapshot: Snapshot, actor: Actor, task: Task, output: str | None) -> None:
    """Replace what was handed in with what the holder has now, or refuse if it is too late."""
    tx = snapshot.tx
    holder = sending_back.holder_with_the_work(snapshot, task)
    reservation = branches.reservation(tx, task.team)
    if holder is None or actor.key != holder.key:
        why = "Only its holder can replace that, from the copy in which it was done."
    elif reservation and reservation.task == task.number:
        why = "It is landing at this moment. Ask the captain for a new task for your change."
    elif task.review_message and not summons.recall(tx, task.review_message):
        # The request for review has been delivered. The reviewer's verdict on the earlier version
        # would be taken for a verdict on the new one.
        reviewer = snapshot.reviewer_of(task)
        name = reviewer.name if reviewer else task.reviewer
        why = f"{name} is reviewing it. Ask {name} to reject it, then hand it in again."
    else:
        attempts.end(tx, task.team, task.number, "replaced")
        sending_back.begin_next_attempt(snapshot, task, holder)
        hand_in(snapshot, actor, task, output)
        return
    message = f"{task.id} was already handed in, and that version stands. {why}"
    raise Refusal("invalid-transition", message, status=task.status)


def begin_review(snapshot: Snapshot, task: Task) -> None:
    """Have a task that has passed its checks wait for its reviewer's verdict."""
    tx, team = snapshot.tx, snapshot.team
    transitions.set_stage(tx, team, THE_SCHEDULER, task, "checked", None, "in-review")


def ask_for_verdict(snapshot: Snapshot, task: Task, tests: str) -> None:
    """Have a task that breaks old tests wait until somebody other than its holder allows that."""
    tx, team = snapshot.tx, snapshot.team
    transitions.set_stage(tx, team, THE_SCHEDULER, task, "changes-tests", tests, "in-review")


def pass_stage(
    snapshot: Snapshot, actor: Actor, task: Task, event: Event, text: str | None = None
) -> None:
    """Move a task that needs no more checks or verdicts on to the merge, or else complete it.

    `event` is `checked`, `approved` or `landed`, or the person's `accepted`.
    """
    tx, team = snapshot.tx, snapshot.team
    next_stage: Stage | None = "merging" if snapshot.branch and event != "landed" else None
    summons.recall(tx, task.review_message)
    if snapshot.branch and event in ("approved", "accepted"):
        submissions.allow_changed_tests(
            tx, task, findings.THE_PERSON if event == "accepted" else actor.name
        )
    if event == "landed" and not history.was_judged_since_hand_in(tx, task):
        history.add(tx, task, "checked", actor)
    transitions.set_stage(tx, team, actor, task, event, text, next_stage)
    if next_stage is None:
        completion = transitions.report(tx, team, THE_SCHEDULER, task, "completed", None)
        follow_ups.announce(tx, team, completion)


def accept(snapshot: Snapshot, actor: Actor, task: Task) -> None:
    """Take the work that was last handed in for a task as it is, even if it was turned down."""
    tx = snapshot.tx
    # A task that was turned down has no stage, so its last work is first handed in again for it.
    if not task.stage:
        holder = snapshot.members.get(task.assignee) if task.status in tasks.TAKEN else None
        # If the mail that gave the task to its holder has gone out, the holder is at work on it.
        if holder and not summons.recall(tx, holder.summons):
            stopping.take_off_task(tx, holder, task, for_members.accepted(task))
        # A claim starts from a clean copy, so only an attempt with no claim since has that work.
        if holder and not history.was_claimed_since_hand_in(tx, task):
            attempt = attempts.require_current(tx, task)
        else:
            attempt = _reopen(snapshot, actor, task)
        submissions.repeat_latest(tx, task, attempt)
    pass_stage(snapshot, actor, task, "accepted")


def _reopen(snapshot: Snapshot, actor: Actor, task: Task) -> Attempt:
    """Replace a task's open attempt, if any, with one in the name of whoever last handed it in."""
    tx = snapshot.tx
    assignments.take_offer_back(snapshot, task, actor)
    attempts.end(tx, task.team, task.number, "withdrawn")
    last_number = submissions.of_staged(tx, task).attempt
    last = next(each for each in attempts.of_task(tx, task) if each.number == last_number)
    attempt = attempts.begin(tx, task, last.member, last.session)
    if author := snapshot.members.get(last.member):
        copy = snapshot.copy_of(author)
        if copy.belongs_to(last) and not copy.is_wanted:
            copies.give_to(tx, copy, attempt)
    return attempt
