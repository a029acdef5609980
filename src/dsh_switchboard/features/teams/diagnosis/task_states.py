"""The one word for how a task stands. The board and the terminal show this, and derive none."""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis import failures, member_causes, task_causes
from dsh_switchboard.features.teams.diagnosis.causes import HOLDER_STALLED, Cause, Code
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import Task, dependencies

Word = Literal[
    "waiting",
    "blocked",  # It depends on a task that has failed or was cancelled.
    "setting up",
    "starting",
    "working",
    "sent back",  # It was turned down, and has not been handed in again.
    "checking",
    "in review",
    "merging",
    "asks you",
    "at the cap",
    "paused",
    "outage",
    "usage limit",
    "restarting",
    "error",
    "stalled",
    "unfinished",  # It was under way when its run stopped.
    "done",
    "no change",  # It is completed, and has no commit.
    "taken off",  # It has landed, and the person has since taken it off the branch.
    "failed",
    "cancelled",
]

_WORD_OF_CAUSE: dict[Code, Word] = {
    "dependency": "waiting",
    "dependency-failed": "blocked",
    "checking": "checking",
    "in-review": "in review",
    "merging": "merging",
    "question": "asks you",
    "approval": "asks you",
    "budget": "at the cap",
    "paused": "paused",
    "outage": "outage",
    "cut-off": "restarting",
    "turn-error": "error",
}


@dataclass(frozen=True)
class TaskState:
    task: Task
    word: Word
    cause: Cause | None
    """Why an open task is, or is not, moving."""
    needs: list[int]
    """The numbers of the tasks that it depends on."""
    holder: str | None
    """The name of the member that has it, or is to get it."""


def of_each(snapshot: Snapshot, chosen: list[Task]) -> list[TaskState]:
    needs = dependencies.direct(snapshot.tx, snapshot.team, [task.number for task in chosen])
    causes = task_causes.of_each(snapshot, chosen, needs)

    def state(task: Task) -> TaskState:
        cause = causes.get(task.number)
        word = of_open(snapshot, task, cause) if cause else _of_closed(snapshot, task)
        return TaskState(task, word, cause, needs[task.number], snapshot.name_of(task.assignee))

    return [state(task) for task in chosen]


def _of_closed(snapshot: Snapshot, task: Task) -> Word:
    if task.status != "completed":
        return "failed" if task.status == "failed" else "cancelled"
    if snapshot.branch is None or snapshot.contents.commit_of(task.number):
        return "done"
    return "taken off" if task.number in snapshot.contents.taken_off else "no change"


def of_open(snapshot: Snapshot, task: Task, cause: Cause) -> Word:
    """Return the word for an open task that has this cause."""
    holder = snapshot.members.get(task.assignee)
    at_work = snapshot.reviewer_of(task) if task.stage == "in-review" else holder
    if cause.code == "offline" and snapshot.run:
        if any(each and each.question is not None for each in (holder, at_work)):
            return "asks you"
        return "unfinished" if task.status in tasks.TAKEN else "waiting"
    if cause.stuck:
        return "stalled"
    if not task.blockers and at_work and member_causes.waits_for_limit(snapshot, at_work):
        return "usage limit"
    if cause.code in _WORD_OF_CAUSE:
        return _WORD_OF_CAUSE[cause.code]
    # The end of its turn is a run's agent's way of handing in, and no stall.
    if not (cause.is_moving or (snapshot.run and cause.code == "idle")):
        return "stalled"
    if failures.is_turned_down(task):
        return "sent back"
    if holder and holder.duty and cause.code in ("starting", "queued"):
        has_setup = snapshot.branch is not None and snapshot.branch.setup is not None
        return "setting up" if has_setup and snapshot.copy_of(holder).is_wanted else "starting"
    if task.status in tasks.TAKEN:
        return "starting" if cause.code == "starting" else "working"
    return "starting" if holder and holder.duty else "waiting"


def can_retry(task: Task, cause: Cause | None) -> bool:
    """Return whether a task has failed, was cancelled or declined, or its holder has stalled."""
    if task.status in tasks.TAKEN:
        return cause is not None and cause.code in HOLDER_STALLED
    return task.status in tasks.DEAD_ENDS or (task.status == "pending" and bool(task.declined))
