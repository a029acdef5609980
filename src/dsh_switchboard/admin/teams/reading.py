"""Teams and tasks as JSON objects."""

from typing import Any

from dsh_switchboard.core.clock import iso
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import tasks, views
from dsh_switchboard.features.teams.diagnosis import branch_summary, task_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.jobs import checks, contents
from dsh_switchboard.features.teams.tasks import history, submissions
from dsh_switchboard.store import Transaction

Row = dict[str, Any]


def _summary(snapshot: Snapshot) -> Row:
    team, (state, notice) = snapshot.team, task_causes.of_team(snapshot)
    captain = snapshot.sessions.get(team.captain)
    return {
        "id": team.id,
        "name": team.name,
        "state": state,
        "notice": notice,
        "project": captain and captain.project,
        "captain": team.captain,
        "captainName": captain.name if captain else team.captain,
        "branch": snapshot.branch and snapshot.branch.name,
        "counts": team.counts,
        "tokens": views.spending(snapshot)[0].model_dump(),
        "createdAt": iso(team.created_at),
        "endedAt": team.ended_at and iso(team.ended_at),
    }


def listed(tx: Transaction, limit: int, *, ended_too: bool) -> list[Row]:
    """The newest first."""
    found = teams.everything(tx) if ended_too else teams.active(tx)
    return [_summary(Snapshot(tx, team)) for team in found[::-1][:limit]]


def team_details(tx: Transaction, name: str) -> Row:
    snapshot = Snapshot(tx, teams.named(tx, name))
    rows = views.task_rows(snapshot, views.most_telling(snapshot))
    found, branch = contents.of(tx, snapshot.branch), snapshot.branch
    for row in rows:
        row.commit = found.commit_of(int(row.id[1:]))
    return _summary(snapshot) | {
        "goal": snapshot.team.goal,
        "mergeCommand": branch and branch_summary.merge_command(branch),
        "kept": branch.kept if branch else [],
        "trouble": snapshot.team.troubles.get("end")
        or (
            f"in {branch.pool}, until dsh runs"
            if branch and snapshot.team.ended_at and not branch.closed_at
            else None
        ),
        "members": [member.model_dump() for member in views.spending(snapshot)[1]],
        "tasks": [row.model_dump() for row in rows],
        "tasksLeftOut": snapshot.team.task_count - len(rows),
    }


def task_details(tx: Transaction, name: str, task_id: str) -> Row:
    """With every text whole."""
    snapshot = Snapshot(tx, teams.named(tx, name))
    task = tasks.get(tx, snapshot.team, task_id)
    (row,), texts = views.task_rows(snapshot, [task]), tasks.texts(tx, task)
    entries, submission = history.of(tx, task), submissions.of(tx, task)
    commit = contents.of(tx, snapshot.branch).commit_of(task.number)
    failures = [each.text for each in entries if each.event == "failed"]
    return row.model_dump() | {
        "teamId": snapshot.team.id,
        "createdAt": iso(task.created_at),
        "description": texts.description,
        "output": texts.output,
        "failure": failures[-1] if failures else None,
        "checks": checks.shown([*texts.checks, *snapshot.team.checks]),
        "branch": snapshot.branch and snapshot.branch.name,
        "commits": [commit] if commit else [],
        "submitted": submission and submission.commit,
        "results": submission.results if submission else [],
        "diff": submission.diff if submission else "",
        "history": [
            {
                "at": iso(each.at),
                "event": each.event,
                "by": each.actor,
                "assignee": snapshot.name_of(each.assignee),
                "text": each.text,
            }
            for each in entries
        ],
    }
