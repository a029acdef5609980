"""The report's lines about one team: what it has done, its evidence, and its troubles."""

from contextlib import suppress

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.report.lines import LINES_AT_MOST, Line, and_more
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import branches, runs, start_checks, tasks, views
from dsh_switchboard.features.teams.diagnosis import branch_summary, guard_summary, team_state
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, history, submissions
from dsh_switchboard.services.landing import diffs
from dsh_switchboard.services.money import totals
from dsh_switchboard.store import Transaction


def _page_of(team: Team, task_id: str | None = None) -> dict[str, str]:
    if task_id:
        return {"view": "task", "team": team.id, "task": task_id}
    return {"view": "team", "team": team.id}


def _name(task: Task) -> str:
    return f"{task.id} {one_line(task.title, 60)}"


def progress(snapshot: Snapshot, since: int) -> list[Line]:
    """Sum a team up in one line, and then name what it has finished and what did not land."""
    tx, team, branch, contents = snapshot.tx, snapshot.team, snapshot.branch, snapshot.contents
    done, count = team.counts.get("completed", 0), team.task_count
    if snapshot.run:
        done, count = runs.tally(tx, team)
    parts = [
        _("Team {team}: {done} of {all} tasks completed.", team=team.label, done=done, all=count)
    ]
    command = None
    if branch and contents.is_merged:
        parts.append(_("The branch {name} is merged.", name=branch.name))
    elif branch and contents.present:
        parts.append(
            _("{count} landed on {branch}.", count=len(contents.present), branch=branch.name)
        )
        command = branch_summary.merge_command(branch)
    if branch:
        # These sentences name the tasks that landed, but are no longer on the branch.
        parts += branch_summary.losses(branch, contents)
    if passed := submissions.passed_commands(tx, team.id):
        parts.append(_("Checks passed: {checks}.", checks=one_line("; ".join(passed), 120)))
    lately, ever = totals.total(tx, since, team=team.id), totals.total(tx, team=team.id)
    if lately == ever:
        parts.append(f"{cost.in_words(ever)}.")
    else:
        about = {"lately": cost.in_words(lately), "ever": cost.in_words(ever)}
        parts.append(_("{lately} in this time, and {ever} since it began.", **about))
    summary = Line(" ".join(parts), command, _page_of(team))
    return [summary, *_finished(snapshot, since), *_not_landed(snapshot)]


def _finished(snapshot: Snapshot, since: int) -> list[Line]:
    """Name the tasks that were completed in this time, each with its size and its review."""
    tx, team, branch = snapshot.tx, snapshot.team, snapshot.branch
    found, count = tasks.completed_since(tx, team, since, LINES_AT_MOST)
    commits = {task.number: snapshot.contents.present.get(task.number, "") for task in found}
    sizes = {}
    with suppress(Refusal):  # The repository may have gone.
        sizes = diffs.sizes(branch, list(filter(None, commits.values()))) if branch else {}
    lines = []
    for task in (each for each in found if each.number not in snapshot.contents.taken_off):
        parts = [f"{_name(task)}."]
        if size := sizes.get(commits[task.number]):
            parts.append(f"{size.in_words}.")
        if (approval := history.latest(tx, task, "approved")) and approval.text:
            remarks = one_line(approval.text, 300)
            parts.append(_("{name} approved it: “{remarks}”", name=approval.actor, remarks=remarks))
        lines.append(Line(" ".join(parts), page=_page_of(team, task.id), is_detail=True))
    if more := count - len(found):
        command = f"switchboard team show {team.id}"
        lines.append(Line(and_more(more), command, _page_of(team), is_detail=True))
    return lines


def _not_landed(snapshot: Snapshot) -> list[Line]:
    """Say where the work is that a team's failed and cancelled tasks have left."""
    tx, team, branch = snapshot.tx, snapshot.team, snapshot.branch
    if branch is None:
        return []
    lines = []
    for task in tasks.in_status(tx, team, tasks.DEAD_ENDS, LINES_AT_MOST):
        if commit := submissions.latest_commit(tx, task):
            about = {"task": _name(task), "commit": commit[:10]}
            text = _("{task} did not land. Its work is in the commit {commit}.", **about)
            lines.append(Line(text, page=_page_of(team, task.id), is_detail=True))
    return [*lines, *(Line(each, is_detail=True) for each in branch_summary.kept_work(branch))]


def guard(tx: Transaction, team: Team) -> tuple[list[Line], list[Line]]:
    """Return the lines on a team's changed tests, and those with the rest of the evidence."""
    found = submissions.findings_of_completed(tx, team.id)
    if not found:
        return [], []
    rules, start = branches.get(tx, team.id).guard, start_checks.of(tx, team.id).found
    guards = " ".join(guard_summary.guards(rules, start, found.values()))
    if flaky := guard_summary.flaky_tests(start, found.values()):
        guards = f"{_('Flaky: {tests}.', tests=guard_summary.names(flaky))} {guards}"
    changed, evidence = [], [Line(f"{team.label}: {guards}")]
    for task in tasks.numbered(tx, team, found).values():
        name, page = f"{team.label} {_name(task)}", _page_of(team, task.id)
        if tests := guard_summary.changed_tests(found[task.number]):
            command = f"switchboard task show {team.id} {task.id}"
            changed.append(Line(f"{name}: {tests}", command, page))
        evidence.append(Line(f"{name}: {guard_summary.evidence(found[task.number])}", page=page))
    return changed, evidence


def troubles(snapshot: Snapshot) -> tuple[list[Line], int]:
    """Return lines for a team's failed or stuck tasks, and the number of those left out."""
    team = snapshot.team
    state, notice = team_state.of(snapshot)
    lines = [Line(f"{team.label}: {notice}", page=_page_of(team))] if state == "outage" else []
    found = views.troubles(snapshot)
    for each in found:
        text = f"{team.label} {each.id} {one_line(each.title, 60)}: {each.line}"
        action = "retry" if each.can_retry and not team.ended_at else "show"
        command = f"switchboard task {action} {team.id} {each.id}"
        lines.append(Line(text, command, _page_of(team, each.id)))
    return lines, attention.troubles_left_out(snapshot.tx, team, found)
