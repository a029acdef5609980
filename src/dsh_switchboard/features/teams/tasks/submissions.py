"""What a holder last handed in for a task, and what the checks made of it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select

from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import submissions, tasks


@dataclass(kw_only=True)
class Submission:
    team: str
    task: int
    attempt: int
    machine: str
    directory: str
    """Where its holder worked. In an isolated team, the top of its copy."""
    commit: str | None = None
    base: str | None = None
    """The commit of the branch that `commit` builds on."""
    landed: str | None = None
    """The task's commit on the branch."""
    conflicts: list[str] = field(default_factory=list)
    """The files that its holder was last asked to mend."""
    results: list[dict[str, Any]] = field(default_factory=list)
    diff: str = ""


def of(tx: Transaction, task: Task) -> Submission | None:
    own = (submissions.c.team == task.team, submissions.c.task == task.number)
    return next((Submission(**row) for row in tx.rows(select(submissions).where(*own))), None)


def get(tx: Transaction, task: Task) -> Submission:
    submission = of(tx, task)
    assert submission
    return submission


def save(tx: Transaction, submission: Submission) -> None:
    tx.upsert(submissions, {"team": submission.team, "task": submission.task}, vars(submission))


def landed(tx: Transaction, team_id: str) -> dict[int, str]:
    """Return the commit with which each task landed. `contents` says which are still there."""
    query = select(submissions.c.task, submissions.c.landed).order_by(submissions.c.task)
    ours = (submissions.c.team == team_id, submissions.c.landed.is_not(None))
    return {row.task: row.landed for row in tx.execute(query.where(*ours))}


def commits_of(tx: Transaction, team_id: str, numbers: Collection[int]) -> list[str]:
    """Return the commits that were last handed in for those of these tasks that are completed."""
    own = (tasks.c.team == submissions.c.team, tasks.c.number == submissions.c.task)
    query = select(submissions.c.task, submissions.c.commit).where(submissions.c.team == team_id)
    rows = tx.execute(query.where(*own, tasks.c.status == "completed"))
    return [row.commit for row in rows if row.commit and row.task in numbers]


def passed_commands(tx: Transaction, team_id: str) -> list[str]:
    """The commands that were seen to pass for completed tasks, and that failed for none of them."""
    own = (tasks.c.team == submissions.c.team, tasks.c.number == submissions.c.task)
    query = select(submissions.c.results).where(submissions.c.team == team_id, *own)
    verdicts: dict[str, bool] = {}
    for results in tx.execute(query.where(tasks.c.status == "completed")).scalars():
        for each in (each for each in results if each["type"] == "command"):
            verdicts[each["target"]] = each["verified"] and verdicts.get(each["target"], True)
    return [command for command, passed in verdicts.items() if passed]
