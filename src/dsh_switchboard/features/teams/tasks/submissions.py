"""The stored submissions: what each attempt at a task handed in, and what landing made of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, select

from dsh_switchboard.features.teams.tasks.attempts import Attempt
from dsh_switchboard.features.teams.tasks.records import Task
from dsh_switchboard.services.checks.definitions import CheckResult
from dsh_switchboard.services.landing.changes import Submission
from dsh_switchboard.services.landing.findings import Findings
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import attempts, submissions

_OF_OPEN_ATTEMPTS = (
    select(submissions.c.task, submissions.c.attempt, submissions.c.machine)
    .join_from(attempts, submissions)
    .where(attempts.c.team == bindparam("team"), attempts.c.ended_at.is_(None))
)


@dataclass(frozen=True, kw_only=True)
class HandedIn(Submission):
    """A submission, with the attempt that made it and the place where its work was done."""

    attempt: int
    machine: str
    directory: str
    """Where the holder worked. In an isolated team, this is the top of its copy."""


def _handed_in(row: Mapping[Any, Any]) -> HandedIn:
    names = ("attempt", "machine", "directory", "commit", "base", "diff", "conflicts", "message")
    results = [CheckResult.model_validate(each) for each in row["results"]]
    findings = Findings.model_validate(row["findings"]) if row["findings"] else None
    return HandedIn(**{name: row[name] for name in names}, results=results, findings=findings)


def _latest_where(tx: Transaction, task: Task, *chosen: ColumnElement[bool]) -> HandedIn | None:
    own = (submissions.c.team == task.team, submissions.c.task == task.number)
    query = select(submissions).where(*own, *chosen).order_by(submissions.c.attempt.desc())
    row = tx.execute(query.limit(1)).mappings().first()
    return _handed_in(row) if row else None


def latest(tx: Transaction, task: Task) -> HandedIn | None:
    return _latest_where(tx, task)


def of_staged(tx: Transaction, task: Task) -> HandedIn:
    """Return the submission of a task that is being checked, reviewed or merged."""
    submission = latest(tx, task)
    assert submission
    return submission


def places_of_staged(tx: Transaction, team_id: str) -> dict[int, tuple[int, str]]:
    """Return the attempt and the machine of each task that is handed in, by its number."""
    rows = tx.rows(_OF_OPEN_ATTEMPTS, team=team_id)
    return {row["task"]: (row["attempt"], row["machine"]) for row in rows}


def latest_commit(tx: Transaction, task: Task) -> str | None:
    """Return the latest commit of any attempt at a task, from which its work can be got back.

    A submission has a `base` once its work is committed, and no `commit` if that changed nothing.
    """
    was_committed = submissions.c.base.is_not(None) | submissions.c.commit.is_not(None)
    submission = _latest_where(tx, task, was_committed)
    return submission.commit if submission else None


def left_conflicts(tx: Transaction, task: Task, before_attempt: int) -> bool:
    """Return whether a task's last committed attempt before this one was left with conflicts.

    That happens when the merge queue sends the work back, and merges the branch into its copy.
    """
    earlier = submissions.c.attempt < before_attempt
    submission = _latest_where(tx, task, earlier, submissions.c.base.is_not(None))
    return submission is not None and bool(submission.conflicts)


def was_empty_before(tx: Transaction, task: Task, attempt: int) -> bool:
    """Return whether what was handed in for a task just before this attempt changed nothing."""
    submission = _latest_where(tx, task, submissions.c.attempt == attempt - 1)
    return submission is not None and submission.is_empty


def _columns_of(found: Submission) -> dict[str, object]:
    return {
        "commit": found.commit,
        "base": found.base,
        "diff": found.diff,
        "conflicts": found.conflicts,
        "message": found.message,
        "results": [each.to_json() for each in found.results],
        "findings": found.findings.model_dump() if found.findings else None,
    }


def add(
    tx: Transaction, attempt: Attempt, machine: str, directory: str, found: Submission | None = None
) -> None:
    key = {"team": attempt.team, "task": attempt.task, "attempt": attempt.number}
    place = {"machine": machine, "directory": directory}
    tx.execute(submissions.insert(), key | place | _columns_of(found or Submission()))


def repeat_latest(tx: Transaction, task: Task, attempt: Attempt) -> None:
    """Give an attempt, as its own submission, the work that was last handed in for its task."""
    last = of_staged(tx, task)
    add(tx, attempt, last.machine, last.directory, last)


def _update(tx: Transaction, task: Task, attempt: int, values: dict[str, object]) -> None:
    own = (submissions.c.team == task.team, submissions.c.task == task.number)
    tx.execute(submissions.update().where(*own, submissions.c.attempt == attempt), values)


def save_findings(tx: Transaction, task: Task, attempt: int, found: Submission) -> None:
    """Store what landing has found out about an attempt: its commit, diff and checks' results."""
    _update(tx, task, attempt, _columns_of(found))


def allow_changed_tests(tx: Transaction, task: Task, by: str) -> None:
    """Record the verdict that a task may break the old tests which the guard has named so far."""
    submission = of_staged(tx, task)
    if submission.findings and submission.findings.needs_verdict:
        allowed = submission.findings.allowed_by(by)
        _update(tx, task, submission.attempt, {"findings": allowed.model_dump()})


def note_landed(tx: Transaction, task: Task, attempt: int, commit: str) -> None:
    _update(tx, task, attempt, {"landed": commit})


def landed(tx: Transaction, team_id: str) -> dict[int, str]:
    """Return the commit at which each task last landed. The person may have removed it since."""
    ours = (submissions.c.team == team_id, submissions.c.landed.is_not(None))
    query = select(submissions.c.task, submissions.c.landed).where(*ours)
    rows = tx.execute(query.order_by(submissions.c.task, submissions.c.attempt))
    return {row.task: row.landed for row in rows}


def _that_completed(team_id: str, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """Select from the submissions that completed their tasks."""
    query = select(*columns).join_from(submissions, attempts)
    query = query.where(submissions.c.team == team_id, attempts.c.outcome == "completed")
    return query.order_by(submissions.c.task)


def completing_commits(tx: Transaction, team_id: str, numbers: Collection[int]) -> list[str]:
    """Return the commits, as they were handed in, that completed any of these tasks."""
    rows = tx.execute(_that_completed(team_id, submissions.c.task, submissions.c.commit))
    return [row.commit for row in rows if row.commit and row.task in numbers]


def findings_of_completed(tx: Transaction, team_id: str) -> dict[int, Findings]:
    """Return what the guard has found for each completed task that it has checked, by number."""
    rows = tx.execute(_that_completed(team_id, submissions.c.task, submissions.c.findings))
    return {row.task: Findings.model_validate(row.findings) for row in rows if row.findings}


def passed_commands(tx: Transaction, team_id: str) -> list[str]:
    """Return the commands that were seen to pass for completed tasks, and to fail for none."""
    always_passed: dict[str, bool] = {}
    for row in tx.execute(_that_completed(team_id, submissions.c.results)):
        for result in map(CheckResult.model_validate, row.results):
            if result.type == "command":
                so_far = always_passed.get(result.target, True)
                always_passed[result.target] = so_far and result.verified
    return [command for command, passed in always_passed.items() if passed]
