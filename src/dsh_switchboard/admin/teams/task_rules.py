"""What the person may do to a task now.

A command refuses by these rules, and the board disables the command's button with the same words.
"""

from collections.abc import Callable

from dsh_switchboard.admin.runs import going_on
from dsh_switchboard.admin.teams import versions
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal, refusal_of
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import runs, tasks
from dsh_switchboard.features.teams.diagnosis import task_causes, task_states
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, history, submissions
from dsh_switchboard.store import Transaction

Rule = Callable[[Snapshot, Task], None]
"""A function that raises `Refusal` if the person may not do something to a task."""


def task_named(tx: Transaction, team: Team, name: str) -> Task:
    """Return the task that the person names. In a run, its id in the plan will do."""
    return tasks.get(tx, team, runs.task_id(tx, team.id, name))


def require_as_seen(snapshot: Snapshot, task: Task, seen: str | None) -> None:
    if seen is not None and seen != versions.of(snapshot, task):
        message = _(
            "{id} has changed since you opened it, so nothing was done. Read it as it is now, and "
            "then press again.",
            id=task.id,
        )
        raise Refusal("invalid-transition", message, is_stale=True)


def _refusal(text: str) -> Refusal:
    return Refusal("invalid-transition", text)


def status_of(task: Task) -> str:
    return _("{id} is {status}.", id=task.id, status=_(task.status))


def require_in_plan(snapshot: Snapshot, task: Task) -> None:
    if snapshot.run and runs.task(snapshot.tx, task.team, task.number).is_dropped:
        raise _refusal(
            _("{id} is no longer in the plan. Put it back there to have it done.", id=task.id)
        )


def _require_live(snapshot: Snapshot, task: Task) -> None:
    if snapshot.team.ended_at:
        raise Refusal("no-team", _("The team {team} has ended.", team=snapshot.team.label))
    require_in_plan(snapshot, task)


def to_add(snapshot: Snapshot) -> None:
    """Refuse unless a team can take another task. A run that has ended is opened again for one."""
    if snapshot.team.ended_at:
        going_on.require_can_go_on(snapshot)
    if snapshot.run and not snapshot.branch:
        raise _refusal(_("A planner takes no other task."))
    if snapshot.team.task_count >= tasks.LIMIT:
        message = _("A team can have {count} tasks at most.", count=f"{tasks.LIMIT:,}")
        raise Refusal("too-many-tasks", message)


def to_note(snapshot: Snapshot, task: Task) -> None:
    _require_live(snapshot, task)
    if task.status not in tasks.OPEN:
        fact = _(
            "{id} is {status}, so nobody would read a note.", id=task.id, status=_(task.status)
        )
        verb = "reject" if task.status == "completed" else "retry"
        command = f"switchboard task {verb} {task.team} {task.id} --note TEXT"
        raise _refusal(
            with_advice(fact, _("Send it back with the note: `{command}`.", command=command))
        )


def to_answer(snapshot: Snapshot, task: Task) -> None:
    _require_live(snapshot, task)
    if snapshot.question_about(task) is None:
        raise Refusal("not-found", _("No question about {id} waits for an answer.", id=task.id))


def to_retry(snapshot: Snapshot, task: Task) -> None:
    _require_live(snapshot, task)
    cause = task_causes.of(snapshot, task) if task.status in tasks.TAKEN else None
    if not task_states.can_retry(task, cause):
        raise _refusal(
            f"{status_of(task)} {_('Only a failed, cancelled or stalled task can be retried.')}"
        )


def to_assign(snapshot: Snapshot, task: Task) -> None:
    _require_live(snapshot, task)
    if task.status == "completed":
        raise _refusal(status_of(task))


def to_cancel(snapshot: Snapshot, task: Task) -> None:
    _require_live(snapshot, task)
    if task.status in ("completed", "cancelled"):
        raise _refusal(status_of(task))


def is_accepted(task: Task) -> bool:
    return task.status == "completed" or task.stage == "merging"


def to_accept(snapshot: Snapshot, task: Task) -> None:
    _require_live(snapshot, task)
    if is_accepted(task):
        raise _refusal(_("{id} needs no verdict now.", id=task.id))
    can_go_on = task.status in ("in_progress", "failed", "pending") and not task.blockers
    submission = submissions.latest(snapshot.tx, task)
    if not can_go_on or submission is None:
        about = {"id": task.id, "status": _(task.status)}
        raise _refusal(_("{id} is {status}, and has nothing handed in to accept.", **about))
    # A team with a branch can land only a commit, which is made while the task is checked.
    if snapshot.branch and task.stage == "checking":
        raise _refusal(
            _("{id} is being checked, which its branch needs too. Wait for that.", id=task.id)
        )
    if snapshot.branch and not (task.stage or submission.commit):
        raise _refusal(_("No commit of {id} was taken in to accept.", id=task.id))


def to_reject(snapshot: Snapshot, task: Task) -> None:
    """Refuse unless there is work to send back, whether that is handed in, turned down or done."""
    if task.status == "completed":
        to_add(snapshot)
    elif task.status in tasks.DEAD_ENDS:
        to_retry(snapshot, task)
    else:
        _require_live(snapshot, task)
        if not history.count(snapshot.tx, task, "submitted"):
            raise _refusal(
                f"{status_of(task)} {_('Only a task that is handed in can be sent back.')}"
            )


COMMANDS: dict[str, Rule] = {
    "note": to_note,
    "answer": to_answer,
    "retry": to_retry,
    "assign": to_assign,
    "cancel": to_cancel,
    "accept": to_accept,
    "reject": to_reject,
}


def obstacle(snapshot: Snapshot, task: Task, command: str) -> str | None:
    """Say why a command such as `accept` would be refused or change nothing, if that is so."""
    return refusal_of(lambda: COMMANDS[command](snapshot, task))
