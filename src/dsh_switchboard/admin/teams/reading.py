"""Teams and tasks as the JSON objects that the person's commands print, and the board shows."""

from typing import Any

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, tasks, views
from dsh_switchboard.features.teams.diagnosis import (
    branch_summary,
    guard_summary,
    team_state,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.tasks import (
    history,
    submissions,
)
from dsh_switchboard.services.landing.findings import Findings
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.store import Transaction

Row = dict[str, Any]


def state_to_show(snapshot: Snapshot) -> str:
    """Return the word for how a team or a run stands. Unlike `state`, it tells done from failed."""
    if snapshot.run:
        state = ending.state_of(snapshot)
        return "at the cap" if state == "capped" else state
    of_team, _notice = team_state.of(snapshot)
    return "failed" if of_team == "finished" and snapshot.team.counts.get("failed") else of_team


def cost_parts(snapshot: Snapshot) -> tuple[dict[str, Amount], Amount, Amount]:
    """Split a team's cost: by its members' names, then former members', then the captain's."""
    by_session = totals.by_member(snapshot.tx, snapshot.team.id)
    captains = totals.left_of(totals.total(snapshot.tx, team=snapshot.team.id), by_session.values())
    by_name = {each.name: by_session.pop(each.session, Amount()) for each in snapshot.workers}
    return by_name, totals.added(by_session.values()), captains


def _summary(snapshot: Snapshot) -> Row:
    team = snapshot.team
    captain = snapshot.captains_session
    branch = snapshot.branch
    state, notice = team_state.of(snapshot)
    tokens, _members = views.spending(snapshot)
    return {
        "id": team.id,
        "name": team.name,
        "state": state,
        "notice": notice,
        "project": snapshot.project,
        "captain": team.captain,
        "captainName": captain.name if captain else team.captain,
        "branch": branch.name if branch else None,
        "counts": team.counts,
        "tokens": tokens.model_dump(),
        "createdAt": iso(team.created_at),
        "endedAt": iso(team.ended_at) if team.ended_at else None,
    }


def listed(tx: Transaction, limit: int, *, ended_too: bool) -> list[Row]:
    """Return a summary of each team, with the newest first."""
    found = teams.everything(tx) if ended_too else teams.active(tx)
    return [_summary(Snapshot(tx, team)) for team in found[::-1][:limit]]


def _why_copies_remain(snapshot: Snapshot) -> str | None:
    """Say why an ended team's copies have not been removed, if they have not."""
    team, branch = snapshot.team, snapshot.branch
    if error := team.troubles.get("end"):  # The job that removes the copies keeps failing.
        return error
    if branch and team.ended_at and not branch.closed_at:
        return _("in {pool}, until dsh runs", pool=branch.pool)
    return None


def team_details(tx: Transaction, name: str) -> Row:
    snapshot = Snapshot(tx, teams.named(tx, name))
    rows = views.task_rows(snapshot, views.most_telling(snapshot))
    branch = snapshot.branch
    on_branch = branch_summary.contents_of(tx, branch)
    _tokens, member_rows = views.spending(snapshot)
    for row in rows:
        row.commit = on_branch.commit_of(tasks.number_in(row.id))
    return _summary(snapshot) | {
        "goal": snapshot.team.goal,
        "setup": branch.setup if branch else None,
        "checks": [each.arguments() for each in snapshot.team.checks],
        "mergeCommand": branch_summary.merge_command(branch) if branch else None,
        # These are the refs and folders that keep work which never landed, after the team's end.
        "kept": branch.kept if branch else [],
        "trouble": _why_copies_remain(snapshot),
        "members": [row.model_dump() for row in member_rows],
        "tasks": [row.model_dump() for row in rows],
        "tasksLeftOut": snapshot.team.task_count - len(rows),
    }


def _about_changed_tests(findings: Findings) -> str | None:
    changed = guard_summary.changed_tests(findings)
    return changed and f"{changed}\n\n{findings.case}".rstrip()


def task_details(tx: Transaction, name: str, task_id: str) -> Row:
    """Return all about one task, with none of its texts shortened."""
    snapshot = Snapshot(tx, teams.named(tx, name))
    task = tasks.get(tx, snapshot.team, runs.task_id(tx, snapshot.team.id, task_id))
    (row,) = views.task_rows(snapshot, [task])
    texts = tasks.texts(tx, task)
    entries = history.of(tx, task)
    submission = submissions.latest(tx, task)
    commit = branch_summary.contents_of(tx, snapshot.branch).commit_of(task.number)
    findings = submission.findings if submission else None
    failures = [each.text for each in entries if each.event == "failed"]
    return row.model_dump() | {
        "teamId": snapshot.team.id,
        "createdAt": iso(task.created_at),
        "description": texts.description,
        "output": texts.output,
        "failure": failures[-1] if failures else None,
        "checks": [each.arguments() for each in tasks.checks_of(snapshot.team, texts)],
        "branch": snapshot.branch.name if snapshot.branch else None,
        "commits": [commit] if commit else [],
        "submitted": submissions.latest_commit(tx, task),
        "results": [each.to_json() for each in submission.results] if submission else [],
        "tests": guard_summary.as_object(findings),
        "evidence": guard_summary.evidence(findings) if findings else None,
        "aboutChangedTests": _about_changed_tests(findings) if findings else None,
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
